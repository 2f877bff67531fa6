/* Thread-sync. Sleepers are woken in the order that they came. */
#include "sync.h"

#include <twz/abi/syscall.h>
#include <twz/m5ops.h>

#include "../checkpoint/hooks.h"
#include "scheduler.h"
#include "user.h"

#define BUCKETS 512
#define CALL_LENGTH 2 /* of syscall, and of int */

static struct waiter *buckets[BUCKETS];
static struct thread *timed; /* by deadline */
static uint64_t earliest = UINT64_MAX;
static unsigned awaiting_events;

static struct waiter **bucket_of(uint64_t serial, uint64_t offset)
{
    return &buckets[mix(serial << TWZ_SLOT_SHIFT ^ offset) % BUCKETS];
}

bool wake_up_is_coming(void)
{
    return timed != NULL || awaiting_events != 0;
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

static bool awaits_event(const struct thread *thread)
{
    return thread->keeps_frame && thread->waiters[0].offset != EVENT_RESTORE;
}

void sync_finish(struct thread *thread, int64_t result)
{
    for (const struct waiter *w = thread->waiters; w < thread->waiters + thread->waiter_count;
         w++) {
        *w->previous = w->next;
        if (w->next != NULL)
            w->next->previous = w->previous;
    }
    if (thread->deadline != 0) {
        struct thread **place = &timed;
        while (*place != thread)
            place = &(*place)->next;
        *place = thread->next;
        note_earliest();
    }
    thread->asleep = false;
    awaiting_events -= awaits_event(thread);
    if (!thread->keeps_frame)
        thread->frame.rax = result;
    thread->keeps_frame = false;
    object_changed(thread->state);
    make_runnable(thread);
}

void sync_expire(void)
{
    while (deadline_passed())
        sync_finish(timed, -TWZ_ETIMEDOUT);
}

uint32_t sync_wake(const struct object *object, uint64_t offset, uint32_t most)
{
    uint32_t woken = 0;
    /* Waking unlinks all of a thread's waiters, so the search starts again each time. */
    for (; woken < most; woken++) {
        const struct waiter *waiter = *bucket_of(object->serial, offset);
        while (waiter != NULL && (waiter->serial != object->serial || waiter->offset != offset))
            waiter = waiter->next;
        if (waiter == NULL)
            break;
        sync_finish(waiter->thread, waiter->index);
    }
    return woken;
}

void sync_put_to_sleep(struct thread *thread, uint64_t deadline)
{
    awaiting_events += awaits_event(thread);
    for (struct waiter *w = thread->waiters; w < thread->waiters + thread->waiter_count; w++) {
        w->previous = bucket_of(w->serial, w->offset);
        while (*w->previous != NULL)
            w->previous = &(*w->previous)->next;
        *w->previous = w;
    }
    thread->asleep = true;
    thread->deadline = deadline;
    if (deadline != 0) {
        struct thread **place = &timed;
        while (*place != NULL && (*place)->deadline <= deadline)
            place = &(*place)->next;
        thread->next = *place;
        *place = thread;
        note_earliest();
        twz_m5_deadline(deadline > clock_offset ? deadline - clock_offset : 0);
    }
}

static _Noreturn void sleep(const struct trap_frame *frame, uint64_t deadline)
{
    struct thread *thread = current();
    suspend(frame);
    sync_put_to_sleep(thread, deadline);
    schedule();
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
    sleep(frame, 0);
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

    /* Wakers need the lock too, so none comes between reading a word and the sleep. */
    struct thread *thread = current();
    int64_t woken = 0;
    int64_t differs = -1;
    thread->waiter_count = 0;
    for (unsigned i = 0; i < count; i++) {
        uint64_t address = (uint64_t)operations[i].word;
        struct resolution found;
        const volatile uint32_t *word = space_resolve(thread->space, address, TWZ_READ, &found);
        if (word == NULL)
            return -TWZ_EFAULT;
        if (operations[i].operation == TWZ_SYNC_WAKE)
            woken += sync_wake(found.object, found.offset, operations[i].value);
        else if (*word == operations[i].value)
            thread->waiters[thread->waiter_count++] =
                (struct waiter){NULL, NULL, thread, found.object->serial, found.offset, i};
        else if (differs < 0)
            differs = i;
    }
    if (differs >= 0)
        return differs;
    if (thread->waiter_count == 0 && (count != 0 || deadline == 0))
        return woken;
    if (thread->signals != 0)
        return -TWZ_EINTR;
    if (deadline != 0 && __builtin_ia32_rdtsc() >= deadline)
        return -TWZ_ETIMEDOUT;
    sleep(frame, deadline);
}
