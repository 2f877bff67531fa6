/* One thread for the whole system sends SIGALRM and fetches the console's input. It starts on first
 * need, in the first process's view, which lasts as long as the run. With checkpoints, another
 * waits there for a restore. */
#include <sys/time.h>

#include "../entry/task.h"
#include "../fs/file.h"

#define INPUT_PERIOD 1000000 /* ns */
#define LONGEST_SECONDS (1L << 28)

static SHARED twz_id home;
static SHARED struct thread *timer_thread;
static SHARED bool running;
static SHARED struct event alarms_changed;

static _Noreturn void serve(void)
{
    lock();
    for (;;) {
        uint64_t now = uptime();
        uint64_t next = console_fetch() ? now + INPUT_PERIOD : UINT64_MAX;
        for (struct process *each = all_processes; each != NULL; each = each->next) {
            if (each->alarm != 0 && each->alarm <= now) {
                each->alarm = each->alarm_interval == 0
                                  ? 0
                                  : most(each->alarm + each->alarm_interval, now + 1);
                send_signal(each, NULL, SIGALRM, (struct sender){.code = SI_KERNEL});
            }
            if (each->alarm != 0)
                next = least(next, each->alarm);
        }
        await_deaf(&alarms_changed, next == UINT64_MAX ? TWZ_FOREVER : deadline_at(next));
    }
}

static _Noreturn void await_restores(void)
{
    for (struct twz_checkpoint_info info = {0};; nvm_refresh())
        twz_syscall(TWZ_SYS_CHECKPOINT, (uintptr_t)&info,
                    TWZ_CHECKPOINT_WAIT | TWZ_CHECKPOINT_RESTORE | TWZ_CHECKPOINT_LISTENER, 0);
}

void timer_prepare(void)
{
    home = TWZ_VIEW->entries[TWZ_SLOT_VIEW].id;
    timer_thread = thread_new();
    twz_id state;
    struct thread *listener = TWZ_VIEW->header.checkpoints != 0 ? thread_new() : NULL;
    if (listener != NULL)
        thread_launch(listener, home, await_restores, &state);
}

long timer_start(void)
{
    twz_id state;
    if (!running)
        TRY(thread_launch(timer_thread, home, serve, &state));
    running = true;
    announce(&alarms_changed);
    return 0;
}

static struct timeval timeval_of(uint64_t nanoseconds)
{
    long microseconds = (long)(nanoseconds + 999) / 1000;
    return (struct timeval){microseconds / 1000000, microseconds % 1000000};
}

static long nanoseconds_of(struct timeval time)
{
    if (time.tv_sec < 0 || time.tv_usec < 0 || time.tv_usec >= 1000000)
        return -EINVAL;
    return (long)least(time.tv_sec, LONGEST_SECONDS) * NANOSECONDS + time.tv_usec * 1000;
}

SYSCALL(setitimer, int which, const struct itimerval *new, struct itimerval *old)
{
    if (which != ITIMER_REAL)
        return LACKS("timers of CPU time", EINVAL);
    LOCKED;
    struct process *process = this_process;
    uint64_t now = uptime();
    struct itimerval before = {.it_interval = timeval_of(process->alarm_interval)}, timer;
    if (process->alarm != 0)
        before.it_value = timeval_of(most(process->alarm, now + 1) - now);
    if (new != NULL) {
        GET(timer, new);
        long first = TRY(nanoseconds_of(timer.it_value));
        long interval = TRY(nanoseconds_of(timer.it_interval));
        if (first != 0)
            TRY(timer_start());
        process->alarm = first == 0 ? 0 : now + first;
        process->alarm_interval = interval;
    }
    return old == NULL ? 0 : PUT(old, before);
}

SYSCALL(getitimer, int which, struct itimerval *old)
{
    return sys_setitimer(which, NULL, old);
}

SYSCALL(alarm, unsigned seconds)
{
    const struct itimerval timer = {.it_value.tv_sec = seconds};
    struct itimerval old;
    TRY(sys_setitimer(ITIMER_REAL, &timer, &old));
    return old.it_value.tv_sec + (old.it_value.tv_usec != 0);
}
