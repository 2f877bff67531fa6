/* How checkpoints lie in NVM. References are byte offsets, as in store.h.
 *
 * The checkpoints' area has a header page and two rings. All else is in chunks, which are blocks of
 * the top order. Nothing records which of their frames are in use: a restore finds those that the
 * last checkpoint needs, and all the others are free again.
 *
 * With V the committed version, whatever is stamped V + 1 does not count yet, so it may reach the
 * NVM in any order. Every core fences, and then one store of `version` commits it all. */
#ifndef TWZ_ABI_CHECKPOINT_STORE_H
#define TWZ_ABI_CHECKPOINT_STORE_H

#include <twz/abi/fault.h>
#include <twz/abi/store.h>

enum twz_ring { TWZ_RING_CONSOLE, TWZ_RING_CLIENT, TWZ_RINGS };
#define TWZ_RING_LIMIT 0x40000UL /* each is the largest power of two that fits, up to this */
#define TWZ_ENDED 0x100UL

struct twz_checkpoint_header {
    uint64_t version; /* 0 if there is no checkpoint */
    uint64_t root_frames;
    uint64_t sent[TWZ_RINGS]; /* bytes that have left the machine; never rolled back */
    uint64_t reserved[4];

    uint64_t chunks; /* their descriptors' list, which changes only through the journal */
    uint64_t more_reserved[7];

    struct twz_checkpoint_globals {
        uint64_t program;
        uint64_t ended; /* TWZ_ENDED with the exit status, and then nothing else is left */
        uint64_t time;  /* the TSC */
        uint64_t threads_spawned;
        uint64_t modules;
        uint64_t written[TWZ_RINGS]; /* bytes that may leave once this is committed */
        uint64_t boot_time;          /* the seconds from TWZ_EPOCH until the TSC was 0 */
    } globals[2];                    /* by the version's lowest bit */

    char module_names[16][40]; /* in the order of their slots */
};

enum twz_root_kind {
    /* An object. Its backups are chains of frames, each starting with the next one's reference.
     * They hold a twz_saved_object; the serials of what it ties, and 0; for each address space
     * of a view, 1, its context's serial, pairs of an object's serial and its slot, and 0; 0; and
     * for a live thread's state a twz_saved_thread. */
    TWZ_ROOT_OBJECT,
    /* 2 MiB of an object's protections. Chains as above, with the rights that are denied to each
     * page, in four bits. */
    TWZ_ROOT_PROTECTION,
    /* A page. The backup with version V counts; or else the second, if its version is 0, which
     * makes it the page that the program uses; or else the latest. */
    TWZ_ROOT_PAGE,
};

/* It is part of checkpoints `born` to `died` - 1. Frames of roots are in a list, each with the next
 * one's reference in place of its first root. */
struct twz_root {
    uint64_t life;   /* born, or 0 if it is free; died in the upper half, or 0 */
    uint64_t serial; /* of its object */
    uint64_t place;  /* an offset in the object, with the kind in its low bits */
    uint64_t scratch;
    struct twz_backup {
        uint64_t frame;
        uint64_t version;
    } backups[2];
};

#define TWZ_SAVED_ARENA (1UL << 32) /* its pages get their protection from a map */

struct twz_saved_object {
    twz_id id, owner;
    uint64_t flags; /* the object's, and the one above */
    uint64_t has_thread;
};

#define TWZ_SAVED_EXPENDABLE 1U
#define TWZ_SAVED_LISTENER 2U
#define TWZ_SAVED_ASLEEP 4U
#define TWZ_SAVED_KEEPS_FRAME 8U /* waking gives it no result */
#define TWZ_SAVED_CYCLES 0x10U
#define TWZ_SAVED_IDENTITY 0x20U

/* The serials of its attached contexts follow, with 0 for the root context. With TWZ_SAVED_CYCLES
 * come its cycles and the cores that it is kept from, and with TWZ_SAVED_IDENTITY that structure.
 * Last, for each word that it sleeps on, the object's serial and the offset below the
 * operation's index. */
struct twz_saved_thread {
    char floating_point[512];
    struct twz_registers registers;
    uint64_t fs, gs, fault_entry, fault_stack, fault_stack_size, linux_entry;
    uint64_t signals, seat, flags, deadline;
    uint64_t view, context, attached, waits;
    uint32_t user, group;
};

_Static_assert(sizeof(struct twz_checkpoint_header) == 896, "layout");
_Static_assert(sizeof(struct twz_root) == 64, "its stores persist in order: it is one cache line");
_Static_assert(sizeof(struct twz_saved_thread) == 776, "layout");

#endif
