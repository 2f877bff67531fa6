/* Reading and changing an object's foreign object table. `holder` is any address in the object. */
#ifndef TWZ_FOT_H
#define TWZ_FOT_H

#include <twz/abi/fot.h>
#include <twz/object.h>

#ifdef __cplusplus
extern "C" {
#endif

static inline struct twz_fot_entry *twz_fot_entry(const void *holder, uint64_t index)
{
    uintptr_t top = ((uintptr_t)holder & -TWZ_SLOT_SIZE) + TWZ_SLOT_SIZE;
    return (struct twz_fot_entry *)top - 1 - index;
}

/* The index of an entry for the target, added and made durable if there was none, or an error */
long twz_fot_intern(const void *holder, twz_id target, unsigned rights);
/* Adds an entry whose target is found by name each time that it misses the caches; see
 * <twz/name.h>. The name is a string in the holder's object, which this makes durable. */
long twz_fot_add_name(const void *holder, const char *name, unsigned resolver, unsigned rights);
/* The entry's present target */
int twz_fot_get(const void *holder, uint64_t index, twz_id *target, unsigned *rights);
/* Changes every pointer that uses the entry, atomically also across a power cut. */
int twz_fot_retarget(const void *holder, uint64_t index, twz_id target, unsigned rights);
int twz_fot_free(const void *holder, uint64_t index);

#ifdef __cplusplus
}
#endif

#endif
