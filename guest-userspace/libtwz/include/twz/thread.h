/* Threads, for programs without the C library. The others have pthreads. */
#ifndef TWZ_THREAD_H
#define TWZ_THREAD_H

#include <twz/abi/thread.h>
#include <twz/system.h>

#ifdef __cplusplus
extern "C" {
#endif

struct twz_thread {
    twz_id state;
    void *stack;
};

/* Runs entry(argument) in this view, on an 8 MiB stack of its own. `flags` is 0 or TWZ_EXPENDABLE.
 */
int twz_thread_spawn(struct twz_thread *thread, int (*entry)(uint64_t), uint64_t argument,
                     unsigned flags);
/* Waits for the thread's end, frees its stack and state, and gives its status or an error. */
int twz_thread_join(const struct twz_thread *thread);
/* The same for any thread, by its state object */
int twz_thread_reap(twz_id state);

/* The ID of the calling thread's state object */
static inline twz_id twz_thread_self(void)
{
    twz_id id = {0, 0};
    twz_syscall(TWZ_SYS_THREAD_SELF, (uintptr_t)&id, 0, 0);
    return id;
}

static inline int twz_thread_signal(twz_id state, unsigned number)
{
    return (int)twz_syscall(TWZ_SYS_THREAD_SIGNAL, (uintptr_t)&state, number, 0);
}

static inline void twz_thread_yield(void)
{
    twz_syscall(TWZ_SYS_THREAD_YIELD, 0, 0, 0);
}

/* The status has 16 bits. When the last thread ends, so does the run. */
static inline __attribute__((noreturn)) void twz_thread_exit(int status)
{
    twz_syscall(TWZ_SYS_THREAD_EXIT, status, 0, 0);
    __builtin_unreachable();
}

#ifdef __cplusplus
}
#endif

#endif
