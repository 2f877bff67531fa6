/* All that leaves the machine for its user: the console, and messages to the host's client. */
#ifndef KERNEL_CHECKPOINT_OUTPUT_H
#define KERNEL_CHECKPOINT_OUTPUT_H

#include "hooks.h"

/* Whether external synchrony holds output back */
bool output_is_held(void);

/* The callbacks of a checkpoint: before its commit, and after it */
void output_save(volatile struct twz_checkpoint_globals *globals);
void output_release(void);
/* And of a boot, with the last checkpoint's globals or NULL */
void output_restore(const volatile struct twz_checkpoint_globals *globals);

#endif
