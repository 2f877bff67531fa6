/* A process's memory is a map (<twz/abi/map.h>): twix keeps its regions, and the kernel its pages.
 * Everything here needs the whole lock, or for anonymous private memory lock_range. */
#ifndef TWIX_MEMORY_H
#define TWIX_MEMORY_H

#include <twz/abi/twix.h>

#include "../fs/pfs.h"

#define LOWEST_ADDRESS 0x10000UL
#define ADDRESS_LIMIT (TWZ_USER_SLOTS * TWZ_SLOT_SIZE - TWZ_PAGE_SIZE)
#define STACK_END ((TWZ_SLOT_STACK + 1) * TWZ_SLOT_SIZE)
#define ARGUMENT_LIMIT 0x110000UL /* taken from the top of the stack's slot */
#define REGION_LIMIT 65530        /* Linux's max_map_count */

/* twix's own flags of a region */
#define REGION_NEVER_WRITABLE 0x10000U
#define REGION_NOT_FORKED 0x20000U
#define REGION_WIPED_AT_FORK 0x40000U
#define REGION_STACK 0x80000U
#define REGION_HEAP 0x100000U
#define REGION_PACKED 0x200000U /* its source is the archive, which has its inode's bytes */

/* In the map, which a child shares after vfork */
struct layout {
    struct twz_mutex lock;
    uint32_t regions_made, region_count, free_region;
    bool treats_forks; /* some region may have a flag for them */
    uintptr_t lowest_gap;
    uintptr_t heap_start, heap_end, stack_start;
    uintptr_t environment, environment_end;
};
_Static_assert(sizeof(struct layout) <= sizeof((struct twz_map *)0)->library, "it fits");

#define MAP ((struct twz_map *)SLOT_BASE(SLOT_MAP))
#define LAYOUT ((struct layout *)MAP->library)

extern bool heap_in_nvm;

static inline twz_id object_in(unsigned slot)
{
    return TWZ_VIEW->entries[slot].id;
}

static inline struct inode *inode_of(const struct twz_region *region)
{
    return region->library == 0 ? NULL
                                : (struct inode *)(SLOT_SHARED * TWZ_SLOT_SIZE + region->library);
}

static inline uint32_t reference_to(const struct inode *inode)
{
    return (uintptr_t)inode % TWZ_SLOT_SIZE;
}

static inline struct twz_region *region_after(const struct twz_region *region)
{
    return region->next[0] == 0 ? NULL : &MAP->regions[region->next[0]];
}

#define EACH_REGION(region, from, to)                                                              \
    for (struct twz_region * (region) = region_from(from);                                         \
         (region) != NULL && (region)->start < (to); (region) = region_after(region))

/* regions.c */
struct twz_region *region_from(uintptr_t address); /* the first that ends above it; no lock */
bool is_mapped(uintptr_t start, uintptr_t end);    /* all of it */
bool is_unmapped(uintptr_t start, uintptr_t end);
/* Makes a shared lock enough for changing that range, as one that maps no file needs. */
void lock_range(uintptr_t start, uintptr_t end);
long split_at(uintptr_t start, uintptr_t end);
/* Each replaces what was there, and frees its pages. The region takes a hold of its inode. */
long region_put(const struct twz_region *region);
long regions_remove(uintptr_t start, uintptr_t end);
/* Changes the flags in `mask`, and brings the pages in line. */
long regions_change(uintptr_t start, uintptr_t end, uint32_t mask, uint32_t flags);
void region_hold(const struct twz_region *region);
void region_release(const struct twz_region *region);
long tell_kernel(enum twz_map_action action, uintptr_t start, uintptr_t end, uint64_t argument);
/* Another process's, mapped until the caller unmaps it */
const struct twz_map *map_of(const struct process *process);

/* addresses.c */
long find_room(size_t size);
long find_low_room(size_t size);
/* Keeps libtwz out of the range's slots. It fails if twix or libtwz uses one. */
long claim_range(uintptr_t start, uintptr_t end);
void give_back_range(uintptr_t start, uintptr_t end); /* the slots that no region uses */
bool fits_limits(size_t more, uint32_t flags);

/* mappings.c */
unsigned rights_for(int protection);
uint32_t private_flags(unsigned rights);
/* Gives the address. `flags` are mmap's. */
long map_inode(uintptr_t start, size_t size, unsigned rights, int flags, struct inode *inode,
               uint64_t offset, bool may_write);
long unmap(uintptr_t start, uintptr_t end);
void populate(uintptr_t start, uintptr_t end);

/* pfs_maps.c. The region has its range and flags. */
void window_note_stores(const struct inode *window);
long pfs_map(pfs_handle handle, uint64_t offset, struct twz_region region);
long pfs_extend(const struct twz_region *last, uintptr_t start, uintptr_t end);

/* spaces.c. An object for a slot of the map that an exec is building */
long space_new(twz_id *map);
long arena_new(twz_id map, unsigned slot, twz_id *id);
void space_discard(twz_id map);
long memory_exec(twz_id map, twz_id program, twz_id stack);
long stack_resize(void); /* to the limit */
/* Gives a child's view its own twix and, unless it borrows, its own map. */
long memory_copy(struct twz_view *view, twz_id view_id, bool borrows, twz_id *map);
void memory_fork(void);  /* in the parent, once the child exists */
void memory_child(void); /* in the child */
void memory_exit(void);

#endif
