/* Thread-sync. Sleepers are woken in the order that they came.
 *
 * A thread is listed word by word while it dozes. Of all who could end its sleep, the one that sets
 * WOKEN gives the result. That one also takes it off the lists if it was asleep; a dozer does so
 * itself. */
#include "sync.h"

#include <twz/abi/syscall.h>
#include <twz/m5ops.h>

#include "../checkpoint/hooks.h"
#include "scheduler.h"
#include "user.h"

#define BUCKETS 512
#define CALL_LENGTH 2 /* of syscall, and of int */

static struct bucket {
    _Alignas(64) struct lock lock;
    struct waiter *first;
} buckets[BUCKETS];
static struct thread *timed; /* by deadline */
static uint64_t earliest = UINT64_MAX;
static unsigned awaiting_events;

static struct bucket *bucket_of(uint64_t serial, uint64_t offset)
{
    return &buckets[mix(serial << TWZ_SLOT_SHIFT ^ offset) % BUCKETS];
}

bool wake_up_is_coming(void)
{
    return __atomic_load_n(&timed, __ATOMIC_RELAXED) != NULL || awaiting_events != 0;
}

bool deadline_passed(void)
{
    uint64_t deadline = __atomic_load_n(&earliest, __ATOMIC_RELAXED);
    return deadline != UINT64_MAX && __builtin_ia32_rdtsc() >= deadline;
}

static void note_earliest(void)
{
    __atomic_store_n(&earliest, timed == NULL ? UINT64_MAX : timed->deadline, __ATOMIC_RELAXED);
}

static void list_deadline(struct thread *thread, uint64_t deadline)
{
    thread->deadline = deadline;
    if (deadline == 0)
        return;
    HOLD(lock(LOCK_DEADLINES));
    struct thread **place = &timed;
    while (*place != NULL && (*place)->deadline <= deadline)
        place = &(*place)->next;
    thread->next = *place;
    *place = thread;
    note_earliest();
    twz_m5_deadline(deadline > clock_offset ? deadline - clock_offset : 0);
}

/* With the bucket's lock */
static void list_waiter(struct bucket *bucket, struct waiter *waiter)
{
    waiter->previous = &bucket->first;
    while (*waiter->previous != NULL)
        waiter->previous = &(*waiter->previous)->next;
    *waiter->previous = waiter;
}

static bool awaits_event(const struct thread *thread)
{
    return thread->keeps_frame && thread->waiters[0].offset != EVENT_RESTORE;
}

/* With the lock of a list that has the thread. Gives the state before. */
static enum sleep claim(struct thread *thread, int64_t result)
{
    const enum sleep before = __atomic_exchange_n(&thread->sleep, WOKEN, __ATOMIC_ACQ_REL);
    if (before != WOKEN)
        thread->sleep_result = result;
    return before;
}

/* It passes every lock under which the thread could be claimed, so the result is there by then. */
static int64_t unlist(struct thread *thread)
{
    for (const struct waiter *w = thread->waiters; w < thread->waiters + thread->waiter_count;
         w++) {
        HOLD(lock_one(LOCK_SLEEPERS, &bucket_of(w->serial, w->offset)->lock));
        *w->previous = w->next;
        if (w->next != NULL)
            w->next->previous = w->previous;
    }
    if (thread->deadline != 0) {
        HOLD(lock(LOCK_DEADLINES));
        struct thread **place = &timed;
        while (*place != thread)
            place = &(*place)->next;
        *place = thread->next;
        note_earliest();
    }
    thread->sleep = AWAKE;
    return thread->sleep_result;
}

static void rouse(struct thread *thread)
{
    const int64_t result = unlist(thread);
    if (awaits_event(thread))
        awaiting_events--;
    if (!thread->keeps_frame)
        thread->frame.rax = result;
    thread->keeps_frame = false;
    object_changed(thread->state);
    make_runnable(thread);
}

void sync_finish(struct thread *thread, int64_t result)
{
    claim(thread, result);
    rouse(thread);
}

/* Sleepers are claimed in one go, or those that slept again meanwhile could keep a waker for ever.
 */
struct claimed {
    struct thread *first, **last;
    uint32_t count;
};

static void claim_into(struct claimed *claimed, struct thread *thread, int64_t result)
{
    const enum sleep before = claim(thread, result);
    claimed->count += before != WOKEN;
    if (before == ASLEEP) {
        thread->next_claimed = NULL;
        *claimed->last = thread;
        claimed->last = &thread->next_claimed;
    }
}

static void rouse_all(const struct claimed *claimed)
{
    for (struct thread *thread = claimed->first, *next; thread != NULL; thread = next) {
        next = thread->next_claimed;
        rouse(thread);
    }
}

void sync_expire(void)
{
    if (!deadline_passed())
        return;
    struct claimed claimed = {.last = &claimed.first};
    lock(LOCK_DEADLINES);
    const uint64_t now = __builtin_ia32_rdtsc();
    for (struct thread *each = timed; each != NULL && each->deadline <= now; each = each->next)
        claim_into(&claimed, each, -TWZ_ETIMEDOUT);
    unlock(LOCK_DEADLINES);
    rouse_all(&claimed);
}

