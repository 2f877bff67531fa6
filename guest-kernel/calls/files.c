/* Credentials, and loading the file system and its windows */
#include "../threads/files.h"

#include <twz/abi/files.h>

#include "../arch/boot_image.h"
#include "../mm/paging.h"
#include "../objects/pages.h"
#include "../objects/store.h"
#include "../threads/protected.h"
#include "calls.h"

#define WINDOW_PAGES ((TWZ_SLOT_SIZE - TWZ_NULL_PAGE_SIZE) / TWZ_PAGE_SIZE)

int64_t sys_set_credentials(struct trap_frame *frame)
{
    struct thread *thread = current();
    if (frame->rdi >= UINT32_MAX || frame->rsi >= UINT32_MAX)
        return -TWZ_EINVAL;
    if ((thread->user != 0 || current_context() != NULL) &&
        (frame->rdi != thread->user || frame->rsi != thread->group))
        return -TWZ_EPERM;
    thread->user = frame->rdi;
    thread->group = frame->rsi;
    files_note_caller(thread);
    return 0;
}

int64_t sys_load_files(struct trap_frame *frame)
{
    const struct twz_boot *boot = boot_image();
    const struct twz_boot_file *file = boot->files;
    while (file < boot->files + boot->file_count && !(file->flags & TWZ_FILE_SYSTEM))
        file++;
    if (file == boot->files + boot->file_count)
        return -TWZ_ENODEV;
    struct twz_way_in way = {.flags = file->flags, .seat = current()->seat};
    int error = protected_load(file, &way.entries);
    return error != 0 || copy_to_user(frame->rdi, &way, sizeof way) ? error : -TWZ_EFAULT;
}

static int open_window(struct trap_frame *frame)
{
    uint32_t flags = (frame->r8 & TWZ_RIGHTS) | TWZ_VOLATILE | TWZ_PRIVATE;
    struct object *window;
    int error = object_prepare(NULL, flags, current_context(), &window);
    if (error != 0)
        return error;
    window->lent = true;
    window->checkpointed = false;
    object_publish(window, flags);
    frame->rdi = window->id.low;
    frame->rsi = window->id.high;
    object_release(window);
    return 0;
}

static int show(struct object *window, uint64_t first, uint64_t count, uint64_t offset)
{
    uint64_t start, size = store_files_area(&start);
    if (first > WINDOW_PAGES || count > WINDOW_PAGES - first || offset % TWZ_PAGE_SIZE != 0 ||
        (offset != 0 && (offset > size || count > (size - offset) / TWZ_PAGE_SIZE)))
        return -TWZ_EINVAL;
    bool stale = false;
    for (uint64_t n = 0; n < count; n++) {
        uint64_t *leaf =
            page_entry(window, TWZ_NULL_PAGE_SIZE + (first + n) * TWZ_PAGE_SIZE, offset != 0);
        if (offset != 0 && leaf == NULL)
            return -TWZ_ENOMEM;
        if (offset != 0) {
            *leaf = (start + offset + n * TWZ_PAGE_SIZE) | pte_rights(TWZ_RIGHTS) | PTE_USER;
        } else if (leaf != NULL) {
            stale |= *leaf != 0;
            *leaf = 0;
        }
    }
    if (stale && window->links != 0)
        shootdown(window->sole_linker);
    return 0;
}

int64_t sys_window(struct trap_frame *frame)
{
    if (!files_has_code_at(frame->rip))
        return -TWZ_EPERM;
    if (frame->rdx == TWZ_WINDOW_OPEN)
        return open_window(frame);
    struct object *window = object_find((twz_id){frame->rdi, frame->rsi});
    if (window == NULL || !window->lent)
        return -TWZ_ENOENT;
    if (frame->rdx == TWZ_WINDOW_SHOW)
        return show(window, frame->r8, frame->r9, frame->r10);
    int error = show(window, 0, frame->r9, 0);
    if (error == 0)
        object_delete(window, TWZ_HIDDEN);
    return error;
}
