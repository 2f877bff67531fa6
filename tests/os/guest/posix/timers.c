#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <time.h>

#include "show.h"

#define MILLISECOND 1000000L
#define QUEUED (SIGRTMAX - 5)

static long now(clockid_t clock)
{
    struct timespec time;
    MUST(clock_gettime(clock, &time));
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void spin(long nanoseconds)
{
    for (const long end = now(CLOCK_THREAD_CPUTIME_ID) + nanoseconds;
         now(CLOCK_THREAD_CPUTIME_ID) < end;)
        continue;
}

static void queued(const sigset_t *set)
{
    struct signalfd_siginfo records[4];
    siginfo_t info;
    for (int n = 0; n < 3; n++)
        MUST(sigqueue(getpid(), QUEUED, (union sigval){10 + n}) + kill(getpid(), SIGUSR1));
    SHOW(sigwaitinfo(set, &info) + info.si_code);
    SHOW(sigwaitinfo(set, &info) == QUEUED);
    SHOW(info.si_value.sival_int * 10 + info.si_code + (info.si_pid == getpid()));
    const int file = MUST(signalfd(-1, set, SFD_NONBLOCK));
    SHOW(read(file, records, 1));
    SHOW(read(file, records, sizeof records) + records[0].ssi_int * 100 + records[1].ssi_int);
    SHOW(read(file, records, sizeof records));
    const pid_t child = CHILD(usleep(2000); kill(getppid(), SIGUSR1));
    SHOW(poll(&(struct pollfd){file, POLLIN, 0}, 1, -1));
    SHOW(read(file, records, sizeof records) + (records[0].ssi_pid == (uint32_t)child));
    show_end("sender", child);
    MUST(close(file));
}

static void expiring(const sigset_t *set)
{
    const struct itimerspec often = {{0, MILLISECOND}, {0, MILLISECOND}};
    struct sigevent event = {
        .sigev_notify = SIGEV_SIGNAL, .sigev_signo = QUEUED, .sigev_value = {7}};
    struct itimerspec left;
    siginfo_t info;
    timer_t timer;
    uint64_t count;
    SHOW(timer_create(CLOCK_MONOTONIC, &event, &timer) + timer_settime(timer, 0, &often, NULL));
    usleep(12000);
    SHOW((sigwaitinfo(set, &info) == QUEUED) + info.si_code * 10 + info.si_value.sival_int * 100);
    SHOW(timer_getoverrun(timer) >= 5);
    SHOW(timer_settime(timer, 0, &(struct itimerspec){{0, -1}, {1, 0}}, NULL));
    SHOW(timer_gettime(timer, &left) + left.it_interval.tv_nsec + timer_delete(timer));

    const int file = MUST(timerfd_create(CLOCK_MONOTONIC, 0));
    const long start = now(CLOCK_MONOTONIC);
    SHOW(timerfd_settime(file, 0, &often, NULL) + read(file, &count, sizeof count));
    SHOW(now(CLOCK_MONOTONIC) - start >= MILLISECOND);
    SHOW(usleep(5000) + read(file, &count, sizeof count) + (count >= 4));
    SHOW(timerfd_settime(file, TFD_TIMER_ABSTIME, &(struct itimerspec){{0}, {0, 1}}, NULL));
    SHOW(poll(&(struct pollfd){file, POLLIN, 0}, 1, 1000) + read(file, &count, 8) + count);
    SHOW(write(file, &count, sizeof count));
    MUST(close(file));
}

static void on_a_core(void)
{
    struct rusage usage;
    const long before = now(CLOCK_PROCESS_CPUTIME_ID);
    usleep(40000);
    SHOW(now(CLOCK_PROCESS_CPUTIME_ID) - before < 10 * MILLISECOND);
    const pid_t child = CHILD(spin(MILLISECOND); usleep(40000));
    MUST(wait4(child, NULL, 0, &usage));
    const long used = usage.ru_utime.tv_usec + usage.ru_stime.tv_usec;
    SHOW(used >= 900 && used < 20000 && usage.ru_maxrss > 0);
    APART(setitimer(ITIMER_PROF, &(struct itimerval){{0}, {0, 200}}, NULL);
          spin(1000 * MILLISECOND));
}

void timers(void)
{
    APART({
        sigset_t set;
        sigemptyset(&set);
        MUST(sigaddset(&set, QUEUED) + sigaddset(&set, SIGUSR1) +
             sigprocmask(SIG_BLOCK, &set, NULL));
        queued(&set);
        expiring(&set);
        on_a_core();
    });
}
