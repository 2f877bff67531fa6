/* A thread that becomes runnable goes straight to an idle core if there is one, so that the queue
 * and its lock are needed only when there are more threads than cores. */
#include "scheduler.h"

#include <twz/intrinsics.h>

#include "../arch/host.h"
#include "../checkpoint/hooks.h"
#include "../mm/paging.h"
#include "protected.h"
#include "sync.h"

#define IDLE ((struct thread *)1)

static _Alignas(64) struct thread *first;
static struct thread **last = &first;
static bool listeners_only;
static struct thread *kept_out;

/* IDLE, the thread that an idle core was given, or NULL */
static struct {
    _Alignas(64) struct thread *thread;
} offers[TWZ_MAX_CORES];

bool threads_waiting(void)
{
    return __atomic_load_n(&first, __ATOMIC_RELAXED) != NULL;
}

static void enqueue(struct thread *thread)
{
    HOLD(lock(LOCK_RUN_QUEUE));
    thread->next = NULL;
    *last = thread;
    last = &thread->next;
}

static struct thread *offer_to(unsigned core)
{
    return __atomic_load_n(&offers[core].thread, __ATOMIC_RELAXED);
}

/* Its last core first, whose caches know it */
static bool give_to_idle_core(struct thread *thread)
{
    for (unsigned tried = 0, core = thread->last_core; tried < core_count; tried++, core++) {
        core = core == core_count ? 0 : core;
        if (&cores[core] != this_core() && offer_to(core) == IDLE &&
            may_run_on(thread, &cores[core]) &&
            __sync_bool_compare_and_swap(&offers[core].thread, IDLE, thread)) {
            poke(&cores[core]);
            return true;
        }
    }
    return false;
}

static bool another_core_is_idle(void)
{
    for (unsigned core = 0; core < core_count; core++)
        if (&cores[core] != this_core() && offer_to(core) == IDLE)
            return true;
    return false;
}

static void unqueue(struct thread **place, struct thread *next)
{
    *place = next;
    if (next == NULL)
        last = place;
}

/* A core looks at the queue after it says that it is idle, and this looks in the other order. */
static void share_out_queue(void)
{
    if (core_count == 1 || !threads_waiting())
        return;
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    if (!another_core_is_idle())
        return;
    HOLD(lock(LOCK_RUN_QUEUE));
    for (struct thread **place = &first; *place != NULL && another_core_is_idle();) {
        struct thread *next = (*place)->next; /* once given, it is the other core's */
        if (give_to_idle_core(*place))
            unqueue(place, next);
        else
            place = &(*place)->next;
    }
}

void make_runnable(struct thread *thread)
{
    if (listeners_only && !thread->listener) {
        HOLD(lock(LOCK_RUN_QUEUE));
        thread->next = kept_out;
        kept_out = thread;
    } else if (current() == NULL && !threads_waiting() && may_run_on(thread, this_core())) {
        enqueue(thread); /* this core is about to schedule, and takes it */
    } else if (!give_to_idle_core(thread)) {
        enqueue(thread);
        share_out_queue();
    }
}

void scheduler_admit_listeners(void)
{
    listeners_only = true;
}

void scheduler_admit_all(void)
{
    listeners_only = false;
    while (kept_out != NULL) {
        struct thread *thread = kept_out;
        kept_out = thread->next;
        make_runnable(thread);
    }
}

void load_space(const struct space *space)
{
    if (this_core()->space != space) {
        this_core()->space = space;
        root_load(space == NULL ? 0 : space->root);
    }
}

void load_bases(const struct thread *thread)
{
    twz_wrmsr(MSR_FS_BASE, thread->fs);
    twz_wrmsr(MSR_GS_BASE, thread->gs);
}

void capture(const struct trap_frame *frame)
{
    struct thread *thread = current();
    thread->frame = *frame;
    thread->depth = twz_rdmsr(TWZ_MSR_DEPTH);
    __asm__ volatile("fxsave64 %0" : "=m"(thread->floating_point));
}

