/* Credentials, and loading the file system and its windows */
#include "../threads/files.h"

#include <twz/abi/files.h>

#include "../arch/boot_image.h"
#include "../arch/string.h"
#include "../mm/paging.h"
#include "../objects/loans.h"
#include "../objects/pages.h"
#include "../objects/store.h"
#include "../threads/protected.h"
#include "calls.h"

#define WINDOW_PAGES ((TWZ_SLOT_SIZE - TWZ_NULL_PAGE_SIZE) / TWZ_PAGE_SIZE)

static bool is_among(uint32_t id, const uint32_t ids[TWZ_ROLES])
{
    return id == ids[TWZ_REAL] || id == ids[TWZ_EFFECTIVE] || id == ids[TWZ_SAVED] ||
           id == ids[TWZ_FOR_FILES];
}

static int become(const struct twz_identity *wanted)
{
    struct thread *thread = current();
    const struct twz_identity *own = &thread->identity;
    const struct twz_groups *groups = &wanted->supplementary;
    if (groups->count > TWZ_MAX_GROUPS || is_among(UINT32_MAX, wanted->users) ||
        is_among(UINT32_MAX, wanted->groups))
        return -TWZ_EINVAL;
    bool rearranges =
        memcmp(groups, &own->supplementary, (1 + groups->count) * sizeof(uint32_t)) == 0;
    for (unsigned role = 0; role < TWZ_ROLES; role++)
        rearranges &= is_among(wanted->users[role], own->users) &&
                      is_among(wanted->groups[role], own->groups);
    if (!rearranges && (!is_among(0, own->users) || current_context() != NULL))
        return -TWZ_EPERM;
    thread->identity = *wanted;
    files_note_caller(thread);
    return 0;
}

int64_t sys_set_credentials(struct trap_frame *frame)
{
    struct twz_identity wanted = current()->identity;
    for (unsigned role = 0; role < TWZ_ROLES; role++) {
        wanted.users[role] = frame->rdi < UINT32_MAX ? frame->rdi : UINT32_MAX;
        wanted.groups[role] = frame->rsi < UINT32_MAX ? frame->rsi : UINT32_MAX;
    }
    return become(&wanted);
}

int64_t sys_set_identity(struct trap_frame *frame)
{
    struct twz_identity wanted;
    return copy_from_user(&wanted, frame->rdi, sizeof wanted) ? become(&wanted) : -TWZ_EFAULT;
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
    /* The kernel too reads such a page: to copy it, or for a word that a thread waits on. */
    if (offset != 0 && !map_direct(start + offset, start + offset + count * TWZ_PAGE_SIZE))
        return -TWZ_ENOMEM;
    bool stale = false;
    if (offset == 0)
        loans_recall(window, (first + 1) * TWZ_PAGE_SIZE, (first + count + 1) * TWZ_PAGE_SIZE);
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
    if (stale)
        shoot_down(window);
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
