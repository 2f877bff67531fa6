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
    uint32_t *word = frame->rsi % sizeof *word == 0 ? user_byte(frame->rsi, true) : NULL;
    if (word != NULL) {
        __atomic_store_n(word, 0, __ATOMIC_RELEASE);
        sync_wake(space_object(current()->space, frame->rsi), frame->rsi % TWZ_SLOT_SIZE,
                  UINT32_MAX);
    }
    thread_end((uint16_t)frame->rdi);
}

int64_t sys_thread_self(struct trap_frame *frame)
{
    if (!copy_to_user(frame->rdi, &current()->state->id, sizeof(twz_id)))
        return -TWZ_EFAULT;
    return this_core()->number;
}

int64_t sys_thread_signal(struct trap_frame *frame)
{
    twz_id id;
    if (!copy_from_user(&id, frame->rdi, sizeof id))
        return -TWZ_EFAULT;
    if (frame->rsi - 1 >= TWZ_SIGNALS)
        return -TWZ_EINVAL;
    struct object *state = current()->state;
    int error = twz_id_equal(id, state->id) ? 0 : authorised_object(id, TWZ_WRITE, &state);
    if (error != 0)
        return error;
    if (state->thread == NULL)
        return -TWZ_ESRCH;
    thread_signal(state->thread, frame->rsi);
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
