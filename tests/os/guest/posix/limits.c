#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "show.h"

static long limit(int resource, rlim_t value)
{
    return setrlimit(resource, &(struct rlimit){value, value});
}

static void sizes(void)
{
    const int file = MUST(open("limited", O_RDWR | O_CREAT, 0600));
    MUST(unlink("limited") + limit(RLIMIT_FSIZE, 10));
    APART(MUST(pwrite(file, "x", 1, 10)));
    signal(SIGXFSZ, SIG_IGN);
    SHOW(write(file, "more than ten", 13));
    SHOW(write(file, "x", 1));
    SHOW(ftruncate(file, 11));
    SHOW(setrlimit(RLIMIT_NOFILE, &(struct rlimit){9, 8}));
    SHOW(limit(RLIMIT_NOFILE, 40) + dup2(file, 39));
    SHOW(dup2(file, 40));
    SHOW(fcntl(file, F_DUPFD, 39));
    SHOW(limit(RLIMIT_AS, 1L << 40) +
         (long)mmap(NULL, 1L << 40, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

static void cores(void)
{
    cpu_set_t all, one;
    MUST(sched_getaffinity(0, sizeof all, &all));
    int strays = 0;
    for (int core = 0; core < CPU_SETSIZE; core++) {
        CPU_ZERO(&one);
        CPU_SET(core, &one);
        if (CPU_ISSET(core, &all))
            strays +=
                sched_setaffinity(0, sizeof one, &one) + usleep(100) + sched_getcpu() - core != 0;
    }
    SHOW(strays);
    APART(sched_getaffinity(0, sizeof one, &one); _exit(CPU_COUNT(&one)));
    CPU_ZERO(&one);
    SHOW(sched_setaffinity(0, sizeof one, &one));
}

static void families(void)
{
    posix_spawnattr_t attributes;
    pid_t child;
    int status;
    SHOW(prctl(PR_SET_CHILD_SUBREAPER, 1));
    APART(CHILD(prctl(PR_SET_PDEATHSIG, SIGTERM); pause()); usleep(20000));
    SHOW((wait(&status) > 0) + WTERMSIG(status));
    SHOW(waitpid(-1, NULL, 0x100000));
    SHOW(setpgid(0, 0) + setsid());
    SHOW(setpgid(0, 4000000));
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_RESETIDS | POSIX_SPAWN_SETSID);
    MUST(posix_spawn(&child, own_path, NULL, &attributes, (char *[]){"x", "executed", NULL}, NULL));
    show_end("spawned", child);
    APART(fexecve(open(own_path, O_PATH), (char *[]){"x", "executed", NULL}, (char *[]){NULL}));
    SHOW(open(own_path, O_WRONLY));
}

void limits(void)
{
    APART(sizes());
    APART(cores());
    APART(families());
}
