/* Futexes are the kernel's thread-sync, which knows only how to wait on a word and wake it. Waiters
 * must expect to wake for no reason, so a requeue or a set of bits simply wakes more of them. All
 * threads have one priority, so a priority-inheriting lock has nothing to pass on. */
#include <linux/futex.h>

#include "../entry/task.h"

#define ROBUST_LIMIT 2048

static SHARED struct event departures; /* of threads, which may have owned such a lock */

static long wake(const uint32_t *word, uint64_t count)
{
    return twz_wake(word, least(count, TWZ_WAKE_ALL));
}

static long wait_on(const uint32_t *word, uint32_t value, uint64_t deadline)
{
    for (;;) {
        uint32_t now;
        GET(now, word);
        if (now != value)
            return -EAGAIN;
        long result = sleep_on(word, value, deadline);
        if (result == -RESTART && deadline != TWZ_FOREVER)
            return -RESTART_UNHANDLED;
        if (result != 0)
            return result < 0 ? result : 0;
    }
}

/* Gives 1 if the word was `old`, and so has changed. */
static long change(uint32_t *word, uint32_t old, uint32_t new)
{
    return TRY(swap_word(word, old, new)) == old;
}

static long lock_inheriting(uint32_t *word, uint64_t deadline, bool waits)
{
    const uint32_t tid = this_thread()->task->tid;
    for (bool has_slept = false;;) {
        uint32_t value, seen;
        GET(value, word);
        const int owner = (int)(value & FUTEX_TID_MASK);
        bool is_alive;
        {
            LOCKED;
            is_alive = owner != 0 && task_find(owner) != NULL;
            seen = departures.count;
            departures.has_sleepers = true;
        }
        if ((uint32_t)owner == tid)
            return -EDEADLK;
        if (!is_alive) {
            /* Linux hands a dead owner's lock only to those who were waiting. */
            const uint32_t died = owner != 0 ? FUTEX_OWNER_DIED : 0;
            if (TRY(change(word, value,
                           owner != 0 && !has_slept ? value
                                                    : tid | died | (value & ~FUTEX_TID_MASK))))
                return owner != 0 && !has_slept ? -ESRCH : 0;
        } else if (!waits) {
            return -EAGAIN;
        } else if (TRY(change(word, value, value | FUTEX_WAITERS))) {
            long result =
                sleep_on_two(word, value | FUTEX_WAITERS, &departures.count, seen, deadline);
            TRY(result == -RESTART ? -RESTART_ALWAYS : result);
            has_slept = true;
        }
    }
}

/* All wake, as the one that was chosen might be giving up just now. */
static long unlock_inheriting(uint32_t *word)
{
    uint32_t value;
    do {
        GET(value, word);
        if ((value & FUTEX_TID_MASK) != (uint32_t)this_thread()->task->tid)
            return -EPERM;
    } while (!TRY(change(word, value, 0)));
    TRY(wake(word, TWZ_WAKE_ALL));
    return 0;
}

static int32_t field_at(uint32_t code, int shift)
{
    return (int32_t)(code >> shift << 20) >> 20;
}

static long change_and_wake(const uint32_t *word, uint32_t count, uint32_t *other,
                            uint32_t other_count, uint32_t code)
{
    const unsigned operation = code >> 28 & 7, comparison = code >> 24 & 15;
    const uint32_t operand = code >> 28 & FUTEX_OP_OPARG_SHIFT ? 1U << (field_at(code, 12) & 31)
                                                               : (uint32_t)field_at(code, 12);
    const int32_t bound = field_at(code, 0);
    int32_t old;
    if (operation > FUTEX_OP_XOR || comparison > FUTEX_OP_CMP_GE)
        return -ENOSYS;
    for (bool done = false; !done;) {
        GET(old, other);
        const uint32_t results[] = {operand, old + operand, old | operand, old & ~operand,
                                    old ^ operand};
        done = TRY(change(other, old, results[operation]));
    }
    const bool holds[] = {old == bound, old != bound, old<bound, old <= bound, old> bound,
                          old >= bound};
    const long woken = TRY(wake(word, most(count, 1)));
    return woken + (holds[comparison] ? TRY(wake(other, most(other_count, 1))) : 0);
}

