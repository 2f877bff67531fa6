#include "page_locks.h"

#include "../arch/page_table.h"
#include "promises.h"

#define LEAF_LOCKS 4096

static struct lock leaf_locks[LEAF_LOCKS];

void pages_lock_beside_others(struct object *object)
{
    const struct holdings *own = &this_core()->holdings;
    const enum rank rank = rank_of(object);
    if (own->ranks >> rank & 1 && own->locks[rank] == &object->pages_lock)
        return;
    unlock(rank);
    lock_acquire(rank, &object->pages_lock, !own->changes_pages);
}

bool pages_own(struct object *object, struct object *other)
{
    if (is_alone())
        return true;
    other = other == NULL ? object : other;
    if (object->is_arena || other->is_arena || any_promise())
        return false;
    pages_begin(true);
    pages_lock(object < other ? object : other);
    if (other != object)
        lock_one(LOCK_SECOND_OBJECT, &(object < other ? other : object)->pages_lock);
    return pages_are_owned(object) && pages_are_owned(other);
}

/* Neighbours share a cache line, as one thread tends to touch them in turn. */
enum rank leaf_lock(const uint64_t *leaf)
{
    if (is_alone())
        return LOCK_LEAF;
    const uintptr_t number = (uintptr_t)leaf / sizeof *leaf;
    return lock_one(LOCK_LEAF, &leaf_locks[(mix(number / TABLE_ENTRIES) + number) % LEAF_LOCKS]);
}
