/* mmap, munmap and brk. Memory is always overcommitted: a page is taken at its first touch. */
#include <sys/mman.h>
#include <twz/view.h>

#include "../entry/task.h"
#include "memory.h"

#define KNOWN_FLAGS                                                                                \
    (MAP_TYPE | MAP_FIXED | MAP_ANONYMOUS | MAP_32BIT | MAP_DENYWRITE | MAP_EXECUTABLE |           \
     MAP_LOCKED | MAP_NORESERVE | MAP_POPULATE | MAP_NONBLOCK | MAP_STACK)

_Static_assert(PROT_READ == TWZ_READ && PROT_WRITE == TWZ_WRITE && PROT_EXEC == TWZ_EXEC, "same");

unsigned rights_for(int protection)
{
    return protection & TWZ_RIGHTS ? (protection & TWZ_RIGHTS) | TWZ_READ : 0;
}

uint32_t private_flags(unsigned rights)
{
    return rights | (heap_in_nvm ? TWZ_REGION_IN_NVM : 0);
}

static bool is_shared(int flags)
{
    return flags & MAP_SHARED;
}

static long place_fixed(uintptr_t start, size_t size, int flags)
{
    if (start > ADDRESS_LIMIT - size)
        return -ENOMEM;
    if (start % TWZ_PAGE_SIZE != 0)
        return -EINVAL;
    if (start < LOWEST_ADDRESS)
        return is_root() ? LACKS("mappings below 64 KiB", EPERM) : -EPERM;
    if (flags & MAP_FIXED_NOREPLACE && !is_unmapped(start, start + size))
        return -EEXIST;
    if (claim_range(start, start + size) < 0)
        return LACKS("a mapping from 2 to 8 GiB, or over a mapped object",
                     flags & MAP_FIXED_NOREPLACE ? EEXIST : ENOMEM);
    return (long)start;
}

/* A shared mapping of a persistent object gets a slot of its own if it can, at the offset that the
 * object has there, so that libtwz takes it for the object. */
static long place(uintptr_t hint, size_t size, int flags, const struct inode *inode,
                  uint64_t offset, bool may_write)
{
    if (flags & (MAP_FIXED | MAP_FIXED_NOREPLACE))
        return place_fixed(hint, size, flags);
    hint = hint == 0 ? 0 : most(PAGE_DOWN(hint), LOWEST_ADDRESS);
    if (hint != 0 && hint <= ADDRESS_LIMIT - size && is_unmapped(hint, hint + size) &&
        claim_range(hint, hint + size) == 0)
        return (long)hint;
    if (flags & MAP_32BIT)
        return find_low_room(size);
    if (inode != NULL && inode->persistent && is_shared(flags) && offset + size <= OBJECT_SIZE &&
        !this_process->borrowing) {
        unsigned slot = twz_view_claim_for(inode->object, may_write ? TWZ_RW : TWZ_READ);
        if (slot != 0)
            return (long)(SLOT_BASE(slot) + offset);
    }
    return find_room(size);
}

static uint32_t flags_of(unsigned rights, int flags, bool may_write)
{
    if (!is_shared(flags))
        return private_flags(rights);
    return private_flags(rights) | TWZ_REGION_SHARED | (may_write ? 0 : REGION_NEVER_WRITABLE);
}

static bool has_room(uintptr_t start, size_t size, int flags, uint32_t region_flags)
{
    if (size > ADDRESS_LIMIT)
        return false;
    if (flags & MAP_FIXED && start <= ADDRESS_LIMIT - size && is_mapped(start, start + size))
        return true;
    return fits_limits(size, region_flags);
}

void populate(uintptr_t start, uintptr_t end)
{
    for (char byte; start < end && copy(&byte, (void *)start, 1) == 0;)
        start += TWZ_PAGE_SIZE;
}

static long finish(const struct twz_region *region, int flags, long result)
{
    if (result < 0) {
        give_back_range(region->start, region->end);
        return result;
    }
    if (flags & MAP_LOCKED || (flags & (MAP_POPULATE | MAP_NONBLOCK)) == MAP_POPULATE)
        populate(region->start, region->end);
    return (long)region->start;
}

long map_inode(uintptr_t start, size_t size, unsigned rights, int flags, struct inode *inode,
               uint64_t offset, bool may_write)
{
    struct twz_region region = {.flags = flags_of(rights, flags, may_write)};
    if (!has_room(start, size, flags, region.flags) ||
        (inode != NULL && contents_prepare_mapping(inode) < 0))
        return -ENOMEM;
    region.start = TRY(place(start, size, flags, inode, offset, may_write));
    region.end = region.start + size;
    if (inode != NULL) {
        region.origin = region.start - offset;
        region.source = inode->object;
        region.flags |= inode->bare ? 0 : TWZ_REGION_FILE;
        region.library = reference_to(inode);
        inode->mapped |= is_shared(flags) && may_write;
    }
    return finish(&region, flags, region_put(&region));
}

