/* A map lays out addresses page by page, where a view's entry gives a whole slot to one object. It
 * is an object that a runtime writes and the kernel reads on a fault, and it governs each slot
 * whose entry in the view is empty or `mapped`.
 *
 * Adding a region needs no system call, and costs the same at any size. After removing or changing
 * one, TWZ_SYS_MAP brings the pages in line, and only then may its place in the table be reused.
 * The regions are a skip list, so that each change is one store and the kernel needs no lock. */
#ifndef TWZ_ABI_MAP_H
#define TWZ_ABI_MAP_H

#include <twz/abi/view.h>

#define TWZ_REGIONS 65536U
#define TWZ_REGION_LEVELS 8

/* With the rights, in a region's flags. The upper 16 bits are the runtime's. */
#define TWZ_REGION_SHARED 8U    /* stores reach the source; without it, they go to a copy */
#define TWZ_REGION_FILE 0x10U   /* the source is a file, as below */
#define TWZ_REGION_IN_NVM 0x20U /* an arena that is made for it is persistent */

/* A file is a row of objects, each with this many of its bytes from the base. The first word of the
 * first one's metadata is its size, and a page past that faults. */
#define TWZ_PART_SIZE (TWZ_OBJECT_DATA_SIZE & -TWZ_PAGE_SIZE)
#define TWZ_META_OFFSET (TWZ_NULL_PAGE_SIZE + TWZ_OBJECT_DATA_SIZE)

static inline twz_id twz_part_id(twz_id file, uint64_t part)
{
    file.high += part;
    return file;
}

struct twz_region {
    uint64_t start, end; /* whole pages */
    uint64_t origin;     /* the address that the source's base would have */
    twz_id source;       /* 0 for zeros */
    uint32_t flags;
    uint32_t library;
    uint16_t next[TWZ_REGION_LEVELS]; /* by `start`; 0 is the end */
};

struct twz_map {
    uint64_t library[16];
    struct twz_region regions[TWZ_REGIONS]; /* the first only heads the list */
    /* An arena is the object that has a slot's private pages, each at its offset in the slot. The
     * kernel makes one at the slot's first fault, and ties it to the map. */
    struct twz_view_entry arenas[TWZ_USER_SLOTS];
};

_Static_assert(sizeof(struct twz_region) == 64, "none crosses a page");

/* Where no region is, the metadata of these slots' objects can still be reached, so that what lies
 * there can hold invariant pointers. A `mapped` entry that names an object gives the same of it. */
static inline bool twz_slot_has_metadata(uint64_t slot)
{
    return slot < TWZ_SLOT_FIRST_FREE && slot != TWZ_SLOT_STACK;
}

enum twz_map_action {
    TWZ_MAP_DISCARD, /* frees private pages, and forgets the others */
    TWZ_MAP_PROTECT, /* gives the rights in `argument` to the pages that are there */
    TWZ_MAP_MOVE,    /* shares the private pages with the empty range at `argument` */
    TWZ_MAP_COUNT,   /* returns how many pages are there */
    /* Copies the map and its arenas, and stores the ID at `argument`. The copy is TWZ_DELETED. */
    TWZ_MAP_COPY,
};

struct twz_map_request {
    uint64_t action, start, size, argument;
};

#endif
