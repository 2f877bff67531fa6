/* Sending, blocking and awaiting signals. Each is pending or not: none is queued. */
#include <time.h>

#include "../entry/task.h"

#define STOPPING                                                                                   \
    (SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))
#define HARMLESS                                                                                   \
    (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH))

struct action actions[TWZ_SIGNALS];
static uint64_t handled;

void set_action(int number, struct action action)
{
    uint64_t bit = SIGNAL_BIT(number);
    bool ignores = action.handler == (uintptr_t)SIG_IGN;
    actions[number - 1] = action;
    handled = action.handler > (uintptr_t)SIG_IGN ? handled | bit : handled & ~bit;
    this_process->ignored &= ~bit;
    if (ignores || (action.handler == (uintptr_t)SIG_DFL && bit & HARMLESS)) {
        this_process->ignored |= bit;
        this_process->pending &= ~bit;
        for (struct task *task = this_process->tasks; task != NULL; task = task->next)
            task->pending &= ~bit;
    }
    if (number == SIGCHLD) {
        this_process->reaps_itself = ignores || action.flags & SA_NOCLDWAIT;
        this_process->quiet_stops = action.flags & SA_NOCLDSTOP;
    }
}

/* For a new program */
void reset_actions(void)
{
    while (handled != 0)
        set_action(__builtin_ctzl(handled) + 1, (struct action){0});
    this_process->ignored |= HARMLESS;
}

void ring(struct task *task)
{
    if (task == this_thread()->task)
        this_thread()->attention = 1;
    else
        twz_syscall(TWZ_SYS_THREAD_SIGNAL, (uintptr_t)&task->state, DOORBELL, 0);
}

void ring_all(struct process *process)
{
    for (struct task *task = process->tasks; task != NULL; task = task->next)
        ring(task);
}

static void offer(struct process *process, uint64_t signals)
{
    for (struct task *task = process->tasks; task != NULL && signals != 0; task = task->next) {
        uint64_t accepted = signals & (~task->blocked | task->awaited);
        if (accepted != 0)
            ring(task);
        signals &= ~accepted;
    }
}

/* The thread that was chosen for a signal may block it, or end, before it takes it. */
void pass_on_signals(void)
{
    offer(this_process, this_process->pending);
}

static void resume_process(struct process *process, bool tell)
{
    process->pending &= ~STOPPING;
    if (process->stopped) {
        process->stopped = false;
        process->status = 0;
        process->has_news = tell;
        announce(&process->changes);
        if (tell)
            tell_parent(process, CLD_CONTINUED, SIGCONT);
    }
}

void send_signal(struct process *process, struct task *task, int number, struct sender sender)
{
    if (number == 0 || process->zombie)
        return;
    uint64_t bit = SIGNAL_BIT(number);
    if (number == SIGCONT || number == SIGKILL)
        resume_process(process, number == SIGCONT);
    const struct task *judge = task != NULL ? task : process->tasks;
    if (process->ignored & bit & ~judge->blocked ||
        (task != NULL ? task->pending : process->pending) & bit)
        return;
    process->senders[number - 1] = sender;
    if (task != NULL) {
        task->pending |= bit;
        if (bit & (~task->blocked | task->awaited))
            ring(task);
    } else {
        process->pending |= bit;
        offer(process, bit);
    }
}

/* 0 if none of those is pending */
int take_signal(uint64_t among, siginfo_t *info)
{
    struct task *task = this_thread()->task;
    uint64_t *set = task->pending & among ? &task->pending : &this_process->pending;
    if ((*set & among) == 0)
        return 0;
    int number = __builtin_ctzl(*set & among) + 1;
    const struct sender *sender = &this_process->senders[number - 1];
    *set &= ~SIGNAL_BIT(number);
    *info = (siginfo_t){.si_signo = number, .si_code = sender->code};
    info->si_pid = sender->pid;
    info->si_status = sender->status;
    return number;
}

bool is_interrupted(const struct task *task)
{
    const struct process *process = task->process;
    return ((task->pending | process->pending) & (~task->blocked | task->awaited)) != 0 ||
           task->doomed || process->ending || process->stopped;
}

long sleep_on(const volatile uint32_t *word, uint32_t value, uint64_t deadline)
{
    struct thread *self = this_thread();
    long result = -RESTART;
    self->attention = 0;
    __asm__ volatile("" : : : "memory");
    if (!is_interrupted(self->task)) {
        /* A doorbell from now on changes the second word, or ends the call. */
        const struct twz_sync waits[] = {{word, TWZ_SYNC_WAIT, value},
                                         {&self->attention, TWZ_SYNC_WAIT, 0}};
        result = twz_thread_sync(waits, 2, deadline);
        result = result == 0 ? 1 : result == 1 || result == -TWZ_EINTR ? 0 : result;
    }
    if (result == -RESTART || self->restores_mask)
        self->attention = 1;
    return result;
}

void set_mask(uint64_t mask)
{
    struct task *task = this_thread()->task;
    task->blocked = mask & ~UNBLOCKABLE;
    if ((task->pending | this_process->pending) & ~task->blocked)
        ring(task);
    offer(this_process, this_process->pending & task->blocked);
}

/* `leave` puts the old mask back, after it has chosen the handlers to run. */
long wait_under_mask(const uint64_t *mask)
{
    struct thread *self = this_thread();
    uint64_t wanted;
    if (mask == NULL)
        return 0;
    GET(wanted, mask);
    self->saved_mask = self->task->blocked;
    self->restores_mask = true;
    self->attention = 1;
    set_mask(wanted);
    return 0;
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

SYSCALL(rt_sigpending, uint64_t *out)
{
    const struct task *task = this_thread()->task;
    uint64_t pending = (task->pending | this_process->pending) & task->blocked;
    return PUT(out, pending);
}

SYSCALL(rt_sigsuspend, const uint64_t *mask)
{
    static const uint32_t never;
    {
        LOCKED;
        TRY(wait_under_mask(mask));
    }
    while (sleep_on(&never, 0, TWZ_FOREVER) != -RESTART)
        continue;
    return -RESTART_UNHANDLED;
}

SYSCALL(pause, void)
{
    return sys_rt_sigsuspend(NULL);
}

SYSCALL(rt_sigtimedwait, const uint64_t *set, siginfo_t *out, const struct timespec *timeout)
{
    struct task *task = this_thread()->task;
    struct event never = {0};
    uint64_t wanted, deadline;
    siginfo_t info;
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

SYSCALL(kill, int pid, unsigned number)
{
    if (number > TWZ_SIGNALS)
        return -EINVAL;
    LOCKED;
    long result = -ESRCH;
    for (struct process *each = all_processes; each != NULL; each = each->next) {
        if (pid > 0     ? each->pid == pid
            : pid == -1 ? each != this_process
                        : each->group == (pid == 0 ? this_process->group : -pid)) {
            send_signal(each, NULL, (int)number, (struct sender){SI_USER, this_process->pid, 0});
            result = 0;
        }
    }
    return result;
}

SYSCALL(tgkill, int pid, int tid, unsigned number)
{
    if (number > TWZ_SIGNALS)
        return -EINVAL;
    LOCKED;
    for (struct process *each = all_processes; each != NULL; each = each->next) {
        for (struct task *task = each->tasks; task != NULL; task = task->next) {
            if (task->tid == tid && (pid == -1 || pid == each->pid)) {
                send_signal(each, task, (int)number,
                            (struct sender){SI_TKILL, this_process->pid, 0});
                return 0;
            }
        }
    }
    return -ESRCH;
}

SYSCALL(tkill, int tid, unsigned number)
{
    return sys_tgkill(-1, tid, number);
}
