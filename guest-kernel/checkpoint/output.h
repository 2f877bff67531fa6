/* All that leaves the machine for its user: the console, and messages to the host's client. */
#ifndef KERNEL_CHECKPOINT_OUTPUT_H
#define KERNEL_CHECKPOINT_OUTPUT_H

#include <twz/abi/checkpoint_store.h>

#include "../trap.h"

/* Whether external synchrony holds output back */
bool output_is_held(void);
/* Returns if there is room for the longest message, and otherwise repeats the system call later. */
void output_make_room(struct trap_frame *frame, enum twz_ring ring);
void output_write(enum twz_ring ring, const void *data, uint64_t size);

/* The callbacks of a checkpoint: before its commit, and after it */
void output_save(volatile struct twz_checkpoint_globals *globals);
void output_release(void);
/* And of a boot, with the last checkpoint's globals or NULL */
void output_restore(const volatile struct twz_checkpoint_globals *globals);
/* For a run that fails, and will never be restored */
void output_abandon(void);

#endif
