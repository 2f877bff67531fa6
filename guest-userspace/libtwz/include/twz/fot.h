/* An object's foreign object table. Entry N lies N + 1 entries below the object's top, and the
 * place of entry 0 is kept for metadata. `holder` is any address in the object. */
#ifndef TWZ_FOT_H
#define TWZ_FOT_H

#include <twz/object.h>

#ifdef __cplusplus
extern "C" {
#endif

/* With the rights, in `state`, beside what <twz/isa.h> defines. An entry never used has 0. */
#define TWZ_FOT_TAKEN 0x200U /* being written, or holding a retargeted entry's ID */
#define TWZ_FOT_FREE 0x400U
#define TWZ_FOT_NAMED                                                                              \
    0x800U /* not VALID: the ID's low word is a name's offset, its high a resolver */
#define TWZ_FOT_FRESH 0x1000U    /* perhaps not durable yet, so no other store may share it */
#define TWZ_FOT_VERSION 0x10000U /* bits 16 to 31 count retargetings */

struct twz_fot_entry {
    twz_id id;
    uint64_t state;
    uint64_t next_free;
};
_Static_assert(sizeof(struct twz_fot_entry) == TWZ_TABLE_ENTRY_SIZE, "as the walker reads it");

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
