#include "../threads/scheduler.h"
#include "../threads/sync.h"
#include "calls.h"

int64_t sys_thread_spawn(struct trap_frame *frame)
{
    if (frame->rsi > TWZ_EXPENDABLE)
        return -TWZ_EINVAL;
    if (!user_range_ready(frame->rdx, sizeof(twz_id), true))
        return -TWZ_EFAULT;
    struct twz_start start;
    struct object *view;
    struct thread *thread = NULL;
    int error = read_start(frame->rdi, &start, &view);
    if (error == 0)
        error = thread_spawn(view, current_context(), &start, frame->rsi, &thread);
    if (error == 0)
        copy_to_user(frame->rdx, &thread->state->id, sizeof(twz_id));
    return error;
}

int64_t sys_thread_exit(struct trap_frame *frame)
{
    struct resolution found;
    uint32_t *word = frame->rsi % sizeof *word != 0
                         ? NULL
                         : space_resolve(current()->space, frame->rsi, TWZ_WRITE, &found);
    if (word != NULL) {
        __atomic_store_n(word, 0, __ATOMIC_RELEASE);
        sync_wake(found.object, found.offset, UINT32_MAX);
    }
    thread_end((uint16_t)frame->rdi);
}

int64_t sys_thread_self(struct trap_frame *frame)
{
    if (!copy_to_user(frame->rdi, &current()->state->id, sizeof(twz_id)))
        return -TWZ_EFAULT;
    return this_core()->number;
}

static int find_thread(uint64_t address, unsigned authority, struct thread **thread)
{
    twz_id id;
    if (!copy_from_user(&id, address, sizeof id))
        return -TWZ_EFAULT;
    struct object *state = current()->state;
    int error = twz_id_equal(id, state->id) ? 0 : authorised_object(id, authority, &state);
    if (error != 0)
        return error;
    *thread = state->thread;
    return *thread == NULL ? -TWZ_ESRCH : 0;
}

int64_t sys_thread_signal(struct trap_frame *frame)
{
    struct thread *thread = NULL;
    int error =
        frame->rsi - 1 < TWZ_SIGNALS ? find_thread(frame->rdi, TWZ_WRITE, &thread) : -TWZ_EINVAL;
    if (error == 0)
        thread_signal(thread, frame->rsi);
    return error;
}

int64_t sys_thread_cycles(struct trap_frame *frame)
{
    struct thread *thread = NULL;
    int error = find_thread(frame->rdi, TWZ_READ, &thread);
    if (error != 0)
        return error;
    return thread == current() || is_alone() ? (int64_t)thread_cycles(thread) : NEEDS_KERNEL_ALONE;
}

int64_t sys_thread_bind(struct trap_frame *frame)
{
    const uint64_t all = (1UL << core_count) - 1;
    struct thread *thread = NULL;
    int error = frame->rsi & all ? find_thread(frame->rdi, TWZ_WRITE, &thread) : -TWZ_EINVAL;
    if (error != 0)
        return error;
    thread->kept_from = all & ~frame->rsi;
    object_changed(thread->state);
    frame->rax = 0;
    if (thread == current() && !may_run_on(thread, this_core()))
        yield(frame);
    if (thread->core != NULL && !may_run_on(thread, thread->core))
        poke(thread->core);
    return 0;
}

int64_t sys_thread_yield(struct trap_frame *frame)
{
    frame->rax = 0;
    sync_expire();
    if (threads_waiting())
        yield(frame);
    return 0;
}

int64_t sys_set_bases(struct trap_frame *frame)
{
    if (frame->rdi >= USER_LIMIT || frame->rsi >= USER_LIMIT)
        return -TWZ_EINVAL;
    current()->fs = frame->rdi;
    current()->gs = frame->rsi;
    load_bases(current());
    return 0;
}

int64_t sys_set_fault_entry(struct trap_frame *frame)
{
    if (frame->rdi >= USER_LIMIT || frame->rsi >= USER_LIMIT || frame->rdx >= USER_LIMIT)
        return -TWZ_EINVAL;
    current()->fault_entry = frame->rdi;
    current()->fault_stack = frame->rsi;
    current()->fault_stack_size = frame->rdx;
    return 0;
}

int64_t sys_set_linux_entry(struct trap_frame *frame)
{
    if (frame->rdi >= USER_LIMIT)
        return -TWZ_EINVAL;
    current()->linux_entry = frame->rdi;
    return 0;
}

int64_t sys_resume(struct trap_frame *frame)
{
    struct twz_registers registers;
    if (!from_ring_3(frame))
        return -TWZ_EPERM;
    if (!copy_from_user(&registers, frame->rdi, sizeof registers))
        return -TWZ_EFAULT;
    if (registers.rip >= USER_LIMIT)
        return -TWZ_EINVAL;
    frame_for_user(frame, &registers);
    leave_kernel(frame);
}

int64_t sys_die(struct trap_frame *frame)
{
    struct twz_fault fault;
    if (!copy_from_user(&fault, frame->rdi, sizeof fault))
        return -TWZ_EFAULT;
    /* A runtime may end the run in the name of any of its threads. */
    if (frame->rsi == 1 && current_context() == NULL)
        current()->expendable = false;
    unhandled(&fault);
}
