#include "../objects/context.h"
#include "calls.h"

static int find_context(uint64_t address, unsigned authority, struct object **context)
{
    int error = user_object(address, authority, context);
    return error == 0 && !((*context)->flags & TWZ_CONTEXT) ? -TWZ_EINVAL : error;
}

int64_t sys_context_grant(struct trap_frame *frame)
{
    twz_id id;
    if (!copy_from_user(&id, frame->rsi, sizeof id))
        return -TWZ_EFAULT;
    if (frame->rdx > TWZ_RIGHTS)
        return -TWZ_EINVAL;
    struct object *context;
    int error = find_context(frame->rdi, TWZ_WRITE, &context);
    if (error != 0)
        return error;
    struct object *object;
    error = authorised_object(id, frame->rdx, &object); /* nobody gives what they lack */
    if (error == 0)
        error = context_grant(context, object, frame->rdx);
    else if (error == -TWZ_ENOENT && object_find_hidden(id, NULL) != NULL)
        error = 0;
    /* Hiding a mapped object must not put it beyond revocation. */
    for (object = NULL; error == 0 && (object = object_find_hidden(id, object)) != NULL;)
        error = context_grant(context, object, frame->rdx & context_authority(context, object));
    object_hold(context); /* a link may be all that holds it */
    context_invalidate(context);
    object_release(context);
    return error;
}

/* Its place in the thread's list, or a negative error. The ID 0 is the root context. */
static int find_attached(uint64_t address)
{
    twz_id id;
    if (!copy_from_user(&id, address, sizeof id))
        return -TWZ_EFAULT;
    for (unsigned i = 0; i < current()->attached_count; i++)
        if (twz_id_equal(context_id(current()->attached[i]), id))
            return (int)i;
    return -TWZ_ENOENT;
}

int64_t sys_context_attach(struct trap_frame *frame)
{
    struct thread *thread = current();
    struct object *context;
    int error = find_context(frame->rdi, TWZ_EXEC, &context);
    if (error != 0)
        return error;
    for (unsigned i = 0; i < thread->attached_count; i++)
        if (thread->attached[i] == context)
            return 0;
    if (thread->attached_count == TWZ_MAX_ATTACHED)
        return -TWZ_ENOSPC;
    object_hold(context);
    thread->attached[thread->attached_count++] = context;
    return 0;
}

int64_t sys_context_detach(struct trap_frame *frame)
{
    struct thread *thread = current();
    int place = find_attached(frame->rdi);
    if (place < 0)
        return place;
    struct object *context = thread->attached[place];
    if (context == current_context())
        return -TWZ_EBUSY;
    thread->attached[place] = thread->attached[--thread->attached_count];
    if (context != NULL)
        object_release(context);
    return 0;
}

int64_t sys_context_switch(struct trap_frame *frame)
{
    if (!from_ring_3(frame))
        return -TWZ_EPERM;
    int place = find_attached(frame->rdi);
    return place < 0 ? place : thread_enter(current()->space->view, current()->attached[place]);
}
