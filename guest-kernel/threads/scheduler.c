#include "scheduler.h"

#include <twz/intrinsics.h>

#include "../arch/host.h"
#include "../checkpoint/hooks.h"
#include "../mm/paging.h"
#include "protected.h"
#include "sync.h"

static struct thread *first;
static struct thread **last = &first;
static bool listeners_only;
static struct thread *kept_out;

bool threads_waiting(void)
{
    return __atomic_load_n(&first, __ATOMIC_RELAXED) != NULL;
}

static void enqueue(struct thread *thread)
{
    thread->next = NULL;
    *last = thread;
    last = &thread->next;
}

static void poke_an_idle_core(const struct thread *thread)
{
    for (struct core *core = cores; core < cores + core_count; core++) {
        if (core->thread == NULL && !core->poked && core != this_core() &&
            may_run_on(thread, core)) {
            poke(core);
            return;
        }
    }
}

void make_runnable(struct thread *thread)
{
    if (listeners_only && !thread->listener) {
        thread->next = kept_out;
        kept_out = thread;
        return;
    }
    enqueue(thread);
    /* A core without a thread is about to schedule, and takes the first itself. */
    if (current() != NULL || first != thread || !may_run_on(thread, this_core()))
        poke_an_idle_core(thread);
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

static bool any_core_is_busy(void)
{
    for (const struct core *core = cores; core < cores + core_count; core++)
        if (core->thread != NULL)
            return true;
    return false;
}

static void check_for_deadlock(void)
{
    if (first != NULL || any_core_is_busy() || wake_up_is_coming())
        return;
    for (unsigned seat = 0; seat < TWZ_MAX_THREADS; seat++)
        if (thread_at(seat) != NULL)
            host_deadlock(thread_at(seat)->frame.rip);
}

/* An interrupt that finds work never comes back here, so no wake-up can slip in before the hlt. */
static _Noreturn void idle(void)
{
    check_for_deadlock();
    load_space(NULL);
    twz_wrmsr(TWZ_MSR_DEPTH, 0);
    kernel_unlock();
    __asm__ volatile("1: sti; hlt; jmp 1b");
    __builtin_unreachable();
}

/* The first that may run here. One that is passed over may have been counting on this core. */
static struct thread *dequeue(void)
{
    struct thread **place = &first;
    for (; *place != NULL && !may_run_on(*place, this_core()); place = &(*place)->next)
        poke_an_idle_core(*place);
    struct thread *thread = *place;
    if (thread != NULL) {
        *place = thread->next;
        if (thread->next == NULL)
            last = place;
        else if (thread->next->kept_from != 0)
            poke_an_idle_core(thread->next);
    }
    return thread;
}

static _Noreturn void run_next(void)
{
    if (listeners_only && first == NULL && !any_core_is_busy())
        scheduler_admit_all();
    struct thread *thread = dequeue();
    if (thread == NULL)
        idle();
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
