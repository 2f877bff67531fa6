/* The pages of checkpointed objects, as pages.c sees them. Each is named by its leaf. */
#ifndef KERNEL_CHECKPOINT_TRACKING_H
#define KERNEL_CHECKPOINT_TRACKING_H

#include "checkpoint.h"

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

/* Before a present leaf changes: waits for the copies that other cores make without the lock. */
void copies_settle(void);
/* Handles a write fault if it is only the first write since the checkpoint, and then returns true
 * without the lock. */
bool copy_on_write(uint64_t address);

#endif
