/* Timers that send signals: POSIX's, setitimer's and the limit on CPU time. */
#include <sys/time.h>

#include "timer.h"

#define OF_ITIMER(which) (-1 - (which))
#define OF_LIMIT OF_ITIMER(ITIMER_PROF + 1)
/* In ns. A timer with a shorter interval must not keep the timer thread from sleeping. */
#define SHORTEST_REST 10000

static SHARED struct timer *timers;

struct timer *timer_new(struct process *process, int id, struct clock clock)
{
    struct timer *timer = shared_new(sizeof *timer);
    if (timer != NULL) {
        *timer = (struct timer){.next = timers, .process = process, .clock = clock, .id = id};
        timers = timer;
    }
    return timer;
}

void timer_free(struct timer *timer)
{
    struct timer **link = &timers;
    while (*link != timer)
        link = &(*link)->next;
    *link = timer->next;
    shared_free(timer, sizeof *timer);
}

static struct timer *timer_find(const struct process *process, int id)
{
    struct timer *timer = timers;
    while (timer != NULL && (timer->process != process || timer->id != id))
        timer = timer->next;
    return timer;
}

/* Gives how long it has to go. */
static uint64_t advance_timer(struct timer *timer)
{
    const long now = timer->due == 0 ? -1 : clock_read(timer->clock);
    if (now < 0) { /* or its clock's owner has ended */
        timer->due = 0;
        return 0;
    }
    if (timer->due <= (uint64_t)now) {
        const uint64_t count = timer->interval == 0 ? 1 : (now - timer->due) / timer->interval + 1;
        timer->due = timer->interval == 0 ? 0 : timer->due + count * timer->interval;
        if (timer->expire != NULL)
            timer->expire(timer, count);
    }
    return timer->due == 0 ? 0 : timer->due - now;
}

void timer_settle(struct timer *timer)
{
    advance_timer(timer);
}

uint64_t timers_serve(void)
{
    uint64_t next = UINT64_MAX;
    for (struct timer *timer = timers; timer != NULL; timer = timer->next) {
        const uint64_t left = advance_timer(timer);
        if (left != 0 && timer->expire != NULL)
            next = least(next, clock_soonest(timer->clock, most(left, SHORTEST_REST)));
    }
    return next;
}

struct itimerspec timer_state(struct timer *timer)
{
    return (struct itimerspec){.it_value = timespec_of((int64_t)advance_timer(timer)),
                               .it_interval = timespec_of((int64_t)timer->interval)};
}

long timer_arm(struct timer *timer, struct itimerspec setting, bool is_absolute)
{
    const long now = clock_read(timer->clock);
    const uint64_t first = TRY(nanoseconds_of(setting.it_value, is_absolute && now > 0 ? now : 0));
    const uint64_t interval = TRY(nanoseconds_of(setting.it_interval, 0));
    if (now < 0)
        return -ESRCH;
    if (first != 0 && timer_start() < 0)
        return -EAGAIN;
    timer->due = first == 0 || is_absolute ? first : now + first;
    timer->interval = first == 0 ? 0 : interval;
    timer->count = 0;
    return 0;
}

static struct task *target_of(const struct timer *timer)
{
    struct task *task = timer->process->tasks;
    while (task != NULL && task->tid != timer->tid)
        task = task->next;
    return task;
}

static struct pending *queue_of(const struct timer *timer)
{
    struct task *task = target_of(timer);
    return task != NULL ? &task->pending : &timer->process->pending;
}

/* While a POSIX timer's signal waits, further expiries only count as overruns. */
static void send_notice(struct timer *timer, uint64_t count)
{
    struct notice *queued = timer->id < 0 ? NULL : queued_by_timer(queue_of(timer), timer->id);
    struct notice notice = timer->notice;
    if (queued != NULL) {
        queued->overruns = (int)least(queued->overruns + count, INT_MAX);
    } else if (timer->tid == 0 || target_of(timer) != NULL) {
        notice.overruns = timer->id < 0 ? 0 : (int)least(count - 1, INT_MAX);
        send_signal(timer->process, target_of(timer), notice);
    }
}

void timer_taken(const struct notice *notice)
{
    struct timer *timer = timer_find(this_process, notice->timer);
    if (timer != NULL)
        timer->count = notice->overruns;
}

static void delete_timer(struct timer *timer)
{
    if (timer->id >= 0)
        withdraw_timer_signal(queue_of(timer), timer->id);
    timer_free(timer);
}

void timers_drop(bool all)
{
    for (struct timer *timer = timers, *next; timer != NULL; timer = next) {
        next = timer->next;
        if (timer->process == this_process && (all || timer->id >= 0))
            delete_timer(timer);
    }
}

static long read_event(const struct sigevent *given, struct sigevent *event)
{
    GET(*event, given);
    if (event->sigev_notify == SIGEV_NONE)
        return 0;
    if (event->sigev_signo < 1 || event->sigev_signo > TWZ_SIGNALS)
        return -EINVAL;
    if (event->sigev_notify != SIGEV_THREAD_ID)
        return event->sigev_notify == SIGEV_SIGNAL || event->sigev_notify == SIGEV_THREAD ? 0
                                                                                          : -EINVAL;
    const int tid = event->sigev_notify_thread_id;
    const struct task *task = tid > 0 ? task_find(tid) : NULL;
    return task != NULL && task->process == this_process ? 0 : -EINVAL;
}

