/* An object, from the bottom of its 1 GiB: a null page, its data, and its FOT growing down. */
#ifndef TWZ_ABI_OBJECT_H
#define TWZ_ABI_OBJECT_H

#include <stdbool.h>
#include <stdint.h>
#include <twz/isa.h>

#define TWZ_PAGE_SIZE 4096UL
#define TWZ_NULL_PAGE_SIZE TWZ_PAGE_SIZE

typedef struct {
    uint64_t low;
    uint64_t high;
} twz_id;

static inline bool twz_id_equal(twz_id a, twz_id b)
{
    return ((a.low ^ b.low) | (a.high ^ b.high)) == 0;
}

static inline bool twz_id_is_null(twz_id id)
{
    return (id.low | id.high) == 0;
}

/* Rights: what an object allows, and what a view or an FOT entry requests */
#define TWZ_READ 1U
#define TWZ_WRITE 2U
#define TWZ_EXEC 4U
#define TWZ_RW (TWZ_READ | TWZ_WRITE)
#define TWZ_RIGHTS (TWZ_READ | TWZ_WRITE | TWZ_EXEC)

/* With the rights, when creating an object */
#define TWZ_PERSISTENT 0U    /* in NVM */
#define TWZ_VIEW_OBJECT 0x8U /* threads can run in it */
#define TWZ_VOLATILE 0x10U   /* in DRAM */
#define TWZ_PRIVATE 0x20U    /* other security contexts have only what they are granted */
#define TWZ_CONTEXT 0x40U    /* a security context; always private, and never with a chosen ID */
#define TWZ_THREAD 0x80U     /* a thread's state; only spawning creates one */
#define TWZ_CHOSEN_ID 0x100U /* the caller gives the ID, which is not 0 */

/* When deleting one: it can no longer be found, though existing mappings go on working */
#define TWZ_HIDDEN 0x200U
/* When creating one: it starts deleted, and tied to the calling thread's state, so that neither a
 * power cut nor the thread's death leaks it */
#define TWZ_DELETED 0x400U
#define TWZ_RESUMABLE 0x800U /* a view that is held, and gets a thread at each boot */
/* Never given, only shown: with checkpoints on, a volatile object lies in NVM and rolls back. */
#define TWZ_CHECKPOINTED 0x1000U

/* Bytes from an object's base that its metadata never reach */
#define TWZ_OBJECT_DATA_SIZE (TWZ_SLOT_SIZE - TWZ_NULL_PAGE_SIZE - (48UL << 20))
#define TWZ_OBJECT_META_SIZE 256

struct twz_object_info {
    twz_id id;       /* given */
    uint32_t flags;  /* as created, and the four above */
    uint32_t rights; /* of the caller's context */
    uint64_t pages;
};

/* Whole pages of an object. Offsets count from its bottom, so its base is at 4096. */
struct twz_range {
    twz_id id;
    uint64_t offset;
    uint64_t size;
};

#endif
