/* Seeded calls with senseless arguments give errors, and never make twix itself fault. For the
 * guest only. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <twz/twz.h>
#include <unistd.h>

#define CALL_LIMIT 332
#define SCRATCH_SIZE 8192

/* These would end the program, or stop the alarm that ends each wait. */
static const long left_out[] = {
    SYS_exit,     SYS_exit_group,  SYS_fork,          SYS_vfork,           SYS_clone,
    SYS_kill,     SYS_tkill,       SYS_tgkill,        SYS_arch_prctl,      SYS_setitimer,
    SYS_alarm,    SYS_ppoll,       SYS_rt_sigaction,  SYS_rt_sigprocmask,  SYS_rt_sigreturn,
    SYS_pselect6, SYS_epoll_pwait, SYS_rt_sigsuspend, SYS_rt_sigtimedwait,
};

static char *scratch;

static long any_argument(void)
{
    static const char *const paths[] = {"", "a", "a/b", "..", "/nvm/c", "/dev/null", "/dev/fd/4"};
    static const long extremes[] = {-1, -100, 1L << 31, 1L << 46, -(1L << 62), INT64_MAX};
    switch (rand() % 8) {
    case 0:
        return (long)paths[rand() % (sizeof paths / sizeof *paths)];
    case 1:
        return extremes[rand() % (sizeof extremes / sizeof *extremes)];
    case 2:
        return (long)scratch + (rand() % 2 ? 0 : SCRATCH_SIZE - rand() % 16);
    case 3:
        return rand() % 1100;
    default:
        return rand() % 12;
    }
}

static int is_left_out(long number, const long *arguments)
{
    for (size_t n = 0; n < sizeof left_out / sizeof *left_out; n++) {
        if (left_out[n] == number)
            return 1;
    }
    /* A program may spoil its own memory, so this one must not ask to. */
    int changes_memory = number == SYS_mmap || number == SYS_munmap || number == SYS_mprotect ||
                         number == SYS_madvise || number == SYS_mremap || number == SYS_brk;
    return changes_memory && arguments[0] > 4096 && arguments[0] <= (long)scratch + SCRATCH_SIZE;
}

static void interrupt(int number)
{
    (void)number;
}

int main(int argc, char **argv)
{
    long succeeded = 0;
    scratch =
        mmap(NULL, 2 * SCRATCH_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(scratch + SCRATCH_SIZE, SCRATCH_SIZE, PROT_NONE);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = interrupt}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    for (int descriptor = 0; descriptor < 3; descriptor++)
        close(descriptor);
    TWZ_CHECK(argc == 3);
    srand(atoi(argv[1]));
    for (long left = atol(argv[2]); left > 0; left--) {
        long number = rand() % CALL_LIMIT, a[6];
        for (int n = 0; n < 6; n++)
            ((long *)scratch)[n] = a[n] = any_argument();
        if (!is_left_out(number, a))
            succeeded += syscall(number, a[0], a[1], a[2], a[3], a[4], a[5]) >= 0;
    }
    twz_printf("%ld", succeeded);
    return 0;
}
