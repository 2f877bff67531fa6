/* The file system's memory, and what it is told about its callers: see <twz/abi/files.h>. */
#include "files.h"

#include <twz/abi/files.h>

#include "../arch/boot_image.h"
#include "../checkpoint/hooks.h"
#include "../mm/frames.h"
#include "../mm/paging.h"
#include "../objects/pages.h"
#include "../objects/store.h"

static struct twz_files *const shown = (struct twz_files *)TWZ_FILES_MEMORY;
static uint64_t code_slot;
static uint64_t leaf_bits;
uint64_t files_syscall_entry; /* entry.S */

static bool map_page(uint64_t address)
{
    uint64_t *leaf = kernel_entry(LEVEL_PAGE, address, true);
    if (leaf != NULL && *leaf == 0) {
        uint64_t frame = frame_allocate();
        *leaf = frame == 0 ? 0 : frame | leaf_bits;
    }
    return leaf != NULL && *leaf != 0;
}

static bool map_nvm(uint64_t start, uint64_t size)
{
    uint64_t *entry = NULL;
    for (uint64_t done = 0; done < size; done += LARGE_PAGE) {
        if (done % TWZ_SLOT_SIZE == 0)
            entry = kernel_entry(LEVEL_LARGE, TWZ_FILES_NVM + done, true);
        if (entry == NULL)
            return false;
        *entry++ = (start + done) | leaf_bits | PTE_LARGE;
    }
    return true;
}

static void open_to_ring_3(struct object *pages)
{
    uint64_t *leaf;
    for (uint64_t page = TWZ_NULL_PAGE_SIZE; (leaf = page_entry(pages, page, false)) != NULL;
         page += TWZ_PAGE_SIZE)
        if (*leaf & PTE_PRESENT)
            *leaf = (*leaf & ~(uint64_t)TWZ_PTE_EP) | PTE_USER;
}

bool files_prepare(const struct twz_boot_file *file, struct object *pages, uint64_t entries)
{
    const struct twz_boot *boot = boot_image();
    bool unprotected = file->flags & TWZ_FILES_UNPROTECTED;
    leaf_bits = pte_rights(TWZ_RW) | PTE_GLOBAL | (unprotected ? PTE_USER : 0);
    uint64_t start, size = store_files_area(&start);
    if ((start | size) % LARGE_PAGE != 0 || size > TWZ_FILES_NVM_LIMIT)
        size = 0;
    for (uint64_t done = 0; done < sizeof *shown; done += TWZ_PAGE_SIZE)
        if (!map_page(TWZ_FILES_MEMORY + done))
            return false;
    if (!map_nvm(start, size))
        return false;

    shown->nvm_size = size;
    shown->cores = core_count;
    shown->clock_hz = boot->clock_hz;
    shown->boot_time = TWZ_EPOCH + boot_time;
    shown->secret[0] = mix(store_identity() ^ mix(store_boot_count()));
    shown->secret[1] = mix(boot->seed ^ __builtin_ia32_rdtsc());
    code_slot = entries / TWZ_SLOT_SIZE;
    for (unsigned seat = 0; seat < TWZ_MAX_THREADS; seat++)
        if (thread_at(seat) != NULL)
            files_note_caller(thread_at(seat));
    if (unprotected)
        open_to_ring_3(pages);
    if (file->flags & TWZ_FILES_BY_SYSCALL)
        files_syscall_entry = entries + TWZ_FILES_PLAIN_ENTRY * TWZ_ENTRY_SPACING;
    return true;
}

bool files_has_code_at(uint64_t address)
{
    return code_slot != 0 && address / TWZ_SLOT_SIZE == code_slot;
}

/* A page that is absent reads as none. So if DRAM is full, the caller has fewer rights. */
static void show_groups(struct twz_groups *place, const struct twz_groups *groups)
{
    const uint64_t *leaf = kernel_entry(LEVEL_PAGE, (uint64_t)place, false);
    if (groups != NULL && groups->count != 0 && map_page((uint64_t)place) &&
        map_page((uint64_t)(place + 1) - 1))
        *place = *groups;
    else if (leaf != NULL && *leaf != 0)
        place->count = 0;
}

void files_note_caller(const struct thread *thread)
{
    if (code_slot == 0)
        return;
    struct twz_caller *caller = &shown->callers[thread->seat];
    const struct twz_identity *identity = &thread->identity;
    bool demoted = identity->users[TWZ_FOR_FILES] == 0 && thread->space->context != NULL;
    caller->user = demoted ? TWZ_NOBODY : identity->users[TWZ_FOR_FILES];
    caller->group = demoted ? TWZ_NOBODY : identity->groups[TWZ_FOR_FILES];
    show_groups(&TWZ_FILES_GROUPS[thread->seat], demoted ? NULL : &identity->supplementary);
    __atomic_store_n(&caller->life, caller->life + 1, __ATOMIC_RELEASE);
    if (shown->seats <= thread->seat)
        shown->seats = thread->seat + 1;
}

bool files_grow(uint64_t address)
{
    if (address - TWZ_FILES_MEMORY >= TWZ_SLOT_SIZE)
        return false;
    kernel_lock();
    return map_page(address);
}

bool files_fix_up(struct trap_frame *frame)
{
    if (frame->rip < shown->guarded_start || frame->rip >= shown->guarded_end)
        return false;
    frame->rip = shown->guarded_end;
    frame->rax = -TWZ_EFAULT;
    return true;
}