static long map_zeros(uintptr_t start, size_t size, unsigned rights, int flags)
{
    if (!is_shared(flags))
        return map_inode(start, size, rights, flags, NULL, 0, true);
    struct inode *inode = nameless_file("/dev/zero");
    long result = inode == NULL || contents_resize(inode, size) < 0
                      ? -ENOMEM
                      : map_inode(start, size, rights, flags, inode, 0, true);
    inode_release(inode);
    return result;
}

static long map_handle(uintptr_t start, size_t size, unsigned rights, int flags,
                       const struct file *file, uint64_t offset)
{
    struct twz_region region = {.flags = flags_of(rights, flags, is_writable(file))};
    if (!has_room(start, size, flags, region.flags))
        return -ENOMEM;
    region.start = TRY(place(start, size, flags, NULL, 0, false));
    region.end = region.start + size;
    return finish(&region, flags, pfs_map(file->handle, offset, region));
}

static long check_flags(int flags, const struct file *file)
{
    const int type = flags & MAP_TYPE;
    if (type != MAP_PRIVATE && type != MAP_SHARED && (type != MAP_SHARED_VALIDATE || file == NULL))
        return -EINVAL;
    if (flags & MAP_HUGETLB)
        return LACKS("huge pages for programs", file == NULL ? ENOMEM : EINVAL);
    if (flags & MAP_GROWSDOWN)
        return LACKS("MAP_GROWSDOWN", EINVAL);
    if (type != MAP_SHARED_VALIDATE)
        return 0;
    /* Only there does a flush make a store durable. */
    const bool is_direct = file->handle != 0 || file->inode->persistent;
    return flags & ~(KNOWN_FLAGS | (is_direct ? MAP_SYNC : 0)) ? -EOPNOTSUPP : 0;
}

SYSCALL(mmap, uintptr_t start, size_t size, int protection, int flags, int descriptor,
        uint64_t offset)
{
    const unsigned rights = rights_for(protection);
    if (offset % TWZ_PAGE_SIZE != 0)
        return -EINVAL;
    (flags & MAP_ANONYMOUS && !is_shared(flags) ? lock_shared : lock)();
    UNLOCK_AT_END;
    lock_range(start, flags & MAP_FIXED && size <= ADDRESS_LIMIT ? start + PAGE_UP(size) : 0);
    const struct file *file = flags & MAP_ANONYMOUS ? NULL : OPEN_FILE_AT(descriptor);
    if (size == 0 || size > ADDRESS_LIMIT)
        return size == 0 ? -EINVAL : -ENOMEM;
    size = PAGE_UP(size);
    TRY(check_flags(flags, file));
    if (file == NULL)
        return map_zeros(start, size, rights, flags);
    if (offset > INT64_MAX - size)
        return -EOVERFLOW;
    if (!is_readable(file) || (is_shared(flags) && rights & TWZ_WRITE && !is_writable(file)))
        return -EACCES;
    if (file->handle != 0)
        return map_handle(start, size, rights, flags, file, offset);
    if (file->type != NULL)
        return is_zero_device(file) ? map_zeros(start, size, rights, flags) : -ENODEV;
    const bool is_sealed = file->inode->seals & SEALS_OF_WRITING;
    if (is_sealed && is_shared(flags) && rights & TWZ_WRITE)
        return -EPERM;
    return map_inode(start, size, rights, flags, file->inode, offset,
                     is_writable(file) && !is_sealed);
}

long unmap(uintptr_t start, uintptr_t end)
{
    TRY(regions_remove(start, end));
    give_back_range(start, end);
    if (end > SLOT_BASE(SLOT_FIRST_ARENA))
        LAYOUT->lowest_gap = least(LAYOUT->lowest_gap, most(start, SLOT_BASE(SLOT_FIRST_ARENA)));
    return 0;
}

SYSCALL(munmap, uintptr_t start, size_t size)
{
    if (start % TWZ_PAGE_SIZE != 0 || size == 0 || start > ADDRESS_LIMIT ||
        size > ADDRESS_LIMIT - start)
        return -EINVAL;
    SHARING;
    lock_range(start, start + PAGE_UP(size));
    return unmap(start, start + PAGE_UP(size));
}

static long move_break(uintptr_t old, uintptr_t end)
{
    const struct twz_region more = {old, end, .flags = private_flags(TWZ_RW) | REGION_HEAP};
    if (end <= old)
        return end == old ? 0 : regions_remove(end, old);
    if (!is_unmapped(old, end + TWZ_PAGE_SIZE) || !fits_limits(end - old, more.flags))
        return -ENOMEM;
    return region_put(&more);
}

SYSCALL(brk, uintptr_t end)
{
    SHARING;
    lock_range(most(end, LAYOUT->heap_start), end == 0 ? 0 : OBJECT_SIZE);
    if (end >= LAYOUT->heap_start && end <= OBJECT_SIZE &&
        move_break(PAGE_UP(LAYOUT->heap_end), PAGE_UP(end)) == 0)
        LAYOUT->heap_end = end;
    return (long)LAYOUT->heap_end;
}
