/* The kernel's locks, and the order in which they are taken. Taking one out of order is a panic.
 *
 * A core enters the kernel either beside others or alone. Beside others it may add to what exists,
 * and change one object's pages, under the locks below. Whatever ends an object, a link, a space or
 * a thread needs the kernel alone, so those may be read with no further lock. A core that is alone,
 * as the only one always is, skips the other locks. */
#ifndef KERNEL_LOCK_ORDER_H
#define KERNEL_LOCK_ORDER_H

#include <stdbool.h>
#include <stdint.h>

enum rank {
    /* These may be shared. */
    LOCK_KERNEL,
    LOCK_REGIONS, /* of a map, while the kernel follows their list */
    LOCK_ARENA,   /* an arena's pages: shared to use and add them, owned to change them */
    LOCK_OBJECT,  /* the same for any other object */
    /* These may not. */
    LOCK_SECOND_OBJECT, /* of a copy's two, the one at the higher address */
    LOCK_LEAF,          /* one page */
    LOCK_TREE,          /* adding objects, links, ties and loans */
    LOCK_STORE,         /* the NVM's journal and allocators, and the checkpoint's pages and roots */
    LOCK_SLEEPERS,      /* one bucket of them */
    LOCK_DEADLINES,
    LOCK_RUN_QUEUE,
    LOCK_CHANGES, /* what the next checkpoint must save, and whom it must wait for */
    LOCK_STOCK,   /* one core's free frames */
    LOCK_FRAMES,
    RANKS,
};

/* First come, first served */
struct lock {
    uint16_t next, serving;
    bool owned; /* of one that may be shared: keeps sharers out */
};

/* What one core holds */
struct holdings {
    bool beside_others;
    bool changes_pages;     /* so it owns the objects that it reaches, and does not share them */
    uint32_t ranks, shared; /* a bit for each */
    struct lock *locks[RANKS];
};

#endif
