/* mremap. Regions move as they are, and the kernel hands their private pages over. */
#include <sys/mman.h>

#include "../entry/task.h"
#include "memory.h"

#define KEEP_OLD 4 /* MREMAP_DONTUNMAP */

static bool is_window(const struct twz_region *region)
{
    return inode_of(region) != NULL && inode_of(region)->system == &pfs_windows;
}

/* The last region of a range that Linux would see as one mapping, or NULL */
static const struct twz_region *last_of_one(uintptr_t start, uintptr_t end)
{
    const struct twz_region *last = region_from(start);
    if (last == NULL || last->start > start)
        return NULL;
    for (const struct twz_region *next; last->end < end; last = next) {
        next = region_after(last);
        if (next == NULL || next->start != last->end || next->flags != last->flags ||
            (next->library != last->library && !(is_window(next) && is_window(last))))
            return NULL;
    }
    return last;
}

/* More of what `last` maps, from where its own address `from` would lead on */
static long extend(struct twz_region last, uintptr_t from, uintptr_t start, uintptr_t end)
{
    if (start == end)
        return 0;
    last.origin += start - from;
    if (is_window(&last))
        return pfs_extend(&last, start, end);
    last.start = start;
    last.end = end;
    return region_put(&last);
}

static long copy_regions(uintptr_t start, uintptr_t end, uintptr_t to)
{
    for (uintptr_t at = start; at < end;) {
        struct twz_region moved = *region_from(at);
        moved.start = at + (to - start);
        at = least(moved.end, end);
        moved.end = at + (to - start);
        moved.origin += to - start;
        TRY(region_put(&moved));
    }
    return tell_kernel(TWZ_MAP_MOVE, start, end, to) < 0 ? -ENOMEM : 0;
}

static long move(uintptr_t start, size_t old_size, uintptr_t to, size_t size, int flags)
{
    const struct twz_region last = *last_of_one(start, start + old_size);
    long result = copy_regions(start, start + old_size, to);
    if (result == 0)
        result = extend(last, start + old_size, to + old_size, to + size);
    if (result == 0 && old_size != 0)
        result = flags & KEEP_OLD ? tell_kernel(TWZ_MAP_DISCARD, start, start + old_size, 0)
                                  : unmap(start, start + old_size);
    if (result < 0)
        unmap(to, to + size);
    return result < 0 ? result : (long)to;
}

static long check_target(uintptr_t start, size_t old_size, uintptr_t to, size_t size)
{
    if (to % TWZ_PAGE_SIZE != 0 || to > ADDRESS_LIMIT - size ||
        (to < start + old_size && start < to + size))
        return -EINVAL;
    return to < LOWEST_ADDRESS ? -EPERM : 0;
}

SYSCALL(mremap, uintptr_t start, size_t old_size, size_t size, int flags, uintptr_t to)
{
    const bool must_move = flags & (MREMAP_FIXED | KEEP_OLD);
    if (flags & ~(MREMAP_MAYMOVE | MREMAP_FIXED | KEEP_OLD) || start % TWZ_PAGE_SIZE != 0 ||
        (must_move && !(flags & MREMAP_MAYMOVE)) || (flags & KEEP_OLD && size != old_size))
        return -EINVAL;
    old_size = PAGE_UP(old_size);
    size = PAGE_UP(size);
    if (size == 0 || size > ADDRESS_LIMIT)
        return size == 0 || must_move ? -EINVAL : -ENOMEM;
    LOCKED;
    if (start >= ADDRESS_LIMIT || old_size > ADDRESS_LIMIT - start || !is_mapped(start, start + 1))
        return -EFAULT;
    TRY(flags & MREMAP_FIXED ? check_target(start, old_size, to, size) : 0);
    if (size < old_size)
        TRY(unmap(start + size, start + old_size));
    old_size = least(old_size, size);
    if (size == old_size && !must_move)
        return (long)start;

    const uintptr_t end = start + old_size;
    const struct twz_region *last = last_of_one(start, end);
    if (last == NULL || (old_size == 0 && !(last->flags & TWZ_REGION_SHARED)))
        return last == NULL ? -EFAULT : -EINVAL;
    if (!fits_limits(flags & KEEP_OLD ? size : size - old_size, last->flags))
        return -ENOMEM;
    if (!must_move && size <= ADDRESS_LIMIT - start && is_unmapped(end, start + size) &&
        claim_range(end, start + size) == 0) {
        long result = extend(*last, end, end, start + size);
        give_back_range(end, start + size);
        return result < 0 ? result : (long)start;
    }
    if (!(flags & MREMAP_MAYMOVE))
        return -ENOMEM;
    if (!(flags & MREMAP_FIXED))
        to = TRY(find_room(size));
    else if (unmap(to, to + size) < 0 || claim_range(to, to + size) < 0)
        return -ENOMEM;
    return move(start, old_size, to, size, flags);
}
