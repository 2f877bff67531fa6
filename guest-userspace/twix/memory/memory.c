/* Private memory. The heap follows the program in its object. Private mappings are ranges of
 * arenas, objects that are made as they are needed; a range that is not in use has no pages. */
#include <sys/mman.h>
#include <twz/view.h>

#include "../entry/task.h"
#include "../fs/pfs.h"
#include "memory.h"

#define EXTENT_LIMIT 65536
#define ARENAS_START (SLOT_FIRST_ARENA * TWZ_SLOT_SIZE)
#define ARENAS_END (TWZ_SLOT_FIRST_FREE * TWZ_SLOT_SIZE)

_Static_assert(PROT_READ == TWZ_READ && PROT_WRITE == TWZ_WRITE && PROT_EXEC == TWZ_EXEC, "same");

struct extent {
    uintptr_t start, end;
};

bool heap_in_nvm;
static uintptr_t heap_start, heap_end;
static unsigned arena_count;
/* What is in use in the arenas: sorted, and with neighbours merged */
static TABLE struct extent extents[EXTENT_LIMIT];
static size_t extent_count;

static unsigned flags_for(unsigned slot)
{
    bool heap = slot == TWZ_SLOT_PROGRAM || slot >= SLOT_FIRST_ARENA;
    return TWZ_RIGHTS | TWZ_DELETED | (heap && heap_in_nvm ? TWZ_PERSISTENT : TWZ_VOLATILE);
}

/* The object is deleted from the start, so that not even a power cut leaves it behind. */
static long leave_to(twz_id id, twz_id view)
{
    long result = twz_obj_tie(id, view);
    twz_obj_untie(id, this_thread()->task->state);
    return result;
}

long private_object(unsigned slot, twz_id *id)
{
    if (twz_obj_create(id, flags_for(slot)) < 0 || leave_to(*id, object_in(TWZ_SLOT_VIEW)) < 0)
        return -ENOMEM;
    return 0;
}

/* This fails, as it should, for an object that is borrowed from a parent. */
void give_up_object(twz_id id)
{
    twz_obj_untie(id, object_in(TWZ_SLOT_VIEW));
}

static long copy_slot(struct twz_view *view, twz_id view_id, unsigned slot)
{
    twz_id id;
    TRY(twz_obj_copy(&id, flags_for(slot), object_in(slot)));
    TRY(leave_to(id, view_id));
    return twz_view_set(view, slot, id, TWZ_VIEW->entries[slot].rights);
}

long memory_copy(struct twz_view *view, twz_id view_id, bool only_twix)
{
    TRY(copy_slot(view, view_id, SLOT_TWIX));
    if (only_twix)
        return 0;
    TRY(copy_slot(view, view_id, TWZ_SLOT_PROGRAM));
    for (unsigned n = 0; n < arena_count; n++)
        TRY(copy_slot(view, view_id, SLOT_FIRST_ARENA + n));
    return copy_slot(view, view_id, TWZ_SLOT_STACK);
}

static void replace(unsigned slot, twz_id id, unsigned rights)
{
    twz_id old = object_in(slot);
    twz_view_set(TWZ_VIEW, slot, id, rights);
    give_up_object(old);
}

void memory_exec(twz_id program, twz_id stack, uintptr_t start)
{
    unmap_all_shared();
    replace(TWZ_SLOT_PROGRAM, program, TWZ_RIGHTS);
    replace(TWZ_SLOT_STACK, stack, TWZ_RW);
    while (arena_count != 0)
        replace(SLOT_FIRST_ARENA + --arena_count, (twz_id){0}, 0);
    extent_count = 0;
    heap_start = heap_end = start;
}

struct twz_range range_at(uintptr_t start, uintptr_t end)
{
    return (struct twz_range){object_in(start / TWZ_SLOT_SIZE), start % TWZ_SLOT_SIZE, end - start};
}

/* Whether the pages lie in the data of one private object */
static bool is_private(uintptr_t start, size_t size)
{
    uint64_t slot = start / TWZ_SLOT_SIZE;
    return (slot == TWZ_SLOT_PROGRAM || slot - SLOT_FIRST_ARENA < arena_count) &&
           start >= SLOT_BASE(slot) && size <= OBJECT_SIZE &&
           start + size <= SLOT_BASE(slot) + OBJECT_SIZE;
}

