/* twix: Linux's system calls as a library. This is what all of its files use.
 *
 * A process is a view, laid out as below. One lock guards the state that processes share and each
 * process's own tables. Calls on one file or one process's memory only share it (entry/lock.c), and
 * futexes, clocks and the contents of regular files go without it.
 * A program's memory is touched only through `copy` and its kin, which survive a fault. */
#ifndef TWIX_TWIX_H
#define TWIX_TWIX_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <twz/abi/map.h>
#include <twz/intrinsics.h>
#include <twz/object.h>
#include <twz/print.h>
#include <twz/sync.h>

#include "../file_rules.h"

#pragma GCC visibility push(hidden)

enum {
    SLOT_TWIX = 3, /* twix.ld has this and the next */
    SLOT_SHARED,
    SLOT_ARCHIVE,
    SLOT_SCRATCH,
    SLOT_MAP,
    SLOT_FIRST_ARENA, /* from here to TWZ_SLOT_FIRST_FREE, where mappings go first */
};

#define SLOT_BASE(slot) ((uintptr_t)(slot) * TWZ_SLOT_SIZE + TWZ_NULL_PAGE_SIZE)
#define OBJECT_SIZE TWZ_PART_SIZE
#define PAGE_DOWN(address) ((address) & -TWZ_PAGE_SIZE)
#define PAGE_UP(address) PAGE_DOWN((address) + TWZ_PAGE_SIZE - 1)

#define SHARED __attribute__((section(".bss.shared")))
/* Large and sparsely used, so kept off the page that holds a process's other variables */
#define TABLE __attribute__((section(".bss.tables")))

static inline uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t most(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* Defines a system call. entry.S builds its table from these symbols. */
#define CALL_LABEL(name) __asm__("twix_call_" TWZ_STRINGIFY(__NR_##name))
#define SYSCALL(name, ...)                                                                         \
    long sys_##name(__VA_ARGS__) __asm__("twix_call_" TWZ_STRINGIFY(__NR_##name));                 \
    long sys_##name(__VA_ARGS__)

/* Results that never reach a program */
#define RESTART 512           /* EINTR if a handler without SA_RESTART runs */
#define NEED_REGISTERS 513    /* go on in clone_from */
#define RESTART_UNHANDLED 514 /* EINTR if any handler runs */
#define RESTART_ALWAYS 517
#define NEEDS_WHOLE_LOCK 518

/* Gives the expression's value, or returns it from the function if it is an error. */
#define TRY(expression)                                                                            \
    ({                                                                                             \
        long tried = (expression);                                                                 \
        if (tried < 0)                                                                             \
            return tried;                                                                          \
        tried;                                                                                     \
    })

/* entry.S. These give -EFAULT for a bad address, and -ENOSPC when memory is full. */
long copy(void *to, const void *from, size_t size);
long clear(void *to, size_t size);
/* The length, or -ENAMETOOLONG if the text and its NUL exceed `room` */
long copy_text(char *to, const char *from, size_t room);

/* Gives the word that was there, and stores `wanted` if that was `expected`. */
long swap_word(uint32_t *word, uint32_t expected, uint32_t wanted);

#define GET(variable, from) TRY(copy(&(variable), from, sizeof(variable)))
#define PUT(to, variable) TRY(copy(to, &(variable), sizeof(variable)))

extern bool uses_pfs; /* this process has reached /pfs; until then nothing looks for it */

/* lock.c */
void locks_start(unsigned cores);
void lock(void);
/* Beside other threads, if there are other cores. It then needs the inner lock of what it changes.
 */
void lock_shared(void);
void lock_inner(struct twz_mutex *mutex);
/* Makes a shared lock whole. It lets go first, so all that was found under it may be gone. */
void lock_whole(void);
void unlock(void); /* of either kind, with the inner one */
void spin_until_zero(const uint32_t *count);

static inline void unlock_at_end(const int *unused)
{
    (void)unused;
    unlock();
}

#define UNLOCK_AT_END __attribute__((cleanup(unlock_at_end), unused)) const int locked = 0
/* These hold the lock to the end of the block. */
#define LOCKED                                                                                     \
    lock();                                                                                        \
    UNLOCK_AT_END
#define SHARING                                                                                    \
    lock_shared();                                                                                 \
    UNLOCK_AT_END

/* shared.c. From the shared object, with the whole lock. NULL when memory is full. */
void *shared_new(size_t size);
void *shared_new_untouched(size_t size);
char *shared_text(const char *text); /* a copy, which shared_free_text frees */
void shared_free_text(char *text);
void shared_free(void *block, size_t size);

/* Ties an object that this thread made with TWZ_DELETED to `holder`, or else lets it go. */
long leave_to(twz_id id, twz_id holder);

/* lock.c. An event needs the whole lock, or always the same inner one. */
struct event {
    uint32_t count;
    bool has_sleepers;
};

void announce(struct event *event);
/* Sleeps without the lock. Gives 0, perhaps for no reason, -ETIMEDOUT or -RESTART. */
long await(struct event *event, uint64_t deadline);
/* The same, deaf to signals */
void await_deaf(struct event *event, uint64_t deadline);

/* Tells the run's summary, once, of a feature that a program missed. Gives -error. */
#define LACKS(feature, error)                                                                      \
    ({                                                                                             \
        static SHARED bool noted;                                                                  \
        if (!noted)                                                                                \
            note("lacks " feature, 0);                                                             \
        noted = true;                                                                              \
        -(long)(error);                                                                            \
    })
/* `format` may use the number once, as twz_format would. */
void note(const char *format, long number);

/* clock.c */
void clock_start(uint64_t seconds); /* since 1970, at the boot */
uint64_t uptime(void);              /* in ns */
int64_t wall_time(void);            /* in ns since 1970 */
int64_t wall_time_at(uint64_t cycle);
uint64_t nanoseconds_in(uint64_t cycles);
uint64_t deadline_at(uint64_t uptime);
/* In ns, at most some years more than `base`; or -EINVAL */
long nanoseconds_of(struct timespec time, uint64_t base);
/* From a program's span of time, or NULL for TWZ_FOREVER */
long deadline_after(const struct timespec *span, uint64_t *deadline);
long deadline_on(bool wall, const struct timespec *moment, uint64_t *deadline);
uint64_t time_until(uint64_t deadline); /* in ns */
#define TICK (NANOSECONDS / 100)        /* of clock_t */

/* system.c */
#define HOST_NAME "twzsim"
#define RELEASE "4.19.0" /* C libraries choose their calls by it. */
void random_start(uint64_t seed);
extern uint64_t stack_gap; /* as in struct twz_origin */
uint64_t random_word(void);

#endif
