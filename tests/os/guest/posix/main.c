/* posix FOLDER PART... runs those parts in that folder. */
#include <fcntl.h>
#include <sys/wait.h>

#include "show.h"

char *own_path;

long show(const char *text, long value)
{
    printf(value == -1 ? "%s: errno %ld\n" : "%s = %ld\n", text, value == -1 ? errno : value);
    return value;
}

long must(const char *text, long value)
{
    if (value == -1) {
        show(text, value);
        exit(1);
    }
    return value;
}

void show_end(const char *text, pid_t child)
{
    int status;
    MUST(waitpid(child, &status, 0));
    printf("%s: %s %d\n", text, WIFEXITED(status) ? "exit" : "signal",
           WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
}

static int report_exec(char **argv)
{
    for (argv += 2; *argv != NULL; argv++)
        printf("argument %s\n", *argv);
    printf("COLOUR=%s\n", getenv("COLOUR") == NULL ? "" : getenv("COLOUR"));
    SHOW(fcntl(20, F_GETFD));
    SHOW(fcntl(21, F_GETFD));
    return 7;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } parts[] = {
        {"files", files},
        {"floats", floats},
        {"memory", memory},
        {"processes", processes},
        {"signals", signals},
        {"random_files", random_files},
        {"sockets", sockets},
        {"signal_storm", signal_storm},
        {"threads", threads},
        {"vectors", vectors},
        {"mappings", mappings},
        {"users", users},
        {"file_calls", file_calls},
        {"datagrams", datagrams},
        {"timers", timers},
        {"sharing", sharing},
        {"mutexes", mutexes},
        {"limits", limits},
        {"proc", proc},
    };
    static char path[256];
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc > 1 && strcmp(argv[1], "executed") == 0)
        return report_exec(argv);
    MUST(readlink("/proc/self/exe", own_path = path, sizeof path - 1));
    MUST(chdir(argv[1]));
    for (int n = 2; n < argc; n++) {
        size_t part = 0;
        while (strcmp(parts[part].name, argv[n]) != 0)
            MUST(++part == sizeof parts / sizeof *parts ? -1 : 0);
        parts[part].run();
        printf("%s done\n", argv[n]);
    }
    return 0;
}
