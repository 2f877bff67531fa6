/* twix's locks, and the events that threads sleep on under them. They are taken in this order:
 *
 *   1. the lock, whole or shared
 *   2. with a shared one, one inner lock: a pipe's or an eventfd's, or that of a process's map
 *   3. a regular file's data lock, which needs none of the above
 *   4. libtwz's lock of the view
 *
 * Under a shared lock, names, processes and the heap do not change. Sharers count themselves in
 * several cache lines, and whoever takes the lock whole waits until all counts are 0. */
#include <twz/abi/limits.h>
#include <twz/thread.h>

#include "task.h"

#define SPINS 64

static SHARED _Alignas(64) struct twz_mutex the_lock;
static SHARED unsigned stripe_count;
static SHARED struct {
    _Alignas(64) uint32_t sharers;
} stripes[TWZ_MAX_CORES];

void locks_start(unsigned cores)
{
    stripe_count = cores == 1 ? 0 : cores;
}

/* The thread that it waits for may need this core. */
void spin_until_zero(const uint32_t *count)
{
    for (unsigned tries = 1; __atomic_load_n(count, __ATOMIC_SEQ_CST) != 0; tries++) {
        if (tries % SPINS == 0)
            twz_thread_yield();
        __builtin_ia32_pause();
    }
}

static void require_none(bool is_held)
{
    if (is_held)
        __builtin_trap(); /* out of order */
}

/* Among cores, a holder is mostly done sooner than a sleep would be. */
static void spin_while_taken(const struct twz_mutex *mutex)
{
    for (unsigned tries = 0;
         stripe_count != 0 && tries < SPINS && __atomic_load_n(&mutex->word, __ATOMIC_RELAXED) != 0;
         tries++)
        __builtin_ia32_pause();
}

void lock(void)
{
    require_none(is_sharing());
    spin_while_taken(&the_lock);
    twz_mutex_lock(&the_lock);
    for (unsigned stripe = 0; stripe < stripe_count; stripe++)
        spin_until_zero(&stripes[stripe].sharers);
}

/* A thread that wakes a waiter twice running took the lock back before the waiter could. On one
 * core that can go on for ever, if each tick finds it holding the lock. */
static void release_fairly(void)
{
    static SHARED const struct thread *last;
    if (twz_mutex_release(&the_lock) &&
        __atomic_exchange_n(&last, this_thread(), __ATOMIC_RELAXED) == this_thread())
        twz_thread_yield();
}

void lock_shared(void)
{
    if (stripe_count == 0) {
        lock();
        return;
    }
    struct thread *self = this_thread();
    require_none(is_sharing());
    self->stripe = &stripes[(unsigned)self->task->tid % stripe_count].sharers;
    spin_while_taken(&the_lock);
    __atomic_fetch_add(self->stripe, 1, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&the_lock.word, __ATOMIC_SEQ_CST) == 0)
        return;
    __atomic_fetch_sub(self->stripe, 1, __ATOMIC_RELEASE);
    twz_mutex_lock(&the_lock);
    __atomic_fetch_add(self->stripe, 1, __ATOMIC_RELAXED);
    release_fairly();
}

void lock_inner(struct twz_mutex *mutex)
{
    if (!is_sharing() || mutex == NULL)
        return;
    require_none(this_thread()->inner != NULL);
    spin_while_taken(mutex);
    twz_mutex_lock(mutex);
    this_thread()->inner = mutex;
}

void unlock(void)
{
    struct thread *self = this_thread();
    if (self->stripe == NULL) {
        release_fairly();
        return;
    }
    if (self->inner != NULL)
        twz_mutex_unlock(self->inner);
    __atomic_fetch_sub(self->stripe, 1, __ATOMIC_RELEASE);
    self->stripe = NULL;
    self->inner = NULL;
}

void lock_whole(void)
{
    if (is_sharing()) {
        unlock();
        lock();
    }
}

void announce(struct event *event)
{
    event->count++;
    if (event->has_sleepers) {
        event->has_sleepers = false;
        twz_wake(&event->count, TWZ_WAKE_ALL);
    }
}

long await(struct event *event, uint64_t deadline)
{
    const bool shares = is_sharing();
    struct twz_mutex *inner = this_thread()->inner;
    const uint32_t seen = event->count;
    event->has_sleepers = true;
    unlock();
    long result = sleep_on(&event->count, seen, deadline);
    (shares ? lock_shared : lock)();
    lock_inner(inner);
    return result < 0 ? result : 0;
}

void await_deaf(struct event *event, uint64_t deadline)
{
    const uint32_t seen = event->count;
    event->has_sleepers = true;
    unlock();
    twz_wait(&event->count, seen, deadline);
    lock();
}
