/* Shared mappings. One is the file's own object in a slot of the view, so making it needs no
 * kernel, its address follows from its offset, and a persistent file is reached directly in NVM. */
#include <sys/mman.h>
#include <twz/persist.h>

#include "../fs/pfs.h"
#include "memory.h"

#define MAPPING_LIMIT 4096

struct mapping {
    uintptr_t start, end;
    struct inode *inode;
};

static TABLE struct mapping mappings[MAPPING_LIMIT];
static size_t mapping_count;

static long add(struct mapping mapping)
{
    if (mapping_count == MAPPING_LIMIT ||
        copy(&mappings[mapping_count], &mapping, sizeof mapping) < 0)
        return -ENOMEM;
    mapping_count++;
    inode_hold(mapping.inode);
    return 0;
}

long map_shared(struct inode *inode, uint64_t offset, size_t size, unsigned rights)
{
    if (rights == 0)
        return LACKS("shared mappings with PROT_NONE", EINVAL);
    if (offset > OBJECT_SIZE - size)
        return -EOVERFLOW;
    if (twz_id_is_null(inode->object) && contents_materialise(inode) < 0)
        return -ENOMEM;
    uintptr_t base = (uintptr_t)twz_obj_map(inode->object, rights);
    if (base == 0)
        return -ENOMEM;
    TRY(add((struct mapping){base + offset, base + offset + size, inode}));
    inode->mapped |= (rights & TWZ_WRITE) != 0;
    return (long)(base + offset);
}

static const struct mapping *any_in_slot(uintptr_t address)
{
    for (size_t n = mapping_count; n-- > 0;) {
        if (mappings[n].start / TWZ_SLOT_SIZE == address / TWZ_SLOT_SIZE)
            return &mappings[n];
    }
    return NULL;
}

static void drop(struct mapping *mapping)
{
    const struct mapping gone = *mapping;
    *mapping = mappings[--mapping_count];
    /* With every right, the slot may also be twix's own window on the file. */
    if (any_in_slot(gone.start) == NULL &&
        (gone.inode->system == &pfs_windows ||
         TWZ_VIEW->entries[gone.start / TWZ_SLOT_SIZE].rights != TWZ_RIGHTS))
        twz_obj_unmap((void *)gone.start);
    inode_release(gone.inode);
}

/* Two mappings of a file may have the same addresses, and a call ends only one of them. */
long unmap_shared(uintptr_t start, uintptr_t end)
{
    struct mapping *chosen = NULL;
    for (size_t n = mapping_count; n-- > 0;) {
        struct mapping *each = &mappings[n];
        if (each->start == start && each->end == end) {
            chosen = each;
            break;
        }
        if (chosen == NULL && each->start < end && start < each->end)
            chosen = each;
    }
    if (chosen == NULL)
        return 0;
    if (end < chosen->end)
        TRY(add((struct mapping){end, chosen->end, chosen->inode}));
    if (chosen->start < start)
        chosen->end = start;
    else
        drop(chosen);
    return 0;
}

long protect_shared(uintptr_t start, unsigned rights)
{
    if (any_in_slot(start) == NULL)
        return -ENOMEM;
    if (rights != TWZ_VIEW->entries[start / TWZ_SLOT_SIZE].rights)
        return LACKS("mprotect of a shared mapping", EACCES);
    return 0;
}

void unmap_all_shared(void)
{
    while (mapping_count != 0)
        drop(&mappings[mapping_count - 1]);
}

void memory_fork(void)
{
    for (size_t n = 0; n < mapping_count; n++)
        inode_hold(mappings[n].inode);
}

void memory_exit(void)
{
    while (mapping_count != 0)
        inode_release(mappings[--mapping_count].inode);
}

SYSCALL(msync, uintptr_t start, size_t size)
{
    if (start % TWZ_PAGE_SIZE != 0)
        return -EINVAL;
    LOCKED;
    const struct mapping *mapping = any_in_slot(start);
    uintptr_t base = (uintptr_t)twz_obj_base((void *)start);
    if (mapping != NULL && mapping->inode->system == &pfs_windows)
        return pfs_call(mapping->inode->number | PFS_SYNC, start - base, size, 0);
    if (mapping != NULL && mapping->inode->persistent && start - base < mapping->inode->size)
        twz_persist((void *)start, least(size, base + mapping->inode->size - start));
    return 0;
}
