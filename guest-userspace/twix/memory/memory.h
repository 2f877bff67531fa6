/* A process's memory. Everything here needs the lock. */
#ifndef TWIX_MEMORY_H
#define TWIX_MEMORY_H

#include <twz/abi/twix.h>
#include <twz/pfs.h>

#include "../twix.h"

/* Taken from the top of the stack's slot */
#define ARGUMENT_LIMIT 0x110000UL

extern bool heap_in_nvm;

static inline twz_id object_in(unsigned slot)
{
    return TWZ_VIEW->entries[slot].id;
}

/* A new object for the slot, which lasts until it is given up or the process ends */
long private_object(unsigned slot, twz_id *id);
void give_up_object(twz_id id);
/* Within one slot */
struct twz_range range_at(uintptr_t start, uintptr_t end);

/* Gives a child's view its own objects. */
long memory_copy(struct twz_view *view, twz_id view_id, bool only_twix);
void memory_fork(void);
void memory_exec(twz_id program, twz_id stack, uintptr_t heap_start);
void memory_exit(void);

/* shared_maps.c */
struct inode;
long map_shared(struct inode *inode, uint64_t offset, size_t size, unsigned rights);
long unmap_shared(uintptr_t start, uintptr_t end);
long protect_shared(uintptr_t start, unsigned rights);
void unmap_all_shared(void);

/* pfs_maps.c */
long pfs_map(pfs_handle handle, uint64_t offset, size_t size, unsigned rights);

#endif
