/* twzkv and unixkv: a hash index whose slots point to keys and values in any data areas. Lookups
 * hand out direct pointers and take no lock, so deleted data is never reused.
 *
 * Insert: append the key and value; write back; fence; fill a slot, state last; write back; fence.
 * Delete: one store to the state; write back; fence.
 * Grow:   fill a new table; write back; fence; name it with one store; write back; fence.
 * A slot is half a cache line, and stores to one line persist in order. So each operation is
 * atomic, and durable when it returns. */
#ifndef LIB_KV_H
#define LIB_KV_H

#if __STDC_HOSTED__
#include <sched.h>
#endif
#include <twz/persist.h>
#include <twz/string.h>
#include <twz/sync.h>

#include "links.h"

#define KV_FIRST_BITS 6
#define KV_EMPTY 0U
#define KV_DELETED 1U
#define KV_LIVE 0x80000000U /* over 31 bits of the hash */

struct kv_slot {
    link_t key, value;
    uint32_t key_size, value_size;
    uint32_t state;
    uint32_t unused;
};

/* The start of a zeroed object or file. Each table follows the one before, and has twice its slots.
 */
struct kv_index {
    uint64_t growths;
    uint64_t taken;
    struct twz_mutex writer;
    _Alignas(TWZ_CACHE_LINE) struct kv_slot slots[];
};

/* Likewise */
struct kv_data {
    uint64_t used;
    _Alignas(TWZ_CACHE_LINE) char bytes[];
};

/* Handles, not themselves persistent. `room` is the size of the object or file. */
struct kv {
    struct links links;
    struct kv_index *index;
    uint64_t room;
    void (*lock)(struct twz_mutex *mutex, bool take);
};

struct kv_area {
    struct kv_data *data;
    uint64_t room;
    uint64_t file;
};

struct kv_item {
    const void *bytes;
    uint32_t size;
};

struct kv_table {
    struct kv_slot *slots;
    uint64_t mask;
};

INLINE struct kv_table kv_table(struct kv_index *index, uint64_t growths)
{
    uint64_t count = 1UL << (KV_FIRST_BITS + growths);
    return (struct kv_table){index->slots + count - (1UL << KV_FIRST_BITS), count - 1};
}

INLINE uint32_t kv_hash(struct kv_item key)
{
    uint64_t hash = 0xcbf29ce484222325; /* FNV-1a, and a final mix for the low bits */
    for (uint32_t i = 0; i < key.size; i++)
        hash = (hash ^ ((const unsigned char *)key.bytes)[i]) * 0x100000001b3;
    return (hash * 0x9e3779b97f4a7c15) >> 33 | KV_LIVE;
}

/* The key's slot, or the empty one where it would go */
INLINE struct kv_slot *kv_search(const struct kv *kv, struct kv_item key, uint32_t hash,
                                 bool *found)
{
    struct kv_table table =
        kv_table(kv->index, __atomic_load_n(&kv->index->growths, __ATOMIC_ACQUIRE));
    for (uint64_t at = hash;; at++) {
        struct kv_slot *slot = &table.slots[at & table.mask];
        uint32_t state = __atomic_load_n(&slot->state, __ATOMIC_ACQUIRE);
        *found = state == hash && slot->key_size == key.size &&
                 memcmp(link_load(kv->links, &slot->key), key.bytes, key.size) == 0;
        if (*found || state == KV_EMPTY)
            return slot;
    }
}

/* NULL bytes if there is none. Whether the value may be read shows only when it is. */
INLINE struct kv_item kv_lookup(const struct kv *kv, struct kv_item key)
{
    bool found;
    const struct kv_slot *slot = kv_search(kv, key, kv_hash(key), &found);
    if (!found)
        return (struct kv_item){NULL, 0};
    return (struct kv_item){link_load(kv->links, &slot->value), slot->value_size};
}

/* Links keep their meaning anywhere in the index, so slots are copied as they are. */
static inline int kv_grow(struct kv_index *index, uint64_t room)
{
    struct kv_table old = kv_table(index, index->growths);
    struct kv_table new = kv_table(index, index->growths + 1);
    if ((uint64_t)((char *)&new.slots[new.mask + 1] - (char *)index) > room)
        return -TWZ_ENOSPC;
    for (uint64_t at = 0; at <= new.mask; at++) /* a cut may have left an earlier attempt */
        new.slots[at].state = KV_EMPTY;
    uint64_t live = 0;
    for (const struct kv_slot *slot = old.slots; slot <= old.slots + old.mask; slot++) {
        if (slot->state & KV_LIVE) {
            uint64_t at = slot->state;
            while (new.slots[at & new.mask].state != KV_EMPTY)
                at++;
            new.slots[at & new.mask] = *slot;
            live++;
        }
    }
    twz_persist(new.slots, (new.mask + 1) * sizeof *new.slots);
    __atomic_store_n(&index->growths, index->growths + 1, __ATOMIC_RELEASE);
    __atomic_store_n(&index->taken, live, __ATOMIC_RELEASE);
    twz_persist(index, sizeof index->growths);
    return 0;
}

