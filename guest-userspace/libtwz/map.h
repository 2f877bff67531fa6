/* libtwz's index of the view */
#ifndef LIBTWZ_MAP_H
#define LIBTWZ_MAP_H

#include <stddef.h>
#include <twz/abi/map.h>

/* In the header's library words */
enum view_word {
    VIEW_SLOTS_USED, /* counted from TWZ_SLOT_FIRST_FREE */
    VIEW_FREE_SLOT,
    VIEW_DURABLE, /* entries are written back as they change */
    VIEW_RESUME,  /* the function that goes on after a reboot */
};

void view_lock(void);
void view_unlock(void);
/* The chains are not kept durable, so a resumed view rebuilds them from its entries. */
void view_reindex(void);

static inline uint32_t *next_slot(uint32_t slot)
{
    return &TWZ_VIEW->entries[slot].library[0];
}

static inline uint16_t *bucket_of(twz_id id)
{
    return &TWZ_VIEW->buckets[TWZ_BUCKET_OF(id.low, id.high)];
}

/* 0 if it is not mapped; without the lock, also if a chain changed meanwhile */
static inline uint32_t find_slot(twz_id id, unsigned rights)
{
    uint32_t slot = __atomic_load_n(bucket_of(id), __ATOMIC_ACQUIRE);
    while (slot != 0 && !(twz_id_equal(TWZ_VIEW->entries[slot].id, id) &&
                          TWZ_VIEW->entries[slot].rights == rights))
        slot = *next_slot(slot);
    return slot;
}

/* NULL if no object is mapped there */
static inline struct twz_view_entry *entry_holding(const void *address)
{
    uint64_t slot = (uintptr_t)address / TWZ_SLOT_SIZE;
    if (slot < TWZ_VIEW_SLOTS && TWZ_VIEW->entries[slot].rights != 0)
        return &TWZ_VIEW->entries[slot];
    uint64_t map_slot = TWZ_VIEW->header.map_slot;
    struct twz_map *map = (struct twz_map *)(map_slot * TWZ_SLOT_SIZE + TWZ_NULL_PAGE_SIZE);
    bool has_arena = map_slot != 0 && slot < TWZ_USER_SLOTS && map->arenas[slot].rights != 0;
    return has_arena ? &map->arenas[slot] : NULL;
}

static inline bool valid_rights(unsigned rights)
{
    return (rights & ~TWZ_RIGHTS) == 0 && rights & TWZ_READ;
}

#endif
