#include <twz/abi/map.h>

#include "../objects/context.h"
#include "../objects/loans.h"
#include "../objects/page_locks.h"
#include "../objects/pages.h"
#include "../objects/promises.h"
#include "../objects/tie.h"
#include "calls.h"

#define CREATE_FLAGS                                                                               \
    (TWZ_RIGHTS | TWZ_VIEW_OBJECT | TWZ_VOLATILE | TWZ_PRIVATE | TWZ_CONTEXT | TWZ_CHOSEN_ID |     \
     TWZ_DELETED)

/* An object whose pages the caller may read, or change */
static int contents(twz_id id, unsigned access, struct object **result)
{
    int error = authorised_object(id, TWZ_READ | access, result);
    if (error != 0)
        return error;
    if ((*result)->flags & KERNEL_WRITTEN)
        return -TWZ_EINVAL;
    return context_rights(current_context(), *result) & access ? 0 : -TWZ_EACCES;
}

int64_t sys_object_create(struct trap_frame *frame)
{
    uint64_t flags = frame->rsi;
    bool copy = frame->rdx != 0;
    if (!is_alone() && (copy || flags & TWZ_CHOSEN_ID))
        return NEEDS_KERNEL_ALONE;
    twz_id id;
    twz_id source_id;
    if (!user_range_ready(frame->rdi, sizeof id, true) ||
        !copy_from_user(&id, frame->rdi, sizeof id) ||
        (copy && !copy_from_user(&source_id, frame->rdx, sizeof source_id)))
        return -TWZ_EFAULT;
    if (flags & ~(uint64_t)CREATE_FLAGS || !(flags & TWZ_READ) ||
        (flags & TWZ_CHOSEN_ID && twz_id_is_null(id)) ||
        (flags & TWZ_CONTEXT && (copy || flags & (TWZ_CHOSEN_ID | TWZ_VIEW_OBJECT))))
        return -TWZ_EINVAL;
    struct object *source = NULL;
    int error = copy ? contents(source_id, TWZ_READ, &source) : 0;
    struct object *object = NULL;
    if (error == 0)
        error = object_prepare(&id, flags, current_context(), &object);
    if (error != 0)
        return error;

    if (copy)
        error = pages_copy(object, 0, source, 0, TWZ_SLOT_SIZE);
    if (error == 0 && !copy_to_user(frame->rdi, &object->id, sizeof id))
        error = -TWZ_EFAULT;
    if (error == 0 && flags & TWZ_DELETED)
        error = tie_add(object, current()->state);
    if (error == 0)
        object_publish(object, flags | (flags & TWZ_CONTEXT ? TWZ_PRIVATE : 0));
    object_release(object);
    return error;
}

int64_t sys_object_delete(struct trap_frame *frame)
{
    if (frame->rsi != 0 && frame->rsi != TWZ_HIDDEN)
        return -TWZ_EINVAL;
    struct object *object;
    int error = user_object(frame->rdi, TWZ_WRITE, &object);
    if (error == 0)
        object_delete(object, frame->rsi);
    return error;
}

int64_t sys_object_info(struct trap_frame *frame)
{
    struct object *object;
    int error = user_object(frame->rdi, TWZ_READ, &object);
    if (error != 0)
        return error;
    const struct twz_object_info info = {
        object->id, object->flags | (object->checkpointed ? TWZ_CHECKPOINTED : 0),
        context_rights(current_context(), object),
        pages_count(object, object->is_arena ? 0 : TWZ_NULL_PAGE_SIZE, TWZ_SLOT_SIZE)};
    return copy_to_user(frame->rdi, &info, sizeof info) ? 0 : -TWZ_EFAULT;
}

static int change_tie(const struct trap_frame *frame,
                      int (*change)(struct object *, struct object *))
{
    twz_id holder_id;
    if (!copy_from_user(&holder_id, frame->rsi, sizeof holder_id))
        return -TWZ_EFAULT;
    struct object *object;
    struct object *holder = current()->state; /* a thread may always use its own */
    int error = user_object(frame->rdi, TWZ_READ, &object);
    if (error == 0 && !twz_id_equal(holder_id, holder->id))
        error = authorised_object(holder_id, TWZ_WRITE, &holder);
    return error != 0 ? error : change(object, holder);
}

int64_t sys_object_tie(struct trap_frame *frame)
{
    return change_tie(frame, tie_add);
}

int64_t sys_object_untie(struct trap_frame *frame)
{
    return change_tie(frame, tie_remove);
}

