/* Creating and mapping objects. Functions that return int give 0 or a negative enum twz_error. */
#ifndef TWZ_OBJECT_H
#define TWZ_OBJECT_H

#include <twz/abi/view.h>

#ifdef __cplusplus
extern "C" {
#endif

/* `flags` has the rights, and TWZ_PERSISTENT or TWZ_VOLATILE. */
int twz_obj_create(twz_id *id, unsigned flags);
/* The same, as a copy. Within one kind of memory, pages are shared until they are written. */
int twz_obj_copy(twz_id *id, unsigned flags, twz_id source);
/* The object goes once no address space has touched it through a current mapping, and no tie holds
 * it. `flags` is 0 or TWZ_HIDDEN. */
int twz_obj_delete(twz_id id, unsigned flags);
/* Makes `id` last at least as long as `holder`. Ties are counted, and cannot form a cycle. */
int twz_obj_tie(twz_id id, twz_id holder);
int twz_obj_untie(twz_id id, twz_id holder);
/* Ties an object that this thread created with TWZ_DELETED to `holder` instead of to the thread. */
int twz_obj_hand_over(twz_id id, twz_id holder);
/* To TWZ_PERSISTENT or TWZ_VOLATILE memory, under any mappings */
int twz_obj_move(twz_id id, unsigned memory);
int twz_obj_info(twz_id id, struct twz_object_info *info);

/* Copies pages and their protection from another object, as twz_obj_copy does. If memory fills,
 * some are copied and the rest are zero. */
int twz_obj_copy_range(struct twz_range to, twz_id source, uint64_t offset);
/* Frees pages, which then read as zeros and have no protection. */
int twz_obj_discard(struct twz_range range);
/* Limits the rights to some pages, in every view, until the next boot. */
int twz_obj_protect(struct twz_range range, unsigned rights);

/* An ID that depends only on the name, for TWZ_CHOSEN_ID */
twz_id twz_id_from_name(const char *name);

/* Maps an object, without the kernel, and gives its base. The same ID and rights give the same
 * slot. Whether the object exists or allows the rights shows on first touch. NULL on error. */
void *twz_obj_map(twz_id id, unsigned rights);
/* Creates an object and maps it. */
void *twz_obj_new(unsigned flags);
/* Maps the object of that name, after creating it if there was none. */
void *twz_obj_open(const char *name, unsigned flags);
/* Frees the slot that holds `address`. */
int twz_obj_unmap(const void *address);

/* The header of the object that holds `address`, just above its null page */
static inline void *twz_obj_base(const void *address)
{
    return (void *)(((uintptr_t)address & -TWZ_SLOT_SIZE) + TWZ_NULL_PAGE_SIZE);
}

/* Room for facts about the data, such as a file's size. libtwz does not use it. */
static inline void *twz_obj_meta(const void *address)
{
    return (char *)twz_obj_base(address) + TWZ_OBJECT_DATA_SIZE;
}

int twz_obj_id(const void *address, twz_id *id);

#ifdef __cplusplus
}
#endif

#endif
