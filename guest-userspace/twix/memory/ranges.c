/* Calls on a range of memory that is mapped already. */
#include <sys/mman.h>

#include "../entry/task.h"
#include "memory.h"

#define PROTECT_SEMAPHORES 8 /* PROT_SEM, which changes nothing on x86 */
#define LOCK_ON_FAULT 1      /* MLOCK_ONFAULT */
#define POPULATE_READ 22     /* MADV_, like the next */
#define POPULATE_WRITE 23

/* Its end, in whole pages */
static long end_of(uintptr_t start, size_t size, long if_too_large)
{
    if (start % TWZ_PAGE_SIZE != 0)
        return -EINVAL;
    if (size > ADDRESS_LIMIT || start + PAGE_UP(size) < start)
        return if_too_large;
    return start + size > ADDRESS_LIMIT ? -ENOMEM : (long)(start + PAGE_UP(size));
}

/* As on Linux, what lies before the first gap or refusal is changed. */
SYSCALL(mprotect, uintptr_t start, size_t size, int protection)
{
    const uintptr_t end = TRY(end_of(start, size, -ENOMEM));
    const unsigned rights = rights_for(protection);
    uintptr_t reached = start;
    long result = -ENOMEM;
    if (protection & ~(TWZ_RIGHTS | PROTECT_SEMAPHORES | PROT_GROWSDOWN))
        return -EINVAL;
    if (size == 0)
        return 0;
    SHARING;
    lock_range(start, end);
    EACH_REGION(region, start, end)
    {
        if (region->start > reached)
            break;
        if (protection & PROT_GROWSDOWN && reached == start) {
            TRY(region->flags & REGION_STACK ? 0 : -EINVAL);
            start = region->start;
        }
        if (rights & TWZ_WRITE && region->flags & REGION_NEVER_WRITABLE) {
            result = -EACCES;
            break;
        }
        reached = least(region->end, end);
    }
    if (reached > start)
        TRY(regions_change(start, reached, TWZ_RIGHTS, rights));
    return reached == end ? 0 : result;
}

/* Gives a file's place for the part of a region within the range. */
static struct extent part_of(const struct twz_region *region, uintptr_t start, uintptr_t end)
{
    return (struct extent){most(region->start, start) - region->origin,
                           least(region->end, end) - region->origin};
}

static long remove_pages(uintptr_t start, uintptr_t end)
{
    EACH_REGION(region, start, end)
    {
        struct inode *inode = inode_of(region);
        if (inode == NULL)
            return -EINVAL;
        if ((region->flags & (TWZ_REGION_SHARED | REGION_NEVER_WRITABLE)) != TWZ_REGION_SHARED)
            return -EACCES;
        if (inode->system == &pfs_windows)
            return LACKS("punching holes below /pfs", EOPNOTSUPP);
        TRY(contents_punch(inode, part_of(region, start, end)));
    }
    return 0;
}

static long touch_all(uintptr_t start, uintptr_t end, bool to_write)
{
    EACH_REGION(region, start, end)
    {
        if (!(region->flags & (to_write ? TWZ_WRITE : TWZ_READ)))
            return -EINVAL;
        for (uintptr_t at = most(region->start, start); at < least(region->end, end);
             at += TWZ_PAGE_SIZE) {
            char byte;
            long result = to_write ? swap_word((uint32_t *)at, 0, 0) : copy(&byte, (void *)at, 1);
            TRY(result == -ENOSPC ? -ENOMEM : result);
        }
    }
    return 0;
}

static long require_anonymous(uintptr_t start, uintptr_t end)
{
    EACH_REGION(region, start, end)
    {
        TRY(inode_of(region) != NULL ? -EINVAL : 0);
    }
    return 0;
}

static long treat_forks(uintptr_t start, uintptr_t end, uint32_t flag, bool set)
{
    LAYOUT->treats_forks = true;
    return regions_change(start, end, flag, set ? flag : 0) < 0 ? -EAGAIN : 0;
}

