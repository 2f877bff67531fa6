/* An object's pages. Offsets and sizes are whole pages, except where a byte is asked for. */
#ifndef KERNEL_PAGES_H
#define KERNEL_PAGES_H

#include "object.h"

/* It is writable if `exclusive`, and if the protection allows. */
uint64_t make_leaf(uint64_t frame, uint64_t protection, bool exclusive);
/* The leaf entry for an offset, present or not. NULL if it has no table and `create` is false, or
 * if DRAM is full. */
uint64_t *page_entry(struct object *object, uint64_t offset, bool create);
/* A byte of the object, whatever its protection. Its page is allocated if need be, and for a write
 * made the object's own. NULL if memory is full. */
void *page_reach(struct object *object, uint64_t offset, bool write);
/* The same for reading, but NULL if the page was never touched */
const void *page_peek(struct object *object, uint64_t offset);
/* Gives a volatile object another reference to a frame, or a checkpointed one a copy. */
bool page_share(struct object *object, uint64_t offset, uint64_t frame);
/* Never fails, and leaves the protection. */
void page_zero(struct object *object, uint64_t offset);

/* `to` must have no pages there. */
int pages_copy(struct object *to, uint64_t to_offset, struct object *from, uint64_t from_offset,
               uint64_t size);
void pages_discard(struct object *object, uint64_t offset, uint64_t size);
int pages_protect(struct object *object, uint64_t offset, uint64_t size, unsigned rights);
uint64_t pages_count(struct object *object);
/* Swaps pages and records with an object that no slot links. */
void pages_exchange(struct object *object, struct object *twin);
/* The DRAM of an object that no slot links */
void pages_free(struct object *object);

#endif
