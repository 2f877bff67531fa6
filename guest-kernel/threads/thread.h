#ifndef KERNEL_THREAD_H
#define KERNEL_THREAD_H

#include <twz/abi/thread.h>

#include "../arch/core.h"
#include "../objects/view.h"
#include "trap.h"

#define MSR_FS_BASE 0xc0000100
#define MSR_GS_BASE 0xc0000101

/* One word that a thread sleeps on */
struct waiter {
    struct waiter *next, **previous;
    struct thread *thread;
    uint64_t serial;
    uint32_t offset;
    uint32_t index; /* of its operation */
};

enum sleep {
    AWAKE,
    DOZING, /* it can be woken, but is still on its core */
    ASLEEP,
    WOKEN, /* but still listed */
};

struct thread {
    /* While it is on no core */
    _Alignas(16) char floating_point[512];
    struct trap_frame frame;
    uint64_t depth;

    uint64_t fs, gs;
    struct object *state;
    struct space *space;
    struct object *attached[TWZ_MAX_ATTACHED];
    unsigned attached_count;
    bool expendable;
    uint64_t fault_entry, fault_stack, fault_stack_size, linux_entry;
    uint64_t signals;
    struct twz_identity identity;
    uint64_t cycles;    /* on a core; while it is on one, less the time at which it came */
    uint64_t kept_from; /* a bit for each core */
    unsigned seat;      /* picks its protected stack */

    uint64_t at_tick, at_write_fault; /* for stood_still */

    /* For checkpoints */
    struct link unsafe;
    uint64_t holds;
    uint64_t diverted; /* where its protected call was to return */
    bool listener, awaits_checkpoint;

    unsigned last_core;
    struct core *core;   /* while it runs */
    struct thread *next; /* in the run queue, or among those with deadlines */
    enum sleep sleep;
    int64_t sleep_result;
    struct thread *next_claimed;
    bool keeps_frame; /* waking gives it no result */
    uint64_t deadline;
    unsigned waiter_count;
    struct waiter waiters[TWZ_SYNC_LIMIT];
};
_Static_assert(sizeof(struct thread) <= TWZ_PAGE_SIZE, "a thread is one frame");

static inline struct thread *current(void)
{
    return this_core()->thread;
}

static inline uint64_t thread_cycles(const struct thread *thread)
{
    return thread->cycles + (thread->core == NULL ? 0 : __builtin_ia32_rdtsc());
}

static inline bool may_run_on(const struct thread *thread, const struct core *core)
{
    return (thread->kept_from >> core->number & 1) == 0;
}

static inline uint64_t signal_bit(unsigned number)
{
    return 1UL << (number - 1);
}

/* A runnable thread that inherits from the running one, if there is one. */
int thread_spawn(struct object *view, struct object *context, const struct twz_start *start,
                 bool expendable, struct thread **result);
/* Seats a thread that has no registers yet. NULL if memory is full. */
struct thread *thread_add(struct object *state, struct object *view, struct object *context,
                          unsigned seat);
void thread_show_end(struct object *state, uint32_t status);
extern uint64_t threads_spawned;
/* Moves the running thread. Returns 0 or a negative error. */
int thread_enter(struct object *view, struct object *context);
_Noreturn void thread_end(uint32_t status);
void thread_signal(struct thread *thread, unsigned number);
uint64_t threads_count(void);
/* NULL if the seat is empty */
struct thread *thread_at(unsigned seat);

#endif
