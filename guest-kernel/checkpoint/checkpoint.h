/* Whole-system checkpoints, after TreeSLS. This is what the rest of the kernel calls. */
#ifndef KERNEL_CHECKPOINT_H
#define KERNEL_CHECKPOINT_H

#include <twz/abi/checkpoint.h>

#include "../thread.h"

extern bool checkpointing;
extern struct twz_checkpoint_settings checkpoint_settings;
extern struct twz_checkpoint_info checkpoint_info;
extern uint64_t clock_offset; /* the TSC, less the cycles since this boot */
extern uint64_t boot_time;    /* store_boot_time, or after a restore the checkpoint's */

/* boot.c. Reads the settings, and returns whether it restored the system. The store's objects must
 * be indexed and still held. */
bool checkpoint_boot(void);
/* On each core, before it runs a thread */
void checkpoint_set_clock(void);
/* The run is over: lets all output go, and frees the checkpoint. */
void checkpoint_end(uint64_t status);

/* save.c */
void note_change(struct node *node);
void node_retire(struct node *node);

/* The next checkpoint must save the object's own state, ties, address spaces or thread. */
static inline void object_changed(struct object *object)
{
    if (checkpointing)
        note_change(&object->node);
}

/* pause.c. Without the kernel's lock, from core 0's timer and from VECTOR_CHECKPOINT. */
void checkpoint_tick(const struct trap_frame *frame);
void checkpoint_interrupt(const struct trap_frame *frame);
void checkpoint_request(void);
/* copy_on_write, for the running thread's fault */
bool checkpoint_fault(const struct trap_frame *frame, uint64_t address);
/* Whether the last one found no room */
extern bool checkpoint_failed;

/* quiet.c */
#define DIVERTED_RETURN 0xd10UL /* in a null page */
/* After a change to a thread's holds or its saved depth */
void note_safety(struct thread *thread);
/* The running thread may be at a place where a checkpoint can take it. If one waits, so does it. */
void offer_checkpoint(const struct trap_frame *frame);
/* Mends a frame that returned to DIVERTED_RETURN, and says whether a checkpoint sent it there. */
bool undivert(struct thread *thread, uint64_t *rip);

#endif
