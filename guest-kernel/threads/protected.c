/* Protected modules and stacks. They lie in kernel-owned slots, in objects that have no ID, so no
 * view can name them. */
#include "protected.h"

#include <twz/abi/syscall.h>
#include <twz/intrinsics.h>

#include "../arch/host.h"
#include "../checkpoint/hooks.h"
#include "../mm/frames.h"
#include "../mm/paging.h"
#include "../objects/elf.h"
#include "../objects/pages.h"
#include "files.h"

static struct module {
    const struct twz_boot_file *file;
    uint64_t entries;
} modules[MAX_MODULES];
static unsigned module_count;

uint64_t protected_stack_top(unsigned seat)
{
    return TWZ_PROTECTED_BASE + (seat + 1UL) * TWZ_SEAT_SIZE;
}

/* A stack stays mapped for the seat's next thread, so no core needs a shootdown. */
static bool map_stack(unsigned seat)
{
    uint64_t top = protected_stack_top(seat);
    for (uint64_t page = top - TWZ_PROTECTED_STACK_SIZE; page < top; page += TWZ_PAGE_SIZE) {
        uint64_t *leaf = kernel_entry(LEVEL_PAGE, page, true);
        if (leaf != NULL && *leaf & PTE_PRESENT)
            continue;
        uint64_t frame = leaf == NULL ? 0 : frame_allocate();
        if (frame == 0)
            return false;
        *leaf = frame | pte_rights(TWZ_RW);
    }
    return true;
}

bool protected_stack_ready(unsigned seat)
{
    return module_count == 0 || map_stack(seat);
}

int protected_load(const struct twz_boot_file *file, uint64_t *entries)
{
    if (!(file->flags & TWZ_FILE_TRUSTED))
        return -TWZ_EPERM;
    for (unsigned i = 0; i < module_count; i++) {
        if (modules[i].file == file) {
            *entries = modules[i].entries;
            return 0;
        }
    }
    if (module_count == MAX_MODULES)
        return -TWZ_ENOSPC;
    for (unsigned seat = 0; seat < TWZ_MAX_THREADS; seat++)
        if (thread_at(seat) != NULL && !map_stack(seat))
            return -TWZ_ENOMEM;

    uint64_t base = TWZ_PROTECTED_BASE + (module_count + 1) * TWZ_SLOT_SIZE;
    struct object pages = {.flags = TWZ_VOLATILE};
    struct loaded loaded;
    int error = elf_load(file, &pages, base, &loaded);
    if (error == 0 && file->flags & TWZ_FILE_SYSTEM &&
        !files_prepare(file, &pages, base + loaded.ep_offset))
        error = -TWZ_ENOMEM;
    if (error != 0) {
        pages_free(&pages);
        return error;
    }
    /* The leaves deny ring 3. */
    *kernel_entry(LEVEL_SLOT, base, false) = pages.directory | pte_rights(TWZ_RIGHTS) | PTE_USER;
    *entries = base + loaded.ep_offset;
    modules[module_count++] = (struct module){file, *entries};
    host_module_loaded(file->name, base);
    return 0;
}

const char *protected_module_name(unsigned number)
{
    return number < module_count ? modules[number].file->name : NULL;
}

uint64_t *protected_return(const struct thread *thread)
{
    return (uint64_t *)(protected_stack_top(thread->seat) - TWZ_CALL_FRAME_SIZE);
}

void protected_abandon(struct thread *thread, struct twz_registers *caller)
{
    const uint64_t *frame = protected_return(thread);
    *caller = (struct twz_registers){.rip = frame[0], .rsp = frame[1]};
    undivert(thread, &caller->rip);
    twz_wrmsr(TWZ_MSR_DEPTH, 0);
}