/* The first extent that ends at or after the address */
static size_t extent_from(uintptr_t address)
{
    size_t low = 0, high = extent_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (extents[middle].end < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static long mark(uintptr_t start, uintptr_t end, bool used)
{
    if (start < ARENAS_START)
        return 0;
    size_t first = extent_from(start), last = first, count = 0;
    while (last < extent_count && extents[last].start <= end)
        last++;
    uintptr_t low = first == last ? start : least(start, extents[first].start);
    uintptr_t high = first == last ? end : most(end, extents[last - 1].end);
    struct extent pieces[2];
    if (used)
        pieces[count++] = (struct extent){low, high};
    if (!used && low < start)
        pieces[count++] = (struct extent){low, start};
    if (!used && end < high)
        pieces[count++] = (struct extent){end, high};
    size_t total = extent_count - (last - first) + count;
    if (total >= EXTENT_LIMIT || clear(&extents[most(total, extent_count)], sizeof *extents) < 0)
        return -ENOMEM;
    if (first + count != last)
        memmove(&extents[first + count], &extents[last], (extent_count - last) * sizeof *extents);
    memcpy(&extents[first], pieces, count * sizeof *extents);
    extent_count = total;
    return 0;
}

static bool is_free(uintptr_t start, size_t size)
{
    size_t next = extent_from(start + 1);
    return start >= ARENAS_START && is_private(start, size) &&
           (next == extent_count || extents[next].start >= start + size);
}

static long find_room(size_t size)
{
    size_t n = 0;
    for (unsigned slot = SLOT_FIRST_ARENA; slot < TWZ_SLOT_FIRST_FREE; slot++) {
        uintptr_t start = SLOT_BASE(slot), limit = start + OBJECT_SIZE;
        if (slot == SLOT_FIRST_ARENA + arena_count) {
            twz_id id;
            TRY(private_object(slot, &id));
            twz_view_set(TWZ_VIEW, slot, id, TWZ_RIGHTS);
            arena_count++;
        }
        for (; n < extent_count && extents[n].start < least(limit, start + size); n++)
            start = extents[n].end;
        if (size <= limit - start)
            return (long)start;
    }
    return -ENOMEM;
}

static long release(uintptr_t start, size_t size)
{
    TRY(mark(start, start + size, false));
    return twz_obj_discard(range_at(start, start + size));
}

static unsigned rights_for(int protection)
{
    return protection & TWZ_RIGHTS ? (protection & TWZ_RIGHTS) | TWZ_READ : 0;
}

/* Writable memory is left executable, which saves a call into the kernel. */
static long protect(uintptr_t start, size_t size, int protection)
{
    unsigned rights = protection & PROT_WRITE ? TWZ_RIGHTS : rights_for(protection);
    return twz_obj_protect(range_at(start, start + size), rights) < 0 ? -ENOMEM : 0;
}

static long fill(const struct file *file, uint64_t offset, uintptr_t start, size_t size)
{
    if (file->handle != 0)
        return pfs_read_all(file->handle, (void *)start, size, offset);
    return contents_copy_pages(file->inode, offset, range_at(start, start + size)) < 0 ? -ENOMEM
                                                                                       : 0;
}

static long map_private(uintptr_t start, size_t size, int protection, int flags,
                        const struct file *file, uint64_t offset)
{
    if (flags & MAP_FIXED) {
        if (!is_private(start, size))
            return LACKS("MAP_FIXED outside earlier private mappings", ENOMEM);
        TRY(twz_obj_discard(range_at(start, start + size)));
    } else if (!is_free(start, size)) {
        start = TRY(flags & MAP_FIXED_NOREPLACE ? -EEXIST : find_room(size));
    }
    TRY(mark(start, start + size, true));
    long result = file == NULL ? 0 : fill(file, offset, start, size);
    if (result == 0 && (protection & PROT_WRITE) == 0)
        result = protect(start, size, protection);
    if (result < 0)
        release(start, size);
    return result < 0 ? result : (long)start;
}

static long map_shared_zeros(size_t size, int protection)
{
    struct inode *inode = inode_new(&dram_files, S_IFREG);
    long result = inode == NULL ? -ENOMEM : map_shared(inode, 0, size, rights_for(protection));
    inode_release(inode);
    return result;
}

SYSCALL(mmap, uintptr_t start, size_t size, int protection, int flags, int descriptor,
        uint64_t offset)
{
    bool shared = flags & MAP_SHARED;
    if (size == 0 || offset % TWZ_PAGE_SIZE != 0 || (flags & MAP_TYPE) == 0 ||
        (flags & MAP_FIXED && start % TWZ_PAGE_SIZE != 0))
        return -EINVAL;
    if (size > OBJECT_SIZE)
        return LACKS("mappings larger than an object", ENOMEM);
    if (shared && flags & (MAP_FIXED | MAP_FIXED_NOREPLACE))
        return LACKS("shared mappings at a fixed address", EINVAL);
    size = PAGE_UP(size);
    LOCKED;
    if (flags & MAP_ANONYMOUS)
        return shared ? map_shared_zeros(size, protection)
                      : map_private(PAGE_DOWN(start), size, protection, flags, NULL, 0);
    const struct file *file = FILE_AT(descriptor);
    if (!is_readable(file) || (shared && protection & PROT_WRITE && !is_writable(file)))
        return -EACCES;
    if (file->type != NULL && file->handle == 0)
        return -ENODEV;
    if (shared && file->handle != 0)
        return pfs_map(file->handle, offset, size, rights_for(protection));
    return shared ? map_shared(file->inode, offset, size, rights_for(protection))
                  : map_private(PAGE_DOWN(start), size, protection, flags, file, offset);
}

SYSCALL(munmap, uintptr_t start, size_t size)
{
    size = PAGE_UP(size);
    if (start % TWZ_PAGE_SIZE != 0 || size == 0)
        return -EINVAL;
    LOCKED;
    if (start >= ARENAS_END)
        return unmap_shared(start, start + size);
    return is_private(start, size) ? release(start, size) : -EINVAL;
}

SYSCALL(mprotect, uintptr_t start, size_t size, int protection)
{
    size = PAGE_UP(size);
    if (start % TWZ_PAGE_SIZE != 0 || size == 0)
        return size == 0 ? 0 : -EINVAL;
    LOCKED;
    if (start >= ARENAS_END)
        return protect_shared(start, rights_for(protection));
    return is_private(start, size) ? protect(start, size, protection) : -ENOMEM;
}

SYSCALL(mremap, uintptr_t start, size_t old_size, size_t size, int flags)
{
    old_size = PAGE_UP(old_size);
    size = PAGE_UP(size);
    if (start % TWZ_PAGE_SIZE != 0 || size == 0 || old_size == 0 || flags & ~MREMAP_MAYMOVE)
        return -EINVAL;
    if (start >= ARENAS_END)
        return LACKS("mremap of a shared mapping", ENOMEM);
    LOCKED;
    if (!is_private(start, old_size))
        return -EFAULT;
    if (size <= old_size) {
        TRY(size == old_size ? 0 : release(start + size, old_size - size));
        return (long)start;
    }
    if (is_free(start + old_size, size - old_size)) {
        TRY(mark(start + old_size, start + size, true));
        return (long)start;
    }
    if ((flags & MREMAP_MAYMOVE) == 0 || size > OBJECT_SIZE)
        return -ENOMEM;
    uintptr_t moved = TRY(map_private(0, size, PROT_WRITE, 0, NULL, 0));
    const struct twz_range from = range_at(start, start + old_size);
    if (twz_obj_copy_range(range_at(moved, moved + old_size), from.id, from.offset) < 0) {
        release(moved, size);
        return -ENOMEM;
    }
    release(start, old_size);
    return (long)moved;
}

SYSCALL(madvise, uintptr_t start, size_t size, int advice)
{
    size = PAGE_UP(size);
    if (start % TWZ_PAGE_SIZE != 0)
        return -EINVAL;
    LOCKED;
    if (advice != MADV_DONTNEED || size == 0 || !is_private(start, size))
        return 0;
    return twz_obj_discard(range_at(start, start + size));
}

SYSCALL(brk, uintptr_t end)
{
    LOCKED;
    if (end >= heap_start && end <= INTERPRETER_BASE) {
        if (PAGE_UP(end) < PAGE_UP(heap_end))
            twz_obj_discard(range_at(PAGE_UP(end), PAGE_UP(heap_end)));
        heap_end = end;
    }
    return (long)heap_end;
}

/* Nothing is ever paged out. */
SYSCALL(mlock, void)
{
    return 0;
}

SYSCALL(munlock, void)
{
    return 0;
}
