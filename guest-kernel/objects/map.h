/* The addresses that a view's map governs: see <twz/abi/map.h>. */
#ifndef KERNEL_MAP_H
#define KERNEL_MAP_H

#include <twz/abi/map.h>

#include "view.h"

/* map.c. NULL if the view has none, or the context may not change it. */
struct object *map_of(const struct space *space);
struct twz_view_entry map_entry(struct object *map, uint64_t slot);
/* NULL if the slot has none yet. Beside other cores, so it is if this or the next must make one. */
struct object *arena_in(struct object *map, uint64_t slot, struct object *context);
/* Makes it if need be. NULL if memory is full. */
struct object *arena_for(struct object *map, uint64_t slot, struct object *context, bool in_nvm);
/* Each is an action of TWZ_SYS_MAP, on a range that has been checked. Moving and copying need
 * the kernel alone. */
int64_t map_change(struct object *map, struct object *context,
                   const struct twz_map_request *request);
/* The copy is held, and not yet published. */
int map_copy(struct object *map, struct object *context, struct object **result);

/* map_faults.c. As space_resolve, but the caller links found->holder. */
void *map_resolve(struct object *map, struct object *context, uint64_t address, unsigned access,
                  struct twz_view_entry named, struct resolution *found);

#endif
