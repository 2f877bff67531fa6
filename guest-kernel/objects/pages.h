/* An object's pages. Offsets and sizes are whole pages, except where a byte is asked for.
 * Beside other cores, all that takes pages or rights away must own the object: see page_locks.h. */
#ifndef KERNEL_PAGES_H
#define KERNEL_PAGES_H

#include <twz/abi/map.h>

#include "object.h"

/* Cores that fault on one object would pass its line around, if each stored there. */
static inline void note_rewritten(struct object *object, uint64_t offset)
{
    if (!object->rewritten && offset < TWZ_META_OFFSET)
        object->rewritten = true;
}

/* It is writable if `exclusive`, and if the protection allows. */
uint64_t make_leaf(uint64_t frame, uint64_t protection, bool exclusive);
/* The leaf entry for an offset, present or not. NULL if it has no table and `create` is false, or
 * if DRAM is full. */
uint64_t *page_entry(struct object *object, uint64_t offset, bool create);
/* Its value, or 0. Unlike the others, this leaves a large page whole. */
uint64_t leaf_of(const struct object *object, uint64_t offset);
/* The first leaf from *offset on that is not 0, with *offset moved to it; NULL at the end */
uint64_t *next_leaf(const struct object *object, uint64_t *offset, uint64_t end);
/* Flushes the TLBs that may have the object's leaves. */
void shoot_down(const struct object *object);
/* A byte of the object, whatever its protection. Its page is allocated if need be, and for a write
 * made the object's own. It locks the object. NULL if memory is full, or if that lock is too weak.
 */
void *page_reach(struct object *object, uint64_t offset, bool write);
/* The same for reading, but NULL if the page was never touched */
const void *page_peek(struct object *object, uint64_t offset);
/* Gives a volatile object another reference to a frame, or a checkpointed one a copy. */
bool page_share(struct object *object, uint64_t offset, uint64_t frame);
/* Gives an arena that has no page of its own there a copy of those bytes. */
bool page_fill(struct object *object, uint64_t offset, const void *contents);
/* For an arena's leaf, which exists. The TLBs are left to whoever changed the region. */
void page_protect(struct object *object, uint64_t offset, unsigned rights);
/* Never fails, and leaves the protection. */
void page_zero(struct object *object, uint64_t offset);

/* `to` must have no pages there. */
int pages_copy(struct object *to, uint64_t to_offset, struct object *from, uint64_t from_offset,
               uint64_t size);
void pages_discard(struct object *object, uint64_t offset, uint64_t size);
int pages_protect(struct object *object, uint64_t offset, uint64_t size, unsigned rights);
/* For an arena, whose other pages get theirs when they come */
void pages_protect_present(struct object *object, uint64_t offset, uint64_t end, unsigned rights);
/* The first offset from this one on that has a page, or `end` */
uint64_t pages_next(struct object *object, uint64_t offset, uint64_t end);
uint64_t pages_count(struct object *object, uint64_t offset, uint64_t end);
/* Swaps pages and records with an object that no slot links. */
void pages_exchange(struct object *object, struct object *twin);
/* The DRAM of an object that no slot links */
void pages_free(struct object *object);

#endif
