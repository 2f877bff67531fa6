/* All that the layers below know of checkpoints. Each part names the file that defines it. */
#ifndef KERNEL_CHECKPOINT_HOOKS_H
#define KERNEL_CHECKPOINT_HOOKS_H

#include <stdbool.h>
#include <twz/abi/checkpoint.h>
#include <twz/abi/checkpoint_store.h>

struct node;
struct object;
struct thread;
struct trap_frame;

/* boot.c */
extern bool checkpointing;
extern struct twz_checkpoint_settings checkpoint_settings;
extern struct twz_checkpoint_info checkpoint_info;
extern uint64_t clock_offset; /* the TSC, less the cycles since this boot */
extern uint64_t boot_time;    /* store_boot_time, or after a restore the checkpoint's */
/* The run is over: lets all output go, and frees the checkpoint. */
void checkpoint_end(uint64_t status);

/* save.c */
void note_change(struct node *node);
void node_retire(struct node *node);

/* pause.c. Without any lock, from core 0's timer and from VECTOR_CHECKPOINT. */
void checkpoint_tick(const struct trap_frame *frame);
void checkpoint_interrupt(const struct trap_frame *frame);
/* copy_on_write, for the running thread's fault */
bool checkpoint_fault(const struct trap_frame *frame, uint64_t address);

/* quiet.c */
#define DIVERTED_RETURN 0xd10UL /* in a null page */
/* After a change to a thread's holds or its saved depth */
void note_safety(struct thread *thread);
/* The running thread may be at a place where a checkpoint can take it. If one waits, so does it. */
void offer_checkpoint(const struct trap_frame *frame);
/* Mends a frame that returned to DIVERTED_RETURN, and says whether a checkpoint sent it there. */
bool undivert(struct thread *thread, uint64_t *rip);

/* output.c. All that leaves the machine for its user goes through it. */
/* Returns if there is room for the longest message, and otherwise repeats the system call later. */
void output_make_room(struct trap_frame *frame, enum twz_ring ring);
void output_write(enum twz_ring ring, const void *data, uint64_t size);
/* For a run that fails, and will never be restored */
void output_abandon(void);

/* tracking.c. A page of a checkpointed object is named by its leaf. */
/* Gives the physical address of a new frame, zeroed or a copy, that may be written until the next
 * checkpoint. 0 if memory is full. */
uint64_t tracked_add(const struct object *object, uint64_t offset, uint64_t *leaf,
                     const void *contents);
/* Saves what the last checkpoint needs of the page, so that it may be written. False if NVM is
 * full.
 */
bool tracked_open(const uint64_t *leaf);
void tracked_remove(const uint64_t *leaf);

/* For any object with an ID. Call it before changing a leaf's protection; false if DRAM is full. */
bool protection_changes(const struct object *object, uint64_t offset, uint64_t *leaf);
/* Before a table of leaves is freed */
void table_retire(uint64_t frame);

#endif
