/* A sharer writes only its own cache line, and an owner looks at every core's. The kernel runs with
 * interrupts off, so a core that waits must serve the shootdowns of the one that it waits for. */
#include "locks.h"

#include <stddef.h>

#include "host.h"

struct sole_lock sole_locks[RANKS];

static struct {
    _Alignas(64) const struct lock *locks[LOCK_SECOND_OBJECT];
} sharers[TWZ_MAX_CORES];

void lock_misused(void)
{
    panic("a lock was taken out of order, or not at all");
}

static void await_turn(struct lock *lock)
{
    const uint16_t ticket = __atomic_fetch_add(&lock->next, 1, __ATOMIC_RELAXED);
    while (__atomic_load_n(&lock->serving, __ATOMIC_ACQUIRE) != ticket)
        relax();
}

static void end_turn(struct lock *lock)
{
    __atomic_store_n(&lock->serving, lock->serving + 1, __ATOMIC_RELEASE);
}

/* Behind an owner it takes a turn, so that neither kind can keep the other out for ever. */
static void share(struct lock *lock, const struct lock **shown)
{
    __atomic_store_n(shown, lock, __ATOMIC_SEQ_CST);
    if (!__atomic_load_n(&lock->owned, __ATOMIC_ACQUIRE))
        return;
    __atomic_store_n(shown, NULL, __ATOMIC_RELAXED);
    await_turn(lock);
    __atomic_store_n(shown, lock, __ATOMIC_RELAXED);
    end_turn(lock);
}

static void await_sharers(struct lock *lock, enum rank rank)
{
    __atomic_store_n(&lock->owned, true, __ATOMIC_SEQ_CST);
    for (unsigned core = 0; core < core_count; core++)
        while (__atomic_load_n(&sharers[core].locks[rank], __ATOMIC_ACQUIRE) == lock)
            relax();
}

void lock_acquire(enum rank rank, struct lock *lock, bool shared)
{
    struct holdings *own = &this_core()->holdings;
    if (own->ranks >> rank != 0)
        lock_misused();
    own->ranks |= 1U << rank;
    own->locks[rank] = lock;
    if (shared) {
        own->shared |= 1U << rank;
        share(lock, &sharers[this_core()->number].locks[rank]);
        return;
    }
    await_turn(lock);
    if (rank <= LOCK_SECOND_OBJECT)
        await_sharers(lock, rank < LOCK_OBJECT ? rank : LOCK_OBJECT);
}

void locks_release(uint32_t ranks)
{
    struct holdings *own = &this_core()->holdings;
    for (uint32_t left = ranks & own->ranks; left != 0; left &= left - 1) {
        const enum rank rank = __builtin_ctz(left);
        if (own->shared >> rank & 1) {
            __atomic_store_n(&sharers[this_core()->number].locks[rank], NULL, __ATOMIC_RELEASE);
        } else {
            own->locks[rank]->owned = false;
            end_turn(own->locks[rank]);
        }
    }
    own->ranks &= ~ranks;
    own->shared &= ~ranks;
}
