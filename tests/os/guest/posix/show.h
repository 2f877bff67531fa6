/* Each part prints what it sees. The test compares that with the same source's output on Linux. */
#ifndef SHOW_H
#define SHOW_H

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SHOW(expression) show(#expression, (long)(expression))
/* For results that differ between systems, such as IDs and addresses */
#define MUST(expression) must(#expression, (long)(expression))

long show(const char *text, long value);
long must(const char *text, long value);
/* Waits for the child, and prints how it ended. */
void show_end(const char *text, pid_t child);

/* Runs the statements in a child, and gives its ID. */
#define CHILD(...)                                                                                 \
    ({                                                                                             \
        pid_t forked = MUST(fork());                                                               \
        if (forked == 0) {                                                                         \
            __VA_ARGS__;                                                                           \
            _exit(0);                                                                              \
        }                                                                                          \
        forked;                                                                                    \
    })

/* Prints how a child that runs the statements ends. */
#define APART(...) show_end(#__VA_ARGS__, CHILD(__VA_ARGS__))

extern char *own_path;
void files(void), floats(void), memory(void), processes(void), random_files(void);
void signals(void), signal_storm(void), sockets(void), threads(void), vectors(void);
void mappings(void), users(void), file_calls(void), datagrams(void), timers(void);
void sharing(void), mutexes(void), limits(void), proc(void);

#endif
