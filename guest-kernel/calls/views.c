#include "../objects/context.h"
#include "../objects/map.h"
#include "../objects/tie.h"
#include "../threads/scheduler.h"
#include "calls.h"

static int find_view(twz_id id, unsigned authority, struct object **view)
{
    int error = authorised_object(id, authority, view);
    return error == 0 && !((*view)->flags & TWZ_VIEW_OBJECT) ? -TWZ_EINVAL : error;
}

int read_start(uint64_t address, struct twz_start *start, struct object **view)
{
    if (!copy_from_user(start, address, sizeof *start))
        return -TWZ_EFAULT;
    if (start->registers.rip >= USER_LIMIT || start->fs >= USER_LIMIT || start->gs >= USER_LIMIT)
        return -TWZ_EINVAL;
    *view = current()->space->view;
    return twz_id_is_null(start->view) ? 0 : find_view(start->view, TWZ_READ | TWZ_EXEC, view);
}

int64_t sys_invalidate_view(struct trap_frame *frame)
{
    if (frame->rdi > TWZ_USER_SLOTS || frame->rsi > TWZ_USER_SLOTS - frame->rdi)
        return -TWZ_EINVAL;
    struct object *view = current()->space->view;
    int error = frame->rdx == 0 ? 0 : user_object(frame->rdx, TWZ_READ, &view);
    if (error == 0)
        view_invalidate(view, frame->rdi, frame->rsi);
    return error;
}

static bool are_user_pages(uint64_t start, uint64_t size)
{
    return (start | size) % TWZ_PAGE_SIZE == 0 && start <= USER_LIMIT && size <= USER_LIMIT - start;
}

static int copy_map(struct object *map, uint64_t answer)
{
    struct object *copy;
    int error = map_copy(map, current_context(), &copy);
    if (error != 0)
        return error;
    error = copy_to_user(answer, &copy->id, sizeof copy->id) ? tie_add(copy, current()->state)
                                                             : -TWZ_EFAULT;
    if (error == 0)
        object_publish(copy, TWZ_RW | TWZ_VOLATILE | TWZ_DELETED);
    object_release(copy);
    return error;
}

int64_t sys_map(struct trap_frame *frame)
{
    struct twz_map_request request;
    if (!copy_from_user(&request, frame->rdi, sizeof request))
        return -TWZ_EFAULT;
    if (request.action > TWZ_MAP_COPY || !are_user_pages(request.start, request.size) ||
        (request.action == TWZ_MAP_PROTECT && request.argument > TWZ_RIGHTS) ||
        (request.action == TWZ_MAP_MOVE && !are_user_pages(request.argument, request.size)))
        return -TWZ_EINVAL;
    if (!is_alone() && (request.action == TWZ_MAP_MOVE || request.action == TWZ_MAP_COPY))
        return NEEDS_KERNEL_ALONE;
    struct object *map = map_of(current()->space);
    if (map == NULL)
        return -TWZ_ENOENT;
    return request.action == TWZ_MAP_COPY ? copy_map(map, request.argument)
                                          : map_change(map, current_context(), &request);
}

int64_t sys_fot_shootdown(struct trap_frame *frame)
{
    (void)frame;
    fot_shootdown();
    return 0;
}

int64_t sys_become(struct trap_frame *frame)
{
    if (!from_ring_3(frame))
        return -TWZ_EPERM;
    struct twz_start start;
    struct object *view;
    int error = read_start(frame->rdi, &start, &view);
    if (error == 0)
        error = thread_enter(view, current_context());
    if (error != 0)
        return error;
    struct thread *thread = current();
    thread->fault_stack_size = 0;
    thread->fs = start.fs;
    thread->gs = start.gs;
    load_bases(thread);
    frame_for_user(frame, &start.registers);
    leave_kernel(frame);
}

int64_t sys_view_resumable(struct trap_frame *frame)
{
    twz_id id;
    if (!copy_from_user(&id, frame->rdi, sizeof id))
        return -TWZ_EFAULT;
    struct object *view;
    int error = find_view(id, TWZ_RIGHTS, &view);
    if (error != 0)
        return error;
    if (frame->rsi > 1 || view->record == NULL)
        return -TWZ_EINVAL;
    /* It will run in its owner's context. */
    if (current_context() != NULL && !twz_id_equal(view->owner, current_context()->id))
        return -TWZ_EACCES;
    if (frame->rsi == 1 && !(view->flags & TWZ_RESUMABLE) && resumable_views >= TWZ_MAX_RESUMABLE)
        return -TWZ_ENOSPC;
    view_set_resumable(view, frame->rsi);
    return 0;
}
