/* The calls that send, handle, block and await signals. */
#include <time.h>

#include "../entry/task.h"

struct action actions[TWZ_SIGNALS];

void set_action(int number, struct action action)
{
    uint64_t bit = SIGNAL_BIT(number);
    bool ignores = action.handler == (uintptr_t)SIG_IGN;
    actions[number - 1] = action;
    this_process->handled &= ~bit;
    this_process->handled |= action.handler > (uintptr_t)SIG_IGN ? bit : 0;
    this_process->ignored &= ~bit;
    if (ignores || (action.handler == (uintptr_t)SIG_DFL && bit & HARMLESS)) {
        this_process->ignored |= bit;
        drop_everywhere(this_process, bit);
    }
    if (number == SIGCHLD) {
        this_process->reaps_itself = ignores || action.flags & SA_NOCLDWAIT;
        this_process->quiet_stops = action.flags & SA_NOCLDSTOP;
    }
}

/* For a new program */
void reset_actions(void)
{
    for (uint64_t left = this_process->handled; left != 0; left &= left - 1) {
        const uint64_t bit = left & -left;
        actions[__builtin_ctzl(bit)] = (struct action){0};
        if (bit == SIGNAL_BIT(SIGCHLD))
            this_process->reaps_itself = this_process->quiet_stops = false;
    }
    this_process->handled = 0;
    this_process->ignored |= HARMLESS;
}

/* The thread that was chosen for a signal may block it, or end, before it takes it. */
void pass_on_signals(void)
{
    offer_signals(this_process, this_process->pending.set);
}

void set_mask(uint64_t mask)
{
    struct task *task = this_thread()->task;
    task->blocked = mask & ~UNBLOCKABLE;
    if ((task->pending.set | this_process->pending.set) & ~task->blocked)
        ring(task);
    offer_signals(this_process, this_process->pending.set & task->blocked);
}

/* `leave` puts the old mask back, after it has chosen the handlers to run. */
long wait_under_mask(const uint64_t *mask, size_t size)
{
    struct thread *self = this_thread();
    uint64_t wanted;
    if (mask == NULL)
        return 0;
    if (size != sizeof wanted)
        return -EINVAL;
    GET(wanted, mask);
    self->saved_mask = self->task->blocked;
    self->restores_mask = true;
    self->attention = 1;
    set_mask(wanted);
    return 0;
}

long keep_own_mask(long result)
{
    struct thread *self = this_thread();
    if (self->restores_mask && !(result == 0 && is_interrupted(self->task))) {
        self->restores_mask = false;
        set_mask(self->saved_mask);
    }
    return self->restores_mask ? -RESTART_UNHANDLED : result;
}

SYSCALL(rt_sigaction, int number, const struct action *new, struct action *old, size_t size)
{
    if (number < 1 || number > TWZ_SIGNALS || size != sizeof(uint64_t) ||
        (new != NULL && SIGNAL_BIT(number) & UNBLOCKABLE))
        return -EINVAL;
    LOCKED;
    struct action before = actions[number - 1], action;
    if (new != NULL) {
        GET(action, new);
        action.mask &= ~UNBLOCKABLE;
        set_action(number, action);
    }
    return old == NULL ? 0 : PUT(old, before);
}

SYSCALL(rt_sigprocmask, int how, const uint64_t *new, uint64_t *old, size_t size)
{
    uint64_t before = this_thread()->task->blocked, given;
    if (size != sizeof given || (new != NULL && (how < SIG_BLOCK || how > SIG_SETMASK)))
        return -EINVAL;
    if (new != NULL) {
        GET(given, new);
        LOCKED;
        set_mask(how == SIG_BLOCK ? before | given : how == SIG_UNBLOCK ? before & ~given : given);
    }
    return old == NULL ? 0 : PUT(old, before);
}

SYSCALL(rt_sigpending, uint64_t *out, size_t size)
{
    const struct task *task = this_thread()->task;
    uint64_t pending = (task->pending.set | this_process->pending.set) & task->blocked;
    return size > sizeof pending ? -EINVAL : copy(out, &pending, size);
}

static long suspend(const uint64_t *mask, size_t size)
{
    static const uint32_t never;
    {
        LOCKED;
        TRY(wait_under_mask(mask, size));
    }
    while (sleep_on(&never, 0, TWZ_FOREVER) != -RESTART)
        continue;
    return -RESTART_UNHANDLED;
}

