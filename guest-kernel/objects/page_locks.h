/* Who may do what to an object's pages beside other cores. A lock lasts until another of its rank
 * is taken, or the kernel is left. So do the addresses that were found under it. */
#ifndef KERNEL_PAGE_LOCKS_H
#define KERNEL_PAGE_LOCKS_H

#include "object.h"

static inline enum rank rank_of(const struct object *object)
{
    return object->is_arena ? LOCK_ARENA : LOCK_OBJECT;
}

/* Lets go of all, and says whether the next objects are to be owned or shared. */
static inline void pages_begin(bool to_change)
{
    if (!is_alone()) {
        locks_release(~(1U << LOCK_KERNEL));
        this_core()->holdings.changes_pages = to_change;
    }
}

void pages_lock_beside_others(struct object *object);

static inline void pages_lock(struct object *object)
{
    if (!is_alone())
        pages_lock_beside_others(object);
}

/* Whether a locked object's pages may be changed. Borrowed leaves lie in other objects' tables. */
static inline bool pages_are_owned(const struct object *object)
{
    return is_alone() || (owns(rank_of(object)) && object->lent_to == NULL);
}

/* Owns one object, or two. False if changing them needs the kernel alone. */
bool pages_own(struct object *object, struct object *other);

/* For filling or opening one page of a locked object */
enum rank leaf_lock(const uint64_t *leaf);

#endif
