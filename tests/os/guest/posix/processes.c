#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "show.h"

static void executing(void)
{
    char *const arguments[] = {"posix", "executed", "", "two words", NULL};
    char *const environment[] = {"COLOUR=blue", NULL};
    pid_t child;
    MUST(dup2(1, 20));
    MUST(dup3(1, 21, O_CLOEXEC));
    show_end("exec", CHILD(execve(own_path, arguments, environment)));
    SHOW(execve("missing", arguments, environment));
    SHOW(posix_spawn(&child, "missing", NULL, NULL, arguments, environment));
    MUST(posix_spawn(&child, own_path, NULL, NULL, arguments, environment) == 0 ? 0 : -1);
    show_end("spawn", child);

    int script = MUST(open("script", O_WRONLY | O_CREAT, 0644));
    dprintf(script, "#! %s  executed \n", own_path);
    close(script);
    SHOW(execve("script", arguments, environment));
    SHOW(chmod("script", 0755));
    show_end("script", CHILD(execve("script", (char *[]){"name", "last", NULL}, NULL)));
    SHOW(truncate("script", 1));
    SHOW(execve("script", arguments, environment));
}

static void pipes(void)
{
    static char data[70000]; /* more than a pipe holds */
    int ends[2];
    long total = 0;
    MUST(pipe(ends));
    data[sizeof data - 1] = 9;
    pid_t child = CHILD(_exit(write(ends[1], data, sizeof data) != sizeof data));
    close(ends[1]);
    data[sizeof data - 1] = 0;
    for (long size; (size = MUST(read(ends[0], data + total, sizeof data - total))) > 0;)
        total += size;
    SHOW(total + data[sizeof data - 1] + read(ends[0], data, 1));
    show_end("writer", child);
    SHOW(lseek(ends[0], 0, SEEK_SET));

    MUST(pipe2(ends, O_NONBLOCK));
    SHOW(read(ends[0], data, 1));
    close(ends[0]);
    show_end("write without a reader",
             CHILD(signal(SIGPIPE, SIG_DFL); MUST(write(ends[1], "x", 1))));

    SHOW(mkfifo("fifo", 0600));
    SHOW(open("fifo", O_WRONLY | O_NONBLOCK));
    child = CHILD(MUST(write(open("fifo", O_WRONLY), "through", 7)));
    SHOW(read(open("fifo", O_RDONLY), data, 100));
    show_end("FIFO", child);
}

void processes(void)
{
    static volatile int seen;
    pid_t parent = getpid();
    show_end("fork", CHILD(seen = 1; _exit(getppid() == parent && getpid() != parent ? 300 : 0)));
    SHOW(seen);
    /* NOLINTNEXTLINE(bugprone-unsafe-functions): vfork is the subject */
    pid_t child = vfork();
    if (child == 0) {
        seen = 2;
        _exit(3);
    }
    SHOW(seen);
    show_end("vfork", child);
    SHOW(wait(NULL));
    executing();
    pipes();
}