int64_t sys_object_move(struct trap_frame *frame)
{
    struct object *object;
    int error = user_object(frame->rdi, TWZ_WRITE, &object);
    if (error != 0)
        return error;
    if ((frame->rsi != TWZ_PERSISTENT && frame->rsi != TWZ_VOLATILE) || object->flags & TWZ_THREAD)
        return -TWZ_EINVAL;
    return object_move(object, frame->rsi == TWZ_VOLATILE);
}

static bool whole_pages(uint64_t offset, uint64_t size)
{
    return (offset | size) % TWZ_PAGE_SIZE == 0 && offset >= TWZ_NULL_PAGE_SIZE &&
           offset <= TWZ_SLOT_SIZE && size <= TWZ_SLOT_SIZE - offset;
}

static int writable_range(uint64_t address, struct twz_range *range, struct object **object)
{
    if (!copy_from_user(range, address, sizeof *range))
        return -TWZ_EFAULT;
    return whole_pages(range->offset, range->size) ? contents(range->id, TWZ_WRITE, object)
                                                   : -TWZ_EINVAL;
}

int64_t sys_object_copy(struct trap_frame *frame)
{
    twz_id source_id;
    if (frame->rsi != 0 && !copy_from_user(&source_id, frame->rsi, sizeof source_id))
        return -TWZ_EFAULT;
    struct twz_range range;
    struct object *object = NULL;
    struct object *source = NULL;
    int error = writable_range(frame->rdi, &range, &object);
    if (error == 0 && frame->rsi != 0)
        error = contents(source_id, TWZ_READ, &source);
    if (error != 0)
        return error;
    uint64_t from = frame->rdx;
    if (source != NULL &&
        (!whole_pages(from, range.size) || (source == object && from < range.offset + range.size &&
                                            range.offset < from + range.size)))
        return -TWZ_EINVAL;
    if (!pages_own(object, source))
        return NEEDS_KERNEL_ALONE;
    pages_discard(object, range.offset, range.size);
    return source == NULL ? 0 : pages_copy(object, range.offset, source, from, range.size);
}

int64_t sys_object_survey(struct trap_frame *frame)
{
    struct twz_range range;
    struct object *object;
    if (!copy_from_user(&range, frame->rdi, sizeof range))
        return -TWZ_EFAULT;
    if (frame->rsi > TWZ_SURVEY_FIRST_HOLE || !whole_pages(range.offset, range.size))
        return -TWZ_EINVAL;
    int error = contents(range.id, TWZ_READ, &object);
    if (error != 0)
        return error;
    uint64_t at = range.offset, end = at + range.size;
    if (frame->rsi == TWZ_SURVEY_COUNT)
        return (int64_t)pages_count(object, at, end);
    if (frame->rsi == TWZ_SURVEY_FIRST_PAGE)
        return (int64_t)pages_next(object, at, end);
    while (at < end && page_peek(object, at) != NULL)
        at += TWZ_PAGE_SIZE;
    return (int64_t)at;
}

int64_t sys_object_promise(struct trap_frame *frame)
{
    struct twz_range range;
    struct object *object;
    int error = writable_range(frame->rdi, &range, &object);
    if (error != 0)
        return error;
    return object->is_arena || object->lent ? -TWZ_EINVAL
                                            : promise_make(object, range.offset + range.size);
}

int64_t sys_object_stored(struct trap_frame *frame)
{
    twz_id id;
    if (!copy_from_user(&id, frame->rdi, sizeof id))
        return -TWZ_EFAULT;
    struct object *object = object_find(id); /* it may be a window, which other calls refuse */
    if (object == NULL || !(context_rights(current_context(), object) & TWZ_WRITE))
        return object == NULL ? -TWZ_ENOENT : -TWZ_EACCES;
    const uint64_t when = object->stored_at;
    object->stored_at = 0;
    if (when != 0) /* so that the next one faults too */
        loans_recall(object, TWZ_NULL_PAGE_SIZE, TWZ_META_OFFSET);
    return (int64_t)when;
}

int64_t sys_object_protect(struct trap_frame *frame)
{
    if (frame->rsi > TWZ_RIGHTS || (frame->rsi != 0 && !(frame->rsi & TWZ_READ)))
        return -TWZ_EINVAL;
    struct twz_range range;
    struct object *object;
    int error = writable_range(frame->rdi, &range, &object);
    if (error != 0)
        return error;
    return pages_own(object, NULL) ? pages_protect(object, range.offset, range.size, frame->rsi)
                                   : NEEDS_KERNEL_ALONE;
}
