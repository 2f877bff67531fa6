/* The host, the boot image, and facts about the machine */
#include "../arch/boot_image.h"
#include "../arch/host.h"
#include "../checkpoint/checkpoint.h"
#include "../checkpoint/output.h"
#include "../mm/frames.h"
#include "../objects/pages.h"
#include "../objects/promises.h"
#include "../objects/store.h"
#include "../threads/protected.h"
#include "calls.h"

int64_t sys_exit(struct trap_frame *frame)
{
    if (current_context() != NULL)
        thread_end((uint16_t)frame->rdi);
    view_set_resumable(current()->space->view, false);
    host_exit(frame->rdi);
}

static void to_console(const void *data, uint64_t size)
{
    output_write(TWZ_RING_CONSOLE, data, size);
}

int64_t sys_console_write(struct trap_frame *frame)
{
    uint64_t size =
        output_is_held() && frame->rsi > TWZ_MESSAGE_LIMIT ? TWZ_MESSAGE_LIMIT : frame->rsi;
    output_make_room(frame, TWZ_RING_CONSOLE);
    return user_stream(frame->rdi, size, to_console) ? (int64_t)size : -TWZ_EFAULT;
}

int64_t sys_host_write(struct trap_frame *frame)
{
    if (frame->rdi > TWZ_HOST_NOTES || frame->rdx > TWZ_HOST_WRITE_LIMIT)
        return -TWZ_EINVAL;
    bool records = frame->rdi == TWZ_HOST_RECORDS;
    return user_stream(frame->rsi, frame->rdx, records ? host_record : host_note) ? 0 : -TWZ_EFAULT;
}

int64_t sys_info(struct trap_frame *frame)
{
    /* First, so that the page this may touch is counted */
    if (!user_range_ready(frame->rdi, sizeof(struct twz_info), true))
        return -TWZ_EFAULT;
    struct twz_info info = {
        .cores = core_count,
        .clock_hz = boot_image()->clock_hz,
        .dram_pages = boot_image()->dram_size / TWZ_PAGE_SIZE,
        .dram_pages_free = unpromised(frames_free(), false),
        .objects = objects_count(),
        .threads = threads_count(),
    };
    store_describe(&info);
    return copy_to_user(frame->rdi, &info, sizeof info) ? 0 : -TWZ_EFAULT;
}

int64_t sys_origin(struct trap_frame *frame)
{
    const struct twz_origin origin = {TWZ_EPOCH + boot_time,
                                      store_boot_seed() + mix(boot_image()->seed), stack_gap()};
    return copy_to_user(frame->rdi, &origin, sizeof origin) ? 0 : -TWZ_EFAULT;
}

/* The file that RDI and RSI name, with room at RDX for the answer */
static int find_file(const struct trap_frame *frame, uint64_t room,
                     const struct twz_boot_file **file)
{
    char name[sizeof(*file)->name] = "";
    if (frame->rsi >= sizeof name)
        return -TWZ_ENOENT;
    if (!copy_from_user(name, frame->rdi, frame->rsi) || !user_range_ready(frame->rdx, room, true))
        return -TWZ_EFAULT;
    *file = boot_file(name);
    return *file == NULL ? -TWZ_ENOENT : 0;
}

int64_t sys_load_protected(struct trap_frame *frame)
{
    const struct twz_boot_file *file = NULL;
    uint64_t entries;
    int error = find_file(frame, sizeof entries, &file);
    if (error == 0)
        error = protected_load(file, &entries);
    if (error == 0)
        copy_to_user(frame->rdx, &entries, sizeof entries);
    return error;
}

int64_t sys_boot_file(struct trap_frame *frame)
{
    const struct twz_boot_file *file = NULL;
    int error = find_file(frame, sizeof(struct twz_range), &file);
    if (error != 0)
        return error;
    /* A trusted module's data is protected, and another context may have been denied the rest. */
    if (file->flags & TWZ_FILE_TRUSTED || current_context() != NULL)
        return -TWZ_EPERM;
    if (file->size > TWZ_SLOT_SIZE - TWZ_NULL_PAGE_SIZE)
        return -TWZ_ENOSPC;
    struct object *object;
    error = object_prepare(NULL, TWZ_VOLATILE, NULL, &object);
    if (error != 0)
        return error;
    for (uint64_t done = 0; error == 0 && done < file->size; done += TWZ_PAGE_SIZE)
        if (!page_share(object, TWZ_NULL_PAGE_SIZE + done, TWZ_BOOT_ADDRESS + file->offset + done))
            error = -TWZ_ENOMEM;
    const struct twz_range range = {object->id, TWZ_NULL_PAGE_SIZE, file->size};
    if (error == 0 && !copy_to_user(frame->rdx, &range, sizeof range))
        error = -TWZ_EFAULT;
    if (error == 0)
        object_publish(object, TWZ_READ | TWZ_EXEC | TWZ_VOLATILE);
    object_release(object);
    return error;
}
