/* The skip list of regions. The kernel may be reading it, so each step is one store that leaves a
 * true list, and a region that is unlinked is reused only after a system call. */
#include <sys/mman.h>

#include "../entry/task.h"
#include "memory.h"

#define HEAD (&MAP->regions[0])
#define SET(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

typedef struct twz_region *trail[TWZ_REGION_LEVELS];

static unsigned levels_of(const struct twz_region *region)
{
    return least(1 + __builtin_ctzl(region - MAP->regions) / 2, TWZ_REGION_LEVELS);
}

/* At each level, the last region that starts below the address */
static void find_trail(uintptr_t address, trail before)
{
    struct twz_region *at = HEAD;
    for (int level = TWZ_REGION_LEVELS - 1; level >= 0; level--) {
        for (unsigned next; (next = at->next[level]) != 0 && MAP->regions[next].start < address;)
            at = &MAP->regions[next];
        before[level] = at;
    }
}

struct twz_region *region_from(uintptr_t address)
{
    trail before;
    find_trail(address, before);
    return before[0]->end > address ? before[0] : region_after(before[0]);
}

bool is_mapped(uintptr_t start, uintptr_t end)
{
    for (const struct twz_region *region = region_from(start);
         start < end && region != NULL && region->start <= start; region = region_after(region))
        start = region->end;
    return start >= end;
}

bool is_unmapped(uintptr_t start, uintptr_t end)
{
    const struct twz_region *next = region_from(start);
    return next == NULL || next->start >= end;
}

void lock_range(uintptr_t start, uintptr_t end)
{
    if (!is_sharing())
        return;
    lock_inner(&LAYOUT->lock);
    bool maps_file = false;
    EACH_REGION(region, start, end)
    {
        maps_file |= inode_of(region) != NULL;
    }
    if (maps_file)
        lock_whole();
}

long tell_kernel(enum twz_map_action action, uintptr_t start, uintptr_t end, uint64_t argument)
{
    const struct twz_map_request request = {action, start, end - start, argument};
    return twz_syscall(TWZ_SYS_MAP, (uintptr_t)&request, 0, 0);
}

static bool may_write_source(const struct twz_region *region)
{
    return (region->flags & (TWZ_REGION_SHARED | REGION_NEVER_WRITABLE)) == TWZ_REGION_SHARED;
}

void region_hold(const struct twz_region *region)
{
    struct inode *inode = inode_of(region);
    if (inode != NULL) {
        inode_hold(inode)->regions++;
        inode->writing_regions += may_write_source(region);
    }
}

void region_release(const struct twz_region *region)
{
    struct inode *inode = inode_of(region);
    if (inode != NULL) {
        if (may_write_source(region) && inode->writing_regions == 1)
            inode_note_stores(inode);
        inode->regions--;
        inode->writing_regions -= may_write_source(region);
        inode_release(inode);
    }
}

static struct twz_region *region_new(const struct twz_region *contents)
{
    const uint32_t reused = LAYOUT->free_region;
    struct twz_region *region = &MAP->regions[reused != 0 ? reused : LAYOUT->regions_made + 1];
    const uint32_t next_free = reused != 0 ? region->library : 0;
    if (LAYOUT->region_count >= REGION_LIMIT || copy(region, contents, sizeof *region) < 0)
        return NULL;
    LAYOUT->free_region = next_free;
    LAYOUT->regions_made += reused == 0;
    LAYOUT->region_count++;
    region_hold(region);
    return region;
}

static void region_free(struct twz_region *region)
{
    region_release(region);
    region->library = LAYOUT->free_region;
    LAYOUT->free_region = region - MAP->regions;
    LAYOUT->region_count--;
}

/* Puts `added`, or nothing, in place of the regions after the trail that start below `end`. */
static void relink(trail before, uintptr_t end, struct twz_region *added)
{
    uint16_t after[TWZ_REGION_LEVELS];
    for (unsigned level = 0; level < TWZ_REGION_LEVELS; level++) {
        after[level] = before[level]->next[level];
        while (after[level] != 0 && MAP->regions[after[level]].start < end)
            after[level] = MAP->regions[after[level]].next[level];
    }
    const unsigned levels = added == NULL ? 0 : levels_of(added);
    for (unsigned level = 0; level < levels; level++)
        added->next[level] = after[level];
    for (unsigned level = TWZ_REGION_LEVELS; level-- > 0;)
        SET(before[level]->next[level], level < levels ? added - MAP->regions : after[level]);
}

