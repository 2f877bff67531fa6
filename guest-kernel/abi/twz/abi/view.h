/* A view lists what lies in each slot. Programs write it, and the kernel reads it on a page fault.
 * Adding an entry needs no system call; changing or removing one needs TWZ_SYS_INVALIDATE_VIEW. */
#ifndef TWZ_ABI_VIEW_H
#define TWZ_ABI_VIEW_H

#include <twz/abi/object.h>

#define TWZ_SLOT_PROGRAM 0U
#define TWZ_SLOT_STACK 1U
#define TWZ_SLOT_VIEW 2U
/* The slots between are a runtime's, such as twix. The first program may be linked for one. */
#define TWZ_SLOT_FIRST_FREE 32U

/* Addresses end here. Only a map reaches past the view's own slots; see <twz/abi/map.h>. */
#define TWZ_USER_SLOTS (1U << 17)

#define TWZ_STACK_SIZE (8UL << 20)
#define TWZ_TRANSLATIONS 1024U
#define TWZ_MAX_RESUMABLE 256U /* views; every boot must find room for their threads */

/* With the rights of a slot below TWZ_SLOT_FIRST_FREE: from there on, an absent page stays so. */
#define TWZ_REACH(mebibytes) ((uint32_t)(mebibytes) << 16)

struct twz_view_entry {
    twz_id id;
    uint32_t rights; /* none in an empty entry, so write it last */
    uint32_t library[2];
    uint32_t mapped; /* not 0 if the map governs the slot all the same */
};

struct twz_view_header {
    /* The kernel sets these when the view gets its first thread. */
    uint32_t boot; /* differs from one boot to the next, and is below 2^30 */
    uint32_t lock; /* libtwz's; cleared */

    /* Where a resumable view's thread starts after a reboot, with the argument in RDI */
    uint64_t resume_entry, resume_stack, resume_argument;

    uint32_t library[6];
    uint32_t map_slot;    /* where the view's map is, or 0 */
    uint32_t checkpoints; /* the kernel's, like `boot` */
};
#define TWZ_CHECKPOINTS_ON 1U
#define TWZ_CHECKPOINTS_RESTORED 2U

struct twz_view {
    uint64_t translations[TWZ_TRANSLATIONS]; /* libtwz's cache, which a shootdown zeroes */
    struct twz_view_header header;
    struct twz_view_entry entries[TWZ_VIEW_SLOTS];
    /* From IDs to slots: chains through library[0], which slot 0 ends. The FOT walker reads them.
     */
    uint16_t buckets[TWZ_VIEW_BUCKETS];
};

_Static_assert(sizeof(struct twz_view_header) == 64, "layout");
_Static_assert(sizeof(struct twz_view_entry) == TWZ_TABLE_ENTRY_SIZE &&
                   TWZ_RIGHTS == TWZ_FOT_RIGHTS &&
                   __builtin_offsetof(struct twz_view, entries) % TWZ_TABLE_ENTRY_SIZE == 0,
               "as the walker reads it");

#define TWZ_VIEW ((struct twz_view *)(TWZ_SLOT_VIEW * TWZ_SLOT_SIZE + TWZ_NULL_PAGE_SIZE))

#endif
