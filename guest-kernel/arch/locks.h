/* Taking and leaving the locks of lock_order.h */
#ifndef KERNEL_LOCKS_H
#define KERNEL_LOCKS_H

#include "core.h"

static inline bool is_alone(void)
{
    return !this_core()->holdings.beside_others;
}

void lock_acquire(enum rank rank, struct lock *lock, bool shared);
void locks_release(uint32_t ranks);
_Noreturn void lock_misused(void);
extern struct sole_lock {
    _Alignas(64) struct lock lock;
} sole_locks[RANKS];

/* What a call gives in place of a result, when it is to be made again with the kernel alone */
#define NEEDS_KERNEL_ALONE INT64_MIN

/* From outside the kernel */
static inline void kernel_share(void)
{
    if (core_count > 1) {
        this_core()->holdings.beside_others = true;
        lock_acquire(LOCK_KERNEL, &sole_locks[LOCK_KERNEL].lock, true);
    }
}

/* Lets go of every lock. */
static inline void kernel_unlock(void)
{
    if (core_count > 1) {
        locks_release(UINT32_MAX);
        this_core()->holdings.beside_others = false;
    }
}

/* Takes the kernel alone. From beside others it first lets go, so all that it found may be gone. */
static inline void kernel_lock(void)
{
    if (core_count > 1 && (!is_alone() || this_core()->holdings.ranks == 0)) {
        kernel_unlock();
        lock_acquire(LOCK_KERNEL, &sole_locks[LOCK_KERNEL].lock, false);
    }
}

/* These two give the rank. The second is for a rank that has only one lock. */
static inline enum rank lock_one(enum rank rank, struct lock *lock)
{
    if (!is_alone())
        lock_acquire(rank, lock, false);
    return rank;
}

static inline enum rank lock(enum rank rank)
{
    return lock_one(rank, &sole_locks[rank].lock);
}

static inline void unlock(enum rank rank)
{
    if (!is_alone())
        locks_release(1U << rank);
}

static inline void unlock_at_end(const enum rank *rank)
{
    unlock(*rank);
}

/* Holds a lock to the end of the block: HOLD(lock(LOCK_TREE)) */
#define HOLD(taken) __attribute__((cleanup(unlock_at_end), unused)) const enum rank held = (taken)

/* Whether no other core can be under that rank's lock, if this one holds it */
static inline bool owns(enum rank rank)
{
    const struct holdings *own = &this_core()->holdings;
    return is_alone() || (own->ranks & ~own->shared) >> rank & 1;
}

static inline void require_lock(enum rank rank)
{
    if (!owns(rank))
        lock_misused();
}

/* For a count that cores beside each other change. Gives the sum. */
static inline uint32_t count_add(uint32_t *count, int32_t step)
{
    return is_alone() ? *count += step : __atomic_add_fetch(count, step, __ATOMIC_ACQ_REL);
}

#endif