static long split(uintptr_t address)
{
    trail before;
    find_trail(address, before);
    struct twz_region *first = before[0];
    if (first->end <= address)
        return 0;
    struct twz_region *second = region_new(first);
    if (second == NULL)
        return -ENOMEM;
    second->start = address;
    relink(before, address, second);
    SET(first->end, address);
    return 0;
}

long split_at(uintptr_t start, uintptr_t end)
{
    TRY(split(start));
    return split(end);
}

static bool continues(const struct twz_region *first, const struct twz_region *second)
{
    return first != HEAD && first->end == second->start && first->flags == second->flags &&
           first->library == second->library &&
           (first->library == 0 || first->origin == second->origin);
}

static long replace(uintptr_t start, uintptr_t end, const struct twz_region *wanted)
{
    trail before;
    find_trail(start, before);
    struct twz_region *old = region_after(before[0]);
    const bool is_empty = before[0]->end <= start && (old == NULL || old->start >= end);
    if (is_empty && wanted != NULL && continues(before[0], wanted)) {
        SET(before[0]->end, end);
        return 0;
    }
    if (!is_empty) {
        TRY(split_at(start, end));
        old = region_after(before[0]);
    }
    struct twz_region *added = wanted == NULL ? NULL : region_new(wanted);
    if (wanted != NULL && added == NULL)
        return -ENOMEM;
    relink(before, end, added);
    if (!is_empty)
        tell_kernel(TWZ_MAP_DISCARD, start, end, 0);
    for (struct twz_region *next; old != NULL && old->start < end; old = next) {
        next = region_after(old);
        region_free(old);
    }
    return 0;
}

long region_put(const struct twz_region *region)
{
    return replace(region->start, region->end, region);
}

long regions_remove(uintptr_t start, uintptr_t end)
{
    return replace(start, end, NULL);
}

/* Joins the two regions that meet there, if they can be one, and gives the second. */
static struct twz_region *join_at(uintptr_t address)
{
    trail before;
    find_trail(address, before);
    struct twz_region *second = region_after(before[0]);
    if (second == NULL || !continues(before[0], second))
        return NULL;
    SET(before[0]->end, second->end);
    relink(before, second->start + 1, NULL);
    return second;
}

long regions_change(uintptr_t start, uintptr_t end, uint32_t mask, uint32_t flags)
{
    TRY(split_at(start, end));
    EACH_REGION(region, start, end)
    {
        SET(region->flags, (region->flags & ~mask) | flags);
    }
    struct twz_region *joined[] = {join_at(end), join_at(start)};
    tell_kernel(TWZ_MAP_PROTECT, start, mask & TWZ_RIGHTS ? end : start, flags & TWZ_RIGHTS);
    for (unsigned n = 0; n < 2; n++) {
        if (joined[n] != NULL)
            region_free(joined[n]);
    }
    return 0;
}

const struct twz_map *map_of(const struct process *process)
{
    return process->zombie ? NULL : twz_obj_map(process->map, TWZ_READ);
}

static uint64_t pages_of_arenas(const struct twz_map *map)
{
    uint64_t pages = 0, slot = 0;
    for (unsigned n = map->regions[0].next[0]; n != 0; n = map->regions[n].next[0]) {
        const struct twz_region *region = &map->regions[n];
        for (slot = most(slot, region->start / TWZ_SLOT_SIZE);
             region->flags & TWZ_READ && slot * TWZ_SLOT_SIZE < region->end; slot++) {
            struct twz_object_info info;
            if (map->arenas[slot].rights != 0 && twz_obj_info(map->arenas[slot].id, &info) == 0)
                pages += info.pages;
        }
    }
    return pages;
}

uint64_t resident_pages(const struct process *process)
{
    if (process == this_process && !process->zombie)
        return tell_kernel(TWZ_MAP_COUNT, 0, ADDRESS_LIMIT, 0);
    const struct twz_map *map = map_of(process);
    if (map == NULL)
        return 0;
    uint64_t pages = pages_of_arenas(map);
    twz_obj_unmap(map);
    return pages;
}
