/* Parts of the protected file system's tests. Each runs in /pfs, and a failed check ends it. */
#ifndef PARTS_H
#define PARTS_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <twz/pfs.h>
#include <unistd.h>

#define PAGE 4096L

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define FAILS(call, error) CHECK((long)(call) == -1 && errno == (error))
/* Gives a call's result, which must not be an error. */
#define MUST(call)                                                                                 \
    ({                                                                                             \
        long given = (long)(call);                                                                 \
        given == -1 ? fail(__FILE__, __LINE__, #call) : (void)0;                                   \
        given;                                                                                     \
    })
#define CHILD(...)                                                                                 \
    ({                                                                                             \
        pid_t forked = MUST(fork());                                                               \
        if (forked == 0) {                                                                         \
            __VA_ARGS__;                                                                           \
            _exit(0);                                                                              \
        }                                                                                          \
        forked;                                                                                    \
    })

/* tree.c */
_Noreturn void fail(const char *file, int line, const char *text);
int status_of(pid_t child);
unsigned pick(uint64_t *state, unsigned limit);
/* Of everything below the folder whose name starts with `owner`: names, kinds, modes, links and
 * data */
uint64_t digest_of(const char *folder, char owner);
void remove_below(const char *folder);
void put_file(const char *path, int fill, size_t size);
/* The first name from *counter on that starts with `owner`, and falls on a directory's first line
 */
void colliding_name(char name[8], char owner, unsigned *counter);
struct pfs_report sweep(void);
struct pfs_report sweep_finds_no_strays(void);

/* The other files. `size` scales a part, and `seed` varies it. */
extern long size, seed;
void script(void), verify(void);
void protection(void), permissions(void), crossings(void), mappings(void), stale(void);
void fuzz(void);
void full(void), large(void), populate(void), mount_time(void);
void races(void), kills(void), creates(void);

#endif
