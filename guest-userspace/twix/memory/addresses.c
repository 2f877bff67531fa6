/* Where mappings may go. The slots from TWZ_SLOT_FIRST_FREE to the end of the view are libtwz's,
 * until a program asks for an address in one. */
#include <twz/view.h>

#include "../entry/task.h"
#include "memory.h"

#define LOW_END (TWZ_SLOT_FIRST_FREE * TWZ_SLOT_SIZE)
#define HIGH_START (TWZ_VIEW_SLOTS * TWZ_SLOT_SIZE)

/* In a low slot a mapping stays within an object's data, so that it can hold invariant pointers. */
static uintptr_t first_allowed(uintptr_t at, size_t size)
{
    if (at >= LOW_END || size > OBJECT_SIZE)
        return most(at, HIGH_START);
    const uint64_t slot = at / TWZ_SLOT_SIZE;
    at = most(at, SLOT_BASE(slot));
    if (at + size <= SLOT_BASE(slot) + OBJECT_SIZE)
        return at;
    return slot + 1 < TWZ_SLOT_FIRST_FREE ? SLOT_BASE(slot + 1) : HIGH_START;
}

long find_room(size_t size)
{
    uintptr_t at = first_allowed(LAYOUT->lowest_gap, size);
    for (const struct twz_region *region = region_from(at);
         region != NULL && region->start < at + size; region = region_after(region)) {
        if (region->start <= LAYOUT->lowest_gap && LAYOUT->lowest_gap < region->end)
            LAYOUT->lowest_gap = region->end;
        at = first_allowed(most(at, region->end), size);
    }
    return size <= ADDRESS_LIMIT - least(at, ADDRESS_LIMIT) ? (long)at : -ENOMEM;
}

/* Below the stack, and so in the second GiB as on Linux */
long find_low_room(size_t size)
{
    uintptr_t at = TWZ_SLOT_STACK * TWZ_SLOT_SIZE;
    EACH_REGION(region, at, at + size)
    {
        at = region->end;
    }
    return at + size <= LAYOUT->stack_start ? (long)at : -ENOMEM;
}

#define EACH_LIBRARY_SLOT(slot, start, end)                                                        \
    for (uint64_t(slot) = most((start) / TWZ_SLOT_SIZE, TWZ_SLOT_FIRST_FREE);                      \
         (slot) < TWZ_VIEW_SLOTS && (slot) * TWZ_SLOT_SIZE < (end); (slot)++)

long claim_range(uintptr_t start, uintptr_t end)
{
    if (start < SLOT_FIRST_ARENA * TWZ_SLOT_SIZE && end > STACK_END)
        return -EEXIST;
    EACH_LIBRARY_SLOT(slot, start, end)
    {
        if (!twz_view_claim(slot)) {
            give_back_range(start, slot * TWZ_SLOT_SIZE);
            return -EEXIST;
        }
    }
    return 0;
}

void give_back_range(uintptr_t start, uintptr_t end)
{
    EACH_LIBRARY_SLOT(slot, start, end)
    {
        if (TWZ_VIEW->entries[slot].mapped &&
            is_unmapped(slot * TWZ_SLOT_SIZE, (slot + 1) * TWZ_SLOT_SIZE))
            twz_view_give_back(slot);
    }
}

static bool is_data(uint32_t flags)
{
    return (flags & (TWZ_WRITE | TWZ_REGION_SHARED | REGION_STACK)) == TWZ_WRITE;
}

bool fits_limits(size_t more, uint32_t flags)
{
    uint64_t all = more, data = is_data(flags) ? more : 0;
    if ((soft_limit(RLIMIT_AS) & soft_limit(RLIMIT_DATA)) == RLIM_INFINITY)
        return true;
    EACH_REGION(region, 0, ADDRESS_LIMIT)
    {
        /* Linux counts only as much of the stack as is in use. */
        all += region->flags & REGION_STACK ? 0 : region->end - region->start;
        data += is_data(region->flags) ? region->end - region->start : 0;
    }
    return all <= soft_limit(RLIMIT_AS) && (!is_data(flags) || data <= soft_limit(RLIMIT_DATA));
}
