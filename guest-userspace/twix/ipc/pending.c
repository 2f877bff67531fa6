/* Signals on their way. A standard signal is pending once at most, and a real-time one is queued.
 */
#include "../fs/file.h"

#define FIRST_REAL_TIME 32
#define STOPPING                                                                                   \
    (SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))
#define SYNCHRONOUS                                                                                \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGTRAP) |         \
     SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGSYS))

struct queued {
    struct queued *next;
    struct notice notice;
};

SHARED struct source signal_source;
static SHARED uint64_t queued_count;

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

void offer_signals(struct process *process, uint64_t signals)
{
    for (struct task *task = process->tasks; task != NULL && signals != 0; task = task->next) {
        uint64_t accepted = signals & (~task->blocked | task->awaited);
        if (accepted != 0)
            ring(task);
        signals &= ~accepted;
    }
}

/* Takes the first of that number, which is pending. One that found no memory has no notice. */
static struct notice dequeue(struct pending *pending, int number, int timer)
{
    struct notice notice = {.number = number, .code = SI_USER};
    bool found = false;
    pending->set &= ~SIGNAL_BIT(number);
    for (struct queued **link = &pending->first, *each; (each = *link) != NULL;) {
        const bool is_timers = each->notice.code == SI_TIMER && each->notice.timer == timer;
        if (each->notice.number == number && !found && (timer < 0 || is_timers)) {
            notice = each->notice;
            found = true;
            *link = each->next;
            shared_free(each, sizeof *each);
            queued_count--;
            continue;
        }
        pending->set |= SIGNAL_BIT(each->notice.number);
        if (found && each->notice.number == number)
            break;
        link = &each->next;
    }
    return notice;
}

void drop_signals(struct pending *pending, uint64_t which)
{
    while (pending->set & which)
        dequeue(pending, __builtin_ctzl(pending->set & which) + 1, -1);
}

void drop_everywhere(struct process *process, uint64_t which)
{
    drop_signals(&process->pending, which);
    for (struct task *task = process->tasks; task != NULL; task = task->next)
        drop_signals(&task->pending, which);
}

struct notice *queued_by_timer(struct pending *pending, int timer)
{
    struct queued *each = pending->first;
    while (each != NULL && (each->notice.code != SI_TIMER || each->notice.timer != timer))
        each = each->next;
    return each == NULL ? NULL : &each->notice;
}

void withdraw_timer_signal(struct pending *pending, int timer)
{
    const struct notice *notice = queued_by_timer(pending, timer);
    if (notice != NULL)
        dequeue(pending, notice->number, timer);
}

static long enqueue(struct process *process, struct pending *pending, struct notice notice)
{
    const bool may_fail = notice.number >= FIRST_REAL_TIME && notice.code != SI_TIMER;
    const bool is_full = may_fail && queued_count >= process->limits[RLIMIT_SIGPENDING].rlim_cur;
    struct queued *added = is_full ? NULL : shared_new(sizeof *added), **link = &pending->first;
    if (added == NULL && may_fail && notice.code != SI_USER)
        return -EAGAIN;
    pending->set |= SIGNAL_BIT(notice.number);
    if (added != NULL) {
        while (*link != NULL)
            link = &(*link)->next;
        added->notice = notice;
        *link = added;
        queued_count++;
    }
    return 0;
}

static void resume_process(struct process *process, bool tell)
{
    drop_everywhere(process, STOPPING);
    if (process->stopped) {
        process->stopped = false;
        process->status = 0;
        process->has_news = tell;
        announce(&process->changes);
        if (tell)
            tell_parent(process, CLD_CONTINUED, SIGCONT);
    }
}

long send_signal(struct process *process, struct task *task, struct notice notice)
{
    if (notice.number == 0 || process->zombie)
        return 0;
    const uint64_t bit = SIGNAL_BIT(notice.number);
    struct pending *pending = task != NULL ? &task->pending : &process->pending;
    if (notice.number == SIGCONT || notice.number == SIGKILL)
        resume_process(process, notice.number == SIGCONT);
    if (bit & STOPPING)
        drop_everywhere(process, SIGNAL_BIT(SIGCONT));
    const struct task *judge = task != NULL ? task : leader_of(process);
    if (process->ignored & bit & ~judge->blocked ||
        (pending->set & bit && notice.number < FIRST_REAL_TIME && notice.code != SI_TIMER))
        return 0;
    TRY(enqueue(process, pending, notice));
    if (task == NULL)
        offer_signals(process, bit);
    else if (bit & (~task->blocked | task->awaited))
        ring(task);
    source_changed(&signal_source, POLLIN);
    return 0;
}

struct notice own_notice(int number, int code)
{
    return (struct notice){number, .code = code, .pid = this_process->pid,
                           .user = own_user(TWZ_REAL)};
}

void raise_signal(int number)
{
    send_signal(this_process, this_thread()->task, own_notice(number, SI_USER));
}

/* 0 if none of those is pending */
int take_signal(uint64_t among, siginfo_t *info)
{
    struct task *task = this_thread()->task;
    struct pending *pending = task->pending.set & among ? &task->pending : &this_process->pending;
    const uint64_t ready = pending->set & among;
    if (ready == 0)
        return 0;
    const int number = __builtin_ctzl(ready & SYNCHRONOUS ? ready & SYNCHRONOUS : ready) + 1;
    const struct notice notice = dequeue(pending, number, -1);
    if (notice.code == SI_TIMER)
        timer_taken(&notice);
    memset(info, 0, sizeof *info);
    memcpy(info, &notice, sizeof notice);
    return number;
}

bool is_interrupted(const struct task *task)
{
    const struct process *process = task->process;
    return ((task->pending.set | process->pending.set) & (~task->blocked | task->awaited)) != 0 ||
           task->doomed || process->ending || process->stopped;
}

static long sleep_for(struct twz_sync waits[3], unsigned count, uint64_t deadline)
{
    struct thread *self = this_thread();
    long result = -RESTART;
    self->attention = 0;
    __asm__ volatile("" : : : "memory");
    if (!is_interrupted(self->task)) {
        /* A doorbell from now on changes this word, or ends the call. */
        waits[1] = (struct twz_sync){&self->attention, TWZ_SYNC_WAIT, 0};
        self->task->asleep = true;
        result = twz_thread_sync(waits, count, deadline);
        self->task->asleep = false;
        result = result == 0 ? 1 : result > 0 || result == -TWZ_EINTR ? 0 : result;
    }
    if (result == -RESTART || self->restores_mask)
        self->attention = 1;
    return result;
}

long sleep_on(const volatile uint32_t *word, uint32_t value, uint64_t deadline)
{
    return sleep_for((struct twz_sync[3]){{word, TWZ_SYNC_WAIT, value}}, 2, deadline);
}

long sleep_on_two(const volatile uint32_t *word, uint32_t value, const uint32_t *other,
                  uint32_t seen, uint64_t deadline)
{
    struct twz_sync waits[3] = {{word, TWZ_SYNC_WAIT, value}, [2] = {other, TWZ_SYNC_WAIT, seen}};
    return sleep_for(waits, 3, deadline);
}
