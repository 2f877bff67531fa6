#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>

#include "show.h"

static volatile int caught, ends[2];
static sigjmp_buf escape;
static char alternate[32768];
static int *volatile nowhere = (int *)16;

static void count(int number)
{
    volatile double scratch = number;
    caught += (int)(scratch * scratch / scratch) / number; /* uses the SSE registers */
}

static void feed(int number)
{
    count(number);
    MUST(write(ends[1], "x", 1));
}

static void recover(int number, siginfo_t *info, void *context)
{
    (void)context;
    char *frame = __builtin_frame_address(0);
    printf("signal %d at %ld, alternate stack %d\n", number, (long)info->si_addr,
           frame > alternate && frame < alternate + sizeof alternate);
    siglongjmp(escape, 1);
}

static void on(int number, void (*handler)(int), int flags)
{
    MUST(sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL));
}

/* It repeats, in case that the first comes before the call that it is to interrupt. */
static void alarm_every(long microseconds)
{
    const struct timeval period = {0, microseconds};
    MUST(setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL));
}

static void masks(void)
{
    sigset_t set, none, pending;
    sigemptyset(&none);
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    on(SIGUSR1, count, 0);
    SHOW(raise(SIGUSR1) + caught);
    sigprocmask(SIG_BLOCK, &set, NULL);
    SHOW(raise(SIGUSR1) + raise(SIGUSR1) + caught);
    SHOW(sigpending(&pending) + sigismember(&pending, SIGUSR1));
    SHOW(sigsuspend(&none));
    pid_t child = CHILD(kill(getppid(), SIGUSR1));
    SHOW(sigwaitinfo(&set, NULL) + caught);
    show_end("sender", child);
    SHOW(sigtimedwait(&set, NULL, &(struct timespec){0, 1000}));
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    SHOW(sigaction(SIGKILL, &(struct sigaction){.sa_handler = count}, NULL));
}

static void interruptions(void)
{
    char byte;
    struct timespec left, before, after;
    MUST(pipe((int *)ends));
    on(SIGALRM, count, 0);
    alarm_every(1000);
    SHOW(read(ends[0], &byte, 1));
    SHOW(nanosleep(&(struct timespec){100, 0}, &left));
    SHOW(poll(NULL, 0, -1));
    on(SIGALRM, feed, SA_RESTART);
    SHOW(read(ends[0], &byte, 1));
    alarm_every(0);
    SHOW(left.tv_sec >= 50);
    clock_gettime(CLOCK_MONOTONIC, &before);
    usleep(6000); /* longer than run.hang_time */
    clock_gettime(CLOCK_MONOTONIC, &after);
    SHOW((after.tv_sec - before.tv_sec) * 1000000000 + after.tv_nsec - before.tv_nsec >= 6000000);
}

static void children(void)
{
    int status;
    pid_t child = CHILD(for (;;) pause());
    SHOW(kill(child, SIGSTOP) + (waitpid(child, &status, WUNTRACED) == child) + WSTOPSIG(status));
    SHOW(kill(child, SIGCONT) + (waitpid(child, &status, WCONTINUED) == child) + status);
    SHOW(waitpid(child, &status, WNOHANG) + kill(child, SIGKILL));
    show_end("killed", child);
    show_end("abort", CHILD(abort()));
    show_end("undefined instruction", CHILD(__builtin_trap()));
}

void signals(void)
{
    masks();
    interruptions();
    children();
    MUST(sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL));
    const struct sigaction action = {.sa_sigaction = recover,
                                     .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND};
    MUST(sigaction(SIGSEGV, &action, NULL));
    if (sigsetjmp(escape, 1) == 0)
        *nowhere = 1;
    show_end("second fault", CHILD(*nowhere = 1));
}

#define STORM 300

/* Each waits for the last to arrive, so one that is lost stops the program. */
static void *send_storm(void *target)
{
    for (int sent = 0; sent < STORM; sent++) {
        for (volatile int delay = 0; delay < sent; delay++)
            continue;
        pthread_kill(*(pthread_t *)target, SIGUSR2);
        while (caught == sent)
            sched_yield();
    }
    return NULL;
}

/* With several cores, signals arrive at every point on the way into and out of a system call. */
void signal_storm(void)
{
    pthread_t self = pthread_self(), sender;
    const pid_t pid = getpid();
    double half_steps = 0;
    long steps = 0, wrong = 0;
    caught = 0;
    on(SIGUSR2, count, 0);
    pthread_create(&sender, NULL, send_storm, &self);
    while (caught < STORM) {
        for (int n = 0; n < 50; n++, steps++) {
            wrong += getpid() != pid;
            half_steps += 0.5;
        }
        for (int before = caught, n = 0; n < 200 && caught == before; n++)
            continue;
        sched_yield();
    }
    SHOW(pthread_join(sender, NULL) + wrong + (half_steps * 2 != (double)steps));
}