void suspend(const struct trap_frame *frame)
{
    struct thread *thread = current();
    capture(frame);
    if (checkpointing) {
        note_safety(thread);
        object_changed(thread->state);
    }
    thread->cycles = thread_cycles(thread);
    thread->core = NULL;
    this_core()->thread = NULL;
}

static bool another_core_is_busy(void)
{
    for (unsigned core = 0; core < core_count; core++)
        if (&cores[core] != this_core() && offer_to(core) != IDLE)
            return true;
    return false;
}

static bool nothing_will_run(void)
{
    return !another_core_is_busy() && !threads_waiting() && offer_to(this_core()->number) == IDLE;
}

static struct thread **first_for_this_core(void)
{
    struct thread **place = &first;
    while (*place != NULL && !may_run_on(*place, this_core()))
        place = &(*place)->next;
    return place;
}

static struct thread *dequeue(void)
{
    if (!threads_waiting())
        return NULL;
    HOLD(lock(LOCK_RUN_QUEUE));
    struct thread **place = first_for_this_core(), *thread = *place;
    if (thread != NULL)
        unqueue(place, thread->next);
    return thread;
}

static bool has_work_queued(void)
{
    if (!threads_waiting())
        return false;
    HOLD(lock(LOCK_RUN_QUEUE));
    return *first_for_this_core() != NULL;
}

/* The last core to fall idle looks again with the kernel alone, when none is between two threads.
 */
static void check_for_standstill(void)
{
    if (!nothing_will_run() || (wake_up_is_coming() && !listeners_only))
        return;
    kernel_lock();
    if (!nothing_will_run())
        return;
    if (listeners_only) {
        scheduler_admit_all();
        schedule();
    }
    for (unsigned seat = 0; !wake_up_is_coming() && seat < TWZ_MAX_THREADS; seat++)
        if (thread_at(seat) != NULL)
            host_deadlock(thread_at(seat)->frame.rip);
}

/* An interrupt that finds work never comes back here, so no wake-up can slip in before the hlt. */
static _Noreturn void idle(void)
{
    __atomic_store_n(&offers[this_core()->number].thread, IDLE, __ATOMIC_SEQ_CST);
    if (has_work_queued())
        schedule();
    load_space(NULL);
    twz_wrmsr(TWZ_MSR_DEPTH, 0);
    check_for_standstill();
    kernel_unlock();
    __asm__ volatile("1: sti; hlt; jmp 1b");
    __builtin_unreachable();
}

static struct thread *take_offer(void)
{
    if (offer_to(this_core()->number) == NULL)
        return NULL;
    struct thread *thread =
        __atomic_exchange_n(&offers[this_core()->number].thread, NULL, __ATOMIC_ACQ_REL);
    if (thread == IDLE || may_run_on(thread, this_core()))
        return thread == IDLE ? NULL : thread;
    enqueue(thread); /* it was bound elsewhere on its way */
    return NULL;
}

static _Noreturn void run_next(void)
{
    struct thread *thread = take_offer();
    if (thread == NULL)
        thread = dequeue();
    share_out_queue();
    if (thread == NULL)
        idle();
    thread->last_core = this_core()->number;
    thread->cycles -= __builtin_ia32_rdtsc();
    thread->core = this_core();
    this_core()->thread = thread;
    load_space(thread->space);
    load_bases(thread);
    this_core()->protected_stack = protected_stack_top(thread->seat);
    twz_wrmsr(TWZ_MSR_PSTACK, this_core()->protected_stack);
    twz_wrmsr(TWZ_MSR_DEPTH, thread->depth);
    __asm__ volatile("fxrstor64 %0" : : "m"(thread->floating_point));
    struct trap_frame frame = thread->frame;
    leave_kernel(&frame);
}

/* Nothing on the stack is needed any more, and a thread can end as soon as it is picked. */
void schedule(void)
{
    __asm__ volatile("mov %0, %%rsp; call *%1" : : "r"(this_core() + 1), "r"(run_next) : "memory");
    __builtin_unreachable();
}

void yield(const struct trap_frame *frame)
{
    struct thread *thread = current();
    suspend(frame);
    enqueue(thread);
    schedule();
}
