/* What programs and the host see of whole-system checkpoints. docs/checkpoints.md explains them. */
#ifndef TWZ_ABI_CHECKPOINT_H
#define TWZ_ABI_CHECKPOINT_H

#include <stdint.h>

struct twz_checkpoint_info {
    uint64_t version;  /* of the last checkpoint; 0 before the first */
    uint64_t restored; /* the boot's number if it began with a restore, or 0 */
};

/* For TWZ_SYS_CHECKPOINT */
#define TWZ_CHECKPOINT_WAIT 1U     /* until either field differs from what was given */
#define TWZ_CHECKPOINT_NOW 2U      /* do not wait for the interval */
#define TWZ_CHECKPOINT_LISTENER 4U /* from now on, the thread runs first after a restore */
#define TWZ_CHECKPOINT_RESTORE 8U  /* with WAIT: only `restored` counts */

#define TWZ_MESSAGE_LIMIT 2048 /* bytes in a message, or in one write to a console that is held */

/* The boot image has these in a file of this name, if it has a client or checkpoints. */
#define TWZ_SETTINGS_FILE "checkpoint"
struct twz_checkpoint_settings {
    uint64_t period;  /* of core 0's timer, in local APIC ticks; 0 for no checkpoints */
    uint64_t ticks;   /* of those, from one checkpoint to the next */
    uint64_t program; /* a hash of its source, name and arguments */
    uint64_t adr;     /* the caches are lost in a power cut */
    uint64_t synchrony;
    uint64_t hot_pages, hot_faults, cold_after;
    uint64_t has_client;
    uint64_t same_run; /* a program that has ended is not started again */
};

enum twz_saved_kind {
    TWZ_SAVED_CONTEXT,
    TWZ_SAVED_THREAD,
    TWZ_SAVED_CONNECTION,
    TWZ_SAVED_NOTIFICATION,
    TWZ_SAVED_OBJECT,
    TWZ_SAVED_VIEW,
    TWZ_SAVED_KINDS,
};

enum twz_outcome { TWZ_COMMITTED, TWZ_POSTPONED, TWZ_NO_ROOM, TWZ_RESTORED };

/* The kernel appends one to the host's file "checkpoints" after each pause and each restore. Times
 * are cycles, and moments count from this boot. */
struct twz_checkpoint_report {
    uint64_t outcome, version;
    uint64_t began, stopped, tree_saved, pages_saved, ended;
    uint64_t others;         /* the longest that another core worked on pages */
    uint64_t faults;         /* pages copied on a write since the last pause */
    uint64_t hot, hot_dirty; /* pages in DRAM, and those of them that were copied */
    uint64_t warmed, cooled; /* pages that moved to DRAM, and back */
    uint64_t pages, frames;  /* of checkpointed memory, and of NVM with the backups */
    struct twz_tally {
        uint64_t count, cycles;
    } saved[TWZ_SAVED_KINDS][2]; /* again, and for the first time; a restore uses the second */
};

#endif