SYSCALL(rt_sigsuspend, const uint64_t *mask, size_t size)
{
    return mask == NULL ? -EFAULT : suspend(mask, size);
}

SYSCALL(pause, void)
{
    return suspend(NULL, 0);
}

SYSCALL(rt_sigtimedwait, const uint64_t *set, siginfo_t *out, const struct timespec *timeout,
        size_t size)
{
    struct task *task = this_thread()->task;
    struct event never = {0};
    uint64_t wanted, deadline;
    siginfo_t info;
    if (size != sizeof wanted)
        return -EINVAL;
    GET(wanted, set);
    TRY(deadline_after(timeout, &deadline));
    LOCKED;
    task->awaited = wanted & ~UNBLOCKABLE;
    long slept = 0;
    int number;
    while ((number = take_signal(task->awaited, &info)) == 0 && slept == 0)
        slept = await(&never, deadline);
    task->awaited = 0;
    if (number == 0)
        return slept == -ETIMEDOUT ? -EAGAIN : -RESTART_UNHANDLED;
    if (out != NULL)
        PUT(out, info);
    return number;
}

static bool may_signal(const struct task *target, int number)
{
    const uint32_t *theirs = target->identity.users;
    const uint32_t real = own_user(TWZ_REAL), effective = own_user(TWZ_EFFECTIVE);
    return effective == 0 || target->process == this_process || real == theirs[TWZ_REAL] ||
           real == theirs[TWZ_SAVED] || effective == theirs[TWZ_REAL] ||
           effective == theirs[TWZ_SAVED] ||
           (number == SIGCONT && target->process->session == this_process->session);
}

static long send_checked(struct process *process, struct task *task, struct notice notice)
{
    if ((unsigned)notice.number > TWZ_SIGNALS)
        return -EINVAL;
    if (!may_signal(task != NULL ? task : leader_of(process), notice.number))
        return -EPERM;
    return send_signal(process, task, notice);
}

static long send_to_process(int pid, struct notice notice)
{
    const struct task *task = pid > 0 ? task_find(pid) : NULL;
    struct process *process = task != NULL ? task->process : pid > 0 ? process_find(pid) : NULL;
    return process == NULL ? -ESRCH : send_checked(process, NULL, notice);
}

SYSCALL(kill, int pid, int number)
{
    LOCKED;
    const struct notice notice = own_notice(number, SI_USER);
    if (pid > 0)
        return send_to_process(pid, notice);
    long result = -ESRCH;
    for (struct process *each = all_processes; each != NULL; each = each->next) {
        if (pid == -1 ? each != this_process
                      : each->group == (pid == 0 ? this_process->group : -(long)pid)) {
            long sent = send_checked(each, NULL, notice);
            result = result == 0 || (pid == -1 && sent == -EPERM) ? 0 : sent;
        }
    }
    return result;
}

/* A `pid` of 0 stands for any. */
static long send_to_task(int pid, int tid, struct notice notice)
{
    if (tid <= 0)
        return -EINVAL;
    struct task *task = task_find(tid);
    if (task == NULL || (pid != 0 && pid != task->process->pid))
        return -ESRCH;
    return send_checked(task->process, task, notice);
}

SYSCALL(tgkill, int pid, int tid, int number)
{
    LOCKED;
    return pid <= 0 ? -EINVAL : send_to_task(pid, tid, own_notice(number, SI_TKILL));
}

SYSCALL(tkill, int tid, int number)
{
    LOCKED;
    return send_to_task(0, tid, own_notice(number, SI_TKILL));
}

/* Only to itself may a thread pass a signal off as the kernel's, or as sent by kill. */
static long read_notice(int target, int number, const siginfo_t *given, struct notice *notice)
{
    GET(*notice, given);
    notice->number = number;
    const bool pretends = notice->code >= 0 || notice->code == SI_TKILL;
    return pretends && target != this_thread()->task->tid ? -EPERM : 0;
}

SYSCALL(rt_sigqueueinfo, int pid, int number, const siginfo_t *given)
{
    struct notice notice;
    TRY(read_notice(pid, number, given, &notice));
    LOCKED;
    return send_to_process(pid, notice);
}

SYSCALL(rt_tgsigqueueinfo, int pid, int tid, int number, const siginfo_t *given)
{
    struct notice notice;
    TRY(pid <= 0 || tid <= 0 ? -EINVAL : read_notice(tid, number, given, &notice));
    LOCKED;
    return send_to_task(pid, tid, notice);
}