/* The caller fences. NULL if the area is full. */
INLINE const void *kv_append(struct kv_area area, struct kv_item item)
{
    uint64_t size = (item.size + 3UL) & -4UL;
    uint64_t at = __atomic_load_n(&area.data->used, __ATOMIC_RELAXED);
    do {
        if (sizeof *area.data + at + size >= area.room)
            return NULL;
    } while (!__atomic_compare_exchange_n(&area.data->used, &at, at + size, true, __ATOMIC_RELAXED,
                                          __ATOMIC_RELAXED));
    return memcpy(&area.data->bytes[at], item.bytes, item.size);
}

INLINE int kv_publish(const struct kv *kv, struct kv_item key, uint64_t key_file,
                      struct kv_item value, uint64_t value_file)
{
    struct kv_index *index = kv->index;
    if (index->taken >= kv_table(index, index->growths).mask / 4 * 3 &&
        kv_grow(index, kv->room) != 0)
        return -TWZ_ENOSPC;
    bool found;
    uint32_t hash = kv_hash(key);
    struct kv_slot *slot = kv_search(kv, key, hash, &found);
    int error = found ? -TWZ_EEXIST : link_store(kv->links, &slot->key, key.bytes, key_file);
    if (error == 0)
        error = link_store(kv->links, &slot->value, value.bytes, value_file);
    if (error != 0)
        return error;
    slot->key_size = key.size;
    slot->value_size = value.size;
    index->taken++; /* durable before the slot, so that a table never fills */
    twz_persist(index, sizeof index->taken);
    __atomic_store_n(&slot->state, hash, __ATOMIC_RELEASE);
    twz_persist(slot, sizeof *slot);
    return 0;
}

/* Indexes a value that is already durable in a data area, as a secondary index does. Returns 0,
 * -TWZ_EEXIST or -TWZ_ENOSPC. */
INLINE int kv_link(const struct kv *kv, struct kv_area keys, struct kv_item key,
                   struct kv_item value, uint64_t value_file)
{
    key.bytes = kv_append(keys, key);
    if (key.bytes == NULL)
        return -TWZ_ENOSPC;
    twz_write_back(key.bytes, key.size);
    twz_clwb(keys.data);
    kv->lock(&kv->index->writer, true);
    int error = kv_publish(kv, key, keys.file, value, value_file);
    kv->lock(&kv->index->writer, false);
    return error;
}

/* Copies the key and the value into their areas, which may be the same one. */
INLINE int kv_insert(const struct kv *kv, struct kv_area keys, struct kv_item key,
                     struct kv_area values, struct kv_item value)
{
    value.bytes = kv_append(values, value);
    if (value.bytes == NULL)
        return -TWZ_ENOSPC;
    if (values.data != keys.data)
        twz_clwb(values.data);
    twz_write_back(value.bytes, value.size);
    return kv_link(kv, keys, key, value, values.file);
}

INLINE int kv_delete(const struct kv *kv, struct kv_item key)
{
    kv->lock(&kv->index->writer, true);
    bool found;
    struct kv_slot *slot = kv_search(kv, key, kv_hash(key), &found);
    if (found) {
        __atomic_store_n(&slot->state, KV_DELETED, __ATOMIC_RELEASE);
        twz_persist(slot, sizeof *slot);
    }
    kv->lock(&kv->index->writer, false);
    return found ? 0 : -TWZ_ENOENT;
}

/* For struct kv on Twizzler */
static inline void kv_twz_lock(struct twz_mutex *mutex, bool take)
{
    (take ? twz_mutex_lock : twz_mutex_unlock)(mutex);
}

#if __STDC_HOSTED__
/* A lock in the file would outlast a power cut, so unixkv's is the process's own. */
static inline void kv_unix_lock(struct twz_mutex *unused, bool take)
{
    static bool held;
    (void)unused;
    while (__atomic_exchange_n(&held, take, __ATOMIC_ACQ_REL) && take)
        sched_yield();
}
#endif

#endif
