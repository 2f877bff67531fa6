/* A whole map, through exec, fork and exit. A map is tied to its view and an arena to its map, and
 * each is deleted from the start, so that not even a power cut leaves one behind. */
#include <twz/view.h>

#include "../entry/task.h"
#include "memory.h"

#define SMALLEST_STACK 0x20000UL
#define LARGEST_STACK (OBJECT_SIZE - ARGUMENT_LIMIT)

bool heap_in_nvm;

long space_new(twz_id *map)
{
    if (twz_obj_create(map, TWZ_RW | TWZ_VOLATILE | TWZ_DELETED) < 0)
        return -ENOMEM;
    return leave_to(*map, object_in(TWZ_SLOT_VIEW));
}

long arena_new(twz_id map, unsigned slot, twz_id *id)
{
    unsigned memory = heap_in_nvm && slot != TWZ_SLOT_STACK ? TWZ_PERSISTENT : TWZ_VOLATILE;
    return twz_obj_create(id, TWZ_RIGHTS | TWZ_DELETED | memory) < 0 ? -ENOMEM : leave_to(*id, map);
}

/* This fails, as it should, for a map that is borrowed from a parent. */
void space_discard(twz_id map)
{
    twz_obj_untie(map, object_in(TWZ_SLOT_VIEW));
}

void memory_exit(void)
{
    if (this_process->borrowing || TWZ_VIEW->header.map_slot == 0)
        return;
    EACH_REGION(region, 0, ADDRESS_LIMIT)
    {
        region_release(region);
    }
}

static void give_back_slots(void)
{
    EACH_REGION(region, TWZ_SLOT_FIRST_FREE * TWZ_SLOT_SIZE, TWZ_VIEW_SLOTS * TWZ_SLOT_SIZE)
    {
        for (uint64_t slot = most(region->start / TWZ_SLOT_SIZE, TWZ_SLOT_FIRST_FREE);
             slot < TWZ_VIEW_SLOTS && slot * TWZ_SLOT_SIZE < region->end; slot++) {
            if (TWZ_VIEW->entries[slot].mapped)
                twz_view_give_back(slot);
        }
    }
}

long memory_exec(twz_id map, twz_id program, twz_id stack)
{
    const struct layout empty = {.lowest_gap = SLOT_BASE(SLOT_FIRST_ARENA),
                                 .stack_start = STACK_END};
    const struct twz_view_entry arenas[] = {[TWZ_SLOT_PROGRAM] = {program, TWZ_RIGHTS},
                                            [TWZ_SLOT_STACK] = {stack, TWZ_RIGHTS}};
    const twz_id old = object_in(SLOT_MAP);
    if (TWZ_VIEW->header.map_slot != 0)
        give_back_slots();
    memory_exit();
    TWZ_VIEW->entries[TWZ_SLOT_STACK].rights = 0; /* the kernel gave twix one to start on */
    TWZ_VIEW->entries[SLOT_MAP] = (struct twz_view_entry){map, TWZ_RW};
    TWZ_VIEW->header.map_slot = 0;
    twz_syscall(TWZ_SYS_INVALIDATE_VIEW, 0, TWZ_USER_SLOTS, 0);
    space_discard(old);
    this_process->map = map;
    PUT(LAYOUT, empty);
    TWZ_VIEW->header.map_slot = SLOT_MAP;
    return PUT(MAP->arenas, arenas);
}

long stack_resize(void)
{
    const uint64_t size = least(most(soft_limit(RLIMIT_STACK), SMALLEST_STACK), LARGEST_STACK);
    const uintptr_t start = PAGE_DOWN(STACK_END - ARGUMENT_LIMIT - size), old = LAYOUT->stack_start;
    const struct twz_region *top = region_from(old);
    const struct twz_region more = {
        start, old, .flags = top == NULL || top->start != old ? TWZ_RW | REGION_STACK : top->flags};
    /* What lies above the thread stays, as the pages that are in use do on Linux. */
    const uintptr_t kept = least(start, PAGE_DOWN(this_thread()->user_rsp));
    if (start < old && is_unmapped(start, old)) {
        TRY(region_put(&more));
        LAYOUT->stack_start = start;
    } else if (start > old && kept > old && old != STACK_END) {
        TRY(regions_remove(old, kept));
        LAYOUT->stack_start = kept;
    }
    return 0;
}

long memory_copy(struct twz_view *view, twz_id view_id, bool borrows, twz_id *map)
{
    twz_id twix;
    *map = object_in(SLOT_MAP);
    TRY(twz_obj_copy(&twix, TWZ_RIGHTS | TWZ_DELETED | TWZ_VOLATILE, object_in(SLOT_TWIX)));
    TRY(leave_to(twix, view_id));
    view->entries[SLOT_TWIX].id = twix;
    if (borrows)
        return 0;
    TRY(tell_kernel(TWZ_MAP_COPY, 0, 0, (uintptr_t)map));
    view->entries[SLOT_MAP].id = *map;
    return leave_to(*map, view_id);
}

void memory_fork(void)
{
    EACH_REGION(region, 0, ADDRESS_LIMIT)
    {
        region_hold(region);
    }
}

void memory_child(void)
{
    if (!LAYOUT->treats_forks)
        return;
    LOCKED;
    for (const struct twz_region *region = region_from(0); region != NULL;) {
        const struct twz_region seen = *region;
        if (seen.flags & REGION_NOT_FORKED)
            unmap(seen.start, seen.end);
        else if (seen.flags & REGION_WIPED_AT_FORK)
            tell_kernel(TWZ_MAP_DISCARD, seen.start, seen.end, 0);
        region = region_from(seen.end);
    }
}