SYSCALL(timer_create, int number, const struct sigevent *given, int *out)
{
    struct clock clock;
    int id = 0;
    LOCKED;
    TRY(clock_find(number, &clock));
    if (number >= CLOCK_MONOTONIC_RAW && number <= CLOCK_MONOTONIC_COARSE)
        return -EOPNOTSUPP;
    for (const struct timer *each = timers; each != NULL; each = each->next)
        id = each->process == this_process && each->id >= id ? each->id + 1 : id;
    struct sigevent event = {.sigev_signo = SIGALRM, .sigev_value.sival_int = id};
    TRY(given == NULL ? 0 : read_event(given, &event));
    PUT(out, id);
    struct timer *timer = timer_new(this_process, id, clock);
    if (timer == NULL)
        return -EAGAIN;
    timer->expire = event.sigev_notify == SIGEV_NONE ? NULL : send_notice;
    timer->tid = event.sigev_notify == SIGEV_THREAD_ID ? event.sigev_notify_thread_id : 0;
    timer->notice = (struct notice){event.sigev_signo, .code = SI_TIMER, .timer = id,
                                    .value = (uintptr_t)event.sigev_value.sival_ptr};
    return 0;
}

#define TIMER(id)                                                                                  \
    ({                                                                                             \
        struct timer *named = (id) < 0 ? NULL : timer_find(this_process, id);                      \
        if (named == NULL)                                                                         \
            return -EINVAL;                                                                        \
        named;                                                                                     \
    })

SYSCALL(timer_settime, int id, int flags, const struct itimerspec *new, struct itimerspec *old)
{
    struct itimerspec setting;
    TRY(new == NULL ? -EINVAL : copy(&setting, new, sizeof setting));
    LOCKED;
    struct timer *timer = TIMER(id);
    const struct itimerspec before = timer_state(timer);
    TRY(timer_arm(timer, setting, flags & TIMER_ABSTIME));
    timer_settle(timer);
    return old == NULL ? 0 : PUT(old, before);
}

SYSCALL(timer_gettime, int id, struct itimerspec *out)
{
    LOCKED;
    const struct itimerspec state = timer_state(TIMER(id));
    return PUT(out, state);
}

SYSCALL(timer_getoverrun, int id)
{
    LOCKED;
    return (long)TIMER(id)->count;
}

SYSCALL(timer_delete, int id)
{
    LOCKED;
    delete_timer(TIMER(id));
    return 0;
}

static struct timer *fixed_timer(struct process *process, int id, int number)
{
    const struct clock clock = {number == SIGALRM ? CLOCK_OF_MACHINE : CLOCK_OF_PROCESS,
                                process->pid};
    struct timer *timer = timer_find(process, id);
    if (timer != NULL)
        return timer;
    timer = timer_new(process, id, clock);
    if (timer != NULL) {
        timer->notice = (struct notice){number, .code = SI_KERNEL};
        timer->expire = send_notice;
    }
    return timer;
}

/* As on Linux, the soft limit then rises, so that the signal comes each second. */
static void reach_limit(struct timer *timer, uint64_t count)
{
    struct rlimit *limit = &timer->process->limits[RLIMIT_CPU];
    timer->notice.number = limit->rlim_cur >= limit->rlim_max ? SIGKILL : SIGXCPU;
    limit->rlim_cur += limit->rlim_cur < limit->rlim_max;
    send_notice(timer, count);
}

long timers_limit_cpu(struct process *process)
{
    const uint64_t seconds = process->limits[RLIMIT_CPU].rlim_cur;
    const bool is_set = seconds < INT32_MAX;
    if (!is_set && timer_find(process, OF_LIMIT) == NULL)
        return 0;
    struct timer *timer = fixed_timer(process, OF_LIMIT, SIGXCPU);
    const struct itimerspec setting = {{1}, {is_set ? (time_t)seconds : 0, is_set}};
    if (timer == NULL)
        return -ENOMEM;
    timer->expire = reach_limit;
    return timer_arm(timer, setting, true);
}

static struct timeval rounded_up(struct timespec time)
{
    const long microseconds = (time.tv_nsec + 999) / 1000;
    return (struct timeval){time.tv_sec + microseconds / 1000000, microseconds % 1000000};
}

static struct timespec refined(struct timeval time)
{
    return (struct timespec){time.tv_sec, (long)least(time.tv_usec, 1000000) * 1000};
}

static long use_itimer(unsigned which, const struct itimerval *setting, struct itimerval *old)
{
    static const int signals[] = {SIGALRM, SIGVTALRM, SIGPROF};
    if (which > ITIMER_PROF)
        return -EINVAL;
    LOCKED;
    struct timer *timer = fixed_timer(this_process, OF_ITIMER((int)which), signals[which]);
    if (timer == NULL)
        return -ENOMEM;
    const struct itimerspec state = timer_state(timer);
    const struct itimerval before = {rounded_up(state.it_interval), rounded_up(state.it_value)};
    if (setting != NULL) {
        const struct itimerspec fine = {refined(setting->it_interval), refined(setting->it_value)};
        TRY(timer_arm(timer, fine, false));
    }
    return old == NULL ? 0 : PUT(old, before);
}

SYSCALL(setitimer, unsigned which, const struct itimerval *new, struct itimerval *old)
{
    struct itimerval setting = {0};
    if (new != NULL)
        GET(setting, new);
    return use_itimer(which, &setting, old);
}

SYSCALL(getitimer, unsigned which, struct itimerval *old)
{
    return old == NULL ? -EFAULT : use_itimer(which, NULL, old);
}

SYSCALL(alarm, unsigned seconds)
{
    const struct itimerval setting = {.it_value.tv_sec = seconds};
    struct itimerval old = {0};
    TRY(use_itimer(ITIMER_REAL, &setting, &old));
    const struct timeval left = old.it_value;
    return left.tv_sec + (left.tv_usec >= 500000 || (left.tv_sec == 0 && left.tv_usec != 0));
}