SYSCALL(futex, uint32_t *word, int operation, int value, const void *timeout, uint32_t *other,
        uint32_t third)
{
    const bool on_wall = operation & FUTEX_CLOCK_REALTIME;
    const int command = operation & FUTEX_CMD_MASK, second = (int)(uintptr_t)timeout;
    uint64_t deadline;
    uint32_t now;
    if (on_wall && command != FUTEX_WAIT_BITSET && command != FUTEX_LOCK_PI2)
        return -ENOSYS;
    if ((uintptr_t)word % sizeof *word != 0)
        return -EINVAL;
    switch (command) {
    case FUTEX_WAIT:
        TRY(deadline_after(timeout, &deadline));
        return wait_on(word, value, deadline);
    case FUTEX_WAIT_BITSET:
        TRY(third == 0 ? -EINVAL : deadline_on(on_wall, timeout, &deadline));
        return wait_on(word, value, deadline);
    case FUTEX_WAKE:
        return wake(word, value > 0 ? value : 1);
    case FUTEX_WAKE_BITSET:
        TRY(third == 0 ? -EINVAL : 0);
        return wake(word, third != FUTEX_BITSET_MATCH_ANY ? TWZ_WAKE_ALL : value > 0 ? value : 1);
    case FUTEX_CMP_REQUEUE:
        GET(now, word);
        TRY(now != third ? -EAGAIN : 0);
        __attribute__((fallthrough));
    case FUTEX_REQUEUE:
        return value < 0 || second < 0 ? -EINVAL : wake(word, (uint64_t)value + second);
    case FUTEX_WAKE_OP:
        TRY((uintptr_t)other % sizeof *other != 0 ? -EINVAL : 0);
        return change_and_wake(word, value, other, second, third);
    case FUTEX_LOCK_PI:
    case FUTEX_LOCK_PI2:
        TRY(deadline_on(on_wall || command == FUTEX_LOCK_PI, timeout, &deadline));
        return lock_inheriting(word, deadline, true);
    case FUTEX_TRYLOCK_PI:
        return lock_inheriting(word, TWZ_FOREVER, false);
    case FUTEX_UNLOCK_PI:
        return unlock_inheriting(word);
    default:
        return LACKS("requeueing to a priority-inheriting futex", ENOSYS);
    }
}

/* The lowest bit of a link says that its lock inherits priority, which changes nothing here. */
static long abandon(uintptr_t link, long offset)
{
    uint32_t *word = (uint32_t *)((link & ~1UL) + offset), value;
    do {
        GET(value, word);
        if ((value & FUTEX_TID_MASK) != (uint32_t)this_thread()->task->tid)
            return value == 0 ? wake(word, 1) : 0; /* it may have died between unlock and wake */
    } while (!TRY(change(word, value, (value & FUTEX_WAITERS) | FUTEX_OWNER_DIED)));
    return value & FUTEX_WAITERS ? wake(word, link & 1 ? TWZ_WAKE_ALL : 1) : 0;
}

static long walk_robust_list(uintptr_t start)
{
    struct robust_list_head head;
    GET(head, (void *)start);
    const uintptr_t pending = (uintptr_t)head.list_op_pending;
    uintptr_t link = (uintptr_t)head.list.next, next;
    for (unsigned n = 0; n < ROBUST_LIMIT && (link & ~1UL) != start; n++, link = next) {
        GET(next, (void *)(link & ~1UL));
        TRY(link == pending ? 0 : abandon(link, head.futex_offset));
    }
    return pending == 0 ? 0 : abandon(pending, head.futex_offset);
}

void abandon_futexes(void)
{
    struct thread *self = this_thread();
    if (self->robust_list != 0)
        walk_robust_list(self->robust_list);
    self->robust_list = 0;
    announce(&departures);
}

SYSCALL(set_robust_list, uintptr_t head, size_t size)
{
    if (size != sizeof(struct robust_list_head))
        return -EINVAL;
    this_thread()->robust_list = head;
    return 0;
}

SYSCALL(get_robust_list, int tid, uintptr_t *head, size_t *size_out)
{
    const size_t size = sizeof(struct robust_list_head);
    if (tid != 0 && tid != this_thread()->task->tid)
        return LACKS("another thread's robust list", EPERM);
    PUT(size_out, size);
    return PUT(head, this_thread()->robust_list);
}