static long advise(uintptr_t start, uintptr_t end, int advice)
{
    switch (advice) {
    case MADV_DONTNEED:
        return tell_kernel(TWZ_MAP_DISCARD, start, end, 0);
    case MADV_FREE: /* Linux too keeps the pages until it needs them. */
        return require_anonymous(start, end);
    case MADV_REMOVE:
        return remove_pages(start, end);
    case MADV_DONTFORK:
    case MADV_DOFORK:
        return treat_forks(start, end, REGION_NOT_FORKED, advice == MADV_DONTFORK);
    case MADV_WIPEONFORK:
        TRY(require_anonymous(start, end));
        return treat_forks(start, end, REGION_WIPED_AT_FORK, true);
    case MADV_KEEPONFORK:
        return treat_forks(start, end, REGION_WIPED_AT_FORK, false);
    case POPULATE_READ:
    case POPULATE_WRITE:
        return touch_all(start, end, advice == POPULATE_WRITE);
    /* Nothing is read ahead, paged out or dumped. */
    case MADV_NORMAL:
    case MADV_RANDOM:
    case MADV_SEQUENTIAL:
    case MADV_WILLNEED:
    case MADV_DONTDUMP:
    case MADV_DODUMP:
    case MADV_COLD:
    case MADV_PAGEOUT:
    case MADV_NOHUGEPAGE:
        return 0;
    case MADV_HUGEPAGE:
        return LACKS("huge pages for programs", EINVAL);
    case MADV_MERGEABLE:
    case MADV_UNMERGEABLE:
        return LACKS("merging equal pages", EINVAL);
    default:
        return -EINVAL;
    }
}

SYSCALL(madvise, uintptr_t start, size_t size, int advice)
{
    const uintptr_t end = TRY(end_of(start, size, -EINVAL));
    SHARING;
    lock_range(start, end);
    TRY(size == 0 ? advise(0, 0, advice) : advise(start, end, advice));
    return is_mapped(start, end) ? 0 : -ENOMEM;
}

SYSCALL(msync, uintptr_t start, size_t size, int flags)
{
    if (flags & ~(MS_ASYNC | MS_INVALIDATE | MS_SYNC) || (flags & MS_ASYNC && flags & MS_SYNC))
        return -EINVAL;
    const uintptr_t end = TRY(end_of(start, size, -ENOMEM));
    LOCKED;
    EACH_REGION(region, start, end)
    {
        struct inode *inode = inode_of(region);
        const struct extent part = part_of(region, start, end);
        if (!(region->flags & TWZ_REGION_SHARED) || size == 0)
            continue;
        if (inode->system == &pfs_windows) {
            TRY(pfs_call(inode->handle | PFS_SYNC, part.start, part.end - part.start,
                         time_of_stores(inode->object)));
        } else {
            inode_note_stores(inode);
            TRY(contents_flush(inode, part));
        }
    }
    return is_mapped(start, end) ? 0 : -ENOMEM;
}

static bool is_resident(const struct twz_region *region, uintptr_t page)
{
    struct inode *inode = inode_of(region);
    const uint64_t offset = page - region->origin;
    if (tell_kernel(TWZ_MAP_COUNT, page, page + TWZ_PAGE_SIZE, 0) > 0)
        return true;
    return region->flags & TWZ_REGION_FILE && offset < inode->size &&
           contents_find(inode, (struct extent){offset, offset + TWZ_PAGE_SIZE}, true) == offset;
}

SYSCALL(mincore, uintptr_t start, size_t size, unsigned char *out)
{
    const uintptr_t end = TRY(end_of(start, size, -ENOMEM));
    LOCKED;
    if (!is_mapped(start, end))
        return -ENOMEM;
    for (; start < end; start += TWZ_PAGE_SIZE) {
        const unsigned char resident = is_resident(region_from(start), start);
        PUT(out++, resident);
    }
    return 0;
}

/* Nothing is ever paged out, so locking only brings pages in. */
SYSCALL(mlock2, uintptr_t start, size_t size, unsigned flags)
{
    if (flags & ~LOCK_ON_FAULT || start + size < start)
        return -EINVAL;
    const uintptr_t end = TRY(end_of(PAGE_DOWN(start), size + start % TWZ_PAGE_SIZE, -ENOMEM));
    LOCKED;
    if (!is_root() && end - PAGE_DOWN(start) > soft_limit(RLIMIT_MEMLOCK))
        return soft_limit(RLIMIT_MEMLOCK) == 0 ? -EPERM : -ENOMEM;
    if (!is_mapped(PAGE_DOWN(start), end))
        return -ENOMEM;
    if (flags == 0)
        populate(PAGE_DOWN(start), end);
    return 0;
}

SYSCALL(mlock, uintptr_t start, size_t size)
{
    return sys_mlock2(start, size, 0);
}

SYSCALL(munlock, uintptr_t start, size_t size)
{
    LOCKED;
    return start + size >= start && is_mapped(start, start + size) ? 0 : -ENOMEM;
}

SYSCALL(mlockall, int flags)
{
    if (flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) || (flags & ~MCL_ONFAULT) == 0)
        return -EINVAL;
    return flags & MCL_ONFAULT ? 0 : LACKS("mlockall without MCL_ONFAULT", ENOMEM);
}

SYSCALL(munlockall, void)
{
    return 0;
}