uint32_t sync_wake(const struct object *object, uint64_t offset, uint32_t most)
{
    struct claimed claimed = {.last = &claimed.first};
    struct bucket *bucket = bucket_of(object->serial, offset);
    lock_one(LOCK_SLEEPERS, &bucket->lock);
    for (const struct waiter *w = bucket->first; w != NULL && claimed.count < most; w = w->next)
        if (w->serial == object->serial && w->offset == offset && w->thread != current())
            claim_into(&claimed, w->thread, w->index);
    unlock(LOCK_SLEEPERS);
    rouse_all(&claimed);
    return claimed.count;
}

void sync_put_to_sleep(struct thread *thread, uint64_t deadline)
{
    require_lock(LOCK_KERNEL);
    awaiting_events += awaits_event(thread);
    for (struct waiter *w = thread->waiters; w < thread->waiters + thread->waiter_count; w++)
        list_waiter(bucket_of(w->serial, w->offset), w);
    thread->sleep = ASLEEP;
    list_deadline(thread, deadline);
}

/* No real object has its serial. */
static const struct object events;

void kernel_await(const struct trap_frame *frame, enum event event)
{
    struct thread *thread = current();
    if (thread->signals != 0)
        yield(frame);
    thread->waiters[0] = (struct waiter){NULL, NULL, thread, events.serial, event, 0};
    thread->waiter_count = 1;
    thread->keeps_frame = true;
    suspend(frame);
    sync_put_to_sleep(thread, 0);
    schedule();
}

void kernel_retry(struct trap_frame *frame, enum event event)
{
    frame->rip -= CALL_LENGTH;
    kernel_await(frame, event);
}

void kernel_announce(enum event event)
{
    sync_wake(&events, event, UINT32_MAX);
}

/* Wakers need the bucket too, so none comes between reading the word and the listing. */
static bool list_if_equal(const volatile uint32_t *word, uint32_t value,
                          const struct resolution *found, unsigned index)
{
    struct thread *thread = current();
    struct bucket *bucket = bucket_of(found->object->serial, found->offset);
    HOLD(lock_one(LOCK_SLEEPERS, &bucket->lock));
    if (*word != value)
        return false;
    struct waiter *waiter = &thread->waiters[thread->waiter_count++];
    *waiter = (struct waiter){NULL, NULL, thread, found->object->serial, found->offset, index};
    list_waiter(bucket, waiter);
    return true;
}

/* Gives the call's result, or else false if the thread is to sleep. */
static bool perform(const struct twz_sync *operations, uint64_t count, uint64_t deadline,
                    int64_t *result)
{
    struct thread *thread = current();
    int64_t woken = 0, differs = -1;
    *result = -TWZ_EFAULT;
    for (unsigned i = 0; i < count; i++) {
        struct resolution found;
        const volatile uint32_t *word =
            space_resolve(thread->space, (uint64_t)operations[i].word, TWZ_READ, &found);
        if (word == NULL)
            return true;
        if (operations[i].operation == TWZ_SYNC_WAKE)
            woken += sync_wake(found.object, found.offset, operations[i].value);
        else if (differs < 0 && !list_if_equal(word, operations[i].value, &found, i))
            differs = i;
    }
    if (differs >= 0)
        *result = differs;
    else if (thread->waiter_count == 0 && (count != 0 || deadline == 0))
        *result = woken;
    else if (thread->signals != 0)
        *result = -TWZ_EINTR;
    else if (deadline != 0 && __builtin_ia32_rdtsc() >= deadline)
        *result = -TWZ_ETIMEDOUT;
    else
        return false;
    return true;
}

int64_t sync_call(struct trap_frame *frame)
{
    uint64_t count = frame->rsi;
    uint64_t deadline = frame->rdx;
    struct twz_sync operations[TWZ_SYNC_LIMIT];
    if (count > TWZ_SYNC_LIMIT)
        return -TWZ_EINVAL;
    if (!copy_from_user(operations, frame->rdi, count * sizeof *operations))
        return -TWZ_EFAULT;
    for (const struct twz_sync *each = operations; each < operations + count; each++) {
        if (each->operation > TWZ_SYNC_WAKE || (uint64_t)each->word % sizeof *each->word != 0)
            return -TWZ_EINVAL;
        if (count > 1 && user_byte((uint64_t)each->word, false) == NULL)
            return -TWZ_EFAULT;
    }

    struct thread *thread = current();
    int64_t result;
    thread->waiter_count = 0;
    thread->deadline = 0;
    thread->sleep = DOZING;
    if (perform(operations, count, deadline, &result)) {
        claim(thread, result);
        return unlist(thread);
    }
    list_deadline(thread, deadline);
    suspend(frame);
    if (!__sync_bool_compare_and_swap(&thread->sleep, DOZING, ASLEEP))
        rouse(thread);
    schedule();
}
