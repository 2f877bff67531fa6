#ifndef KERNEL_VIEW_H
#define KERNEL_VIEW_H

#include <twz/abi/fault.h>
#include <twz/abi/view.h>

#include "object.h"

#define USER_LIMIT (TWZ_USER_SLOTS * TWZ_SLOT_SIZE)

/* The page tables of one view under one security context */
struct space {
    struct object *view;
    struct object *context;
    uint64_t root;
    struct space *sibling; /* of the same view */
    struct space *next;
};

/* Counts a thread into the view. NULL if memory is full. */
struct space *space_enter(struct object *view, struct object *context);
/* No core may still run in the view if this is its last thread. */
void space_leave(struct space *space);

struct resolution {
    struct object *holder; /* whose tables the slot links */
    struct object *object; /* which with the offset names the byte in every view */
    uint64_t offset;
    enum twz_cause cause;
};

static inline void *refuse(struct resolution *found, enum twz_cause cause)
{
    found->cause = cause;
    return NULL;
}

/* Makes a user address resident for an access with one of the rights, and gives its kernel address.
 * NULL with the cause if it cannot go ahead. It may take the kernel alone, and the address lasts
 * only until the next call. */
void *space_resolve(struct space *space, uint64_t address, unsigned access,
                    struct resolution *found);
/* The present leaf that a write to a user address would use, if no rights forbid that write.
 * Its object is then shared. */
uint64_t *space_writable_leaf(const struct space *space, uint64_t address);

void space_visit_links(const struct space *space,
                       void (*visit)(void *argument, const struct object *object, uint64_t slot),
                       void *argument);
/* Links an object with no rights, which the first fault adds. False if DRAM is full. */
bool space_hold(const struct space *space, uint64_t slot, struct object *object);

extern unsigned resumable_views;

/* Copies, because the program may be writing them. Either gives an empty one for what is absent. */
struct twz_view_entry entry_copy(const struct twz_view_entry *shared);
struct twz_view_entry view_entry(struct object *view, uint64_t slot);
void *view_reach(struct object *view, uint64_t offset);
void view_set_resumable(struct object *view, bool resumable);
void view_invalidate(struct object *view, uint64_t first, uint64_t count);
void context_invalidate(const struct object *context);
void fot_shootdown(void);
/* The object whose tables an address's slot links, or NULL */
struct object *space_object(const struct space *space, uint64_t address);

#endif
