/* An object's foreign object table. Entry N lies N + 1 entries below the object's top, and the
 * place of entry 0 is kept for metadata. */
#ifndef TWZ_ABI_FOT_H
#define TWZ_ABI_FOT_H

#include <twz/abi/object.h>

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

#endif
