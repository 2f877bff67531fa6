/* Mapping: a write to the view, which the kernel reads on the first fault. */
#include "map.h"

#include <twz/object.h>
#include <twz/persist.h>
#include <twz/thread.h>
#include <twz/view.h>

#define WORDS (TWZ_VIEW->header.library)
#define SPINS 64

void view_lock(void)
{
    for (unsigned tries = 1; __atomic_exchange_n(&TWZ_VIEW->header.lock, 1, __ATOMIC_ACQUIRE);
         tries++)
        if (tries % SPINS == 0) /* its holder may be off its core */
            twz_thread_yield();
}

void view_unlock(void)
{
    __atomic_store_n(&TWZ_VIEW->header.lock, 0, __ATOMIC_RELEASE);
}

static __attribute__((noinline)) void persist_entry(uint32_t slot)
{
    twz_clwb(WORDS);
    twz_persist(&TWZ_VIEW->entries[slot], sizeof(struct twz_view_entry));
}

static void free_slot(uint32_t slot)
{
    *next_slot(slot) = WORDS[VIEW_FREE_SLOT];
    WORDS[VIEW_FREE_SLOT] = slot;
}

void view_reindex(void)
{
    for (uint32_t bucket = 0; bucket < TWZ_VIEW_BUCKETS; bucket++)
        TWZ_VIEW->buckets[bucket] = 0;
    WORDS[VIEW_FREE_SLOT] = 0;
    for (uint32_t used = 0; used < WORDS[VIEW_SLOTS_USED]; used++) {
        uint32_t slot = TWZ_SLOT_FIRST_FREE + used;
        const struct twz_view_entry *entry = &TWZ_VIEW->entries[slot];
        if (entry->rights == 0) {
            free_slot(slot);
        } else {
            *next_slot(slot) = *bucket_of(entry->id);
            *bucket_of(entry->id) = slot;
        }
    }
}

static uint32_t take_slot(void)
{
    uint32_t slot = WORDS[VIEW_FREE_SLOT];
    if (slot != 0) {
        WORDS[VIEW_FREE_SLOT] = *next_slot(slot);
        return slot;
    }
    while (TWZ_SLOT_FIRST_FREE + WORDS[VIEW_SLOTS_USED] < TWZ_VIEW_SLOTS) {
        slot = TWZ_SLOT_FIRST_FREE + WORDS[VIEW_SLOTS_USED]++;
        if (!TWZ_VIEW->entries[slot].mapped)
            return slot;
    }
    return 0;
}

unsigned twz_view_claim_for(twz_id id, unsigned rights)
{
    view_lock();
    uint32_t slot = take_slot();
    if (slot != 0) {
        TWZ_VIEW->entries[slot].id = id;
        TWZ_VIEW->entries[slot].mapped = true;
        __atomic_store_n(&TWZ_VIEW->entries[slot].rights, rights, __ATOMIC_RELEASE);
    }
    view_unlock();
    return slot;
}

bool twz_view_claim(unsigned slot)
{
    struct twz_view_entry *entry = &TWZ_VIEW->entries[slot];
    view_lock();
    if (entry->rights == 0 && !entry->mapped) {
        uint32_t *link = &WORDS[VIEW_FREE_SLOT];
        while (*link != 0 && *link != slot)
            link = next_slot(*link);
        if (*link != 0)
            *link = *next_slot(slot);
        entry->mapped = true;
    }
    view_unlock();
    return entry->mapped;
}

void twz_view_give_back(unsigned slot)
{
    struct twz_view_entry *entry = &TWZ_VIEW->entries[slot];
    view_lock();
    /* With no object, so that the kernel lets go of the arena */
    entry->id = (twz_id){0};
    entry->rights = TWZ_READ;
    __atomic_store_n(&entry->mapped, false, __ATOMIC_RELEASE);
    twz_syscall(TWZ_SYS_INVALIDATE_VIEW, slot, 1, 0);
    entry->rights = 0;
    if (slot < TWZ_SLOT_FIRST_FREE + WORDS[VIEW_SLOTS_USED])
        free_slot(slot);
    view_unlock();
}

static uint32_t add_entry(twz_id id, unsigned rights)
{
    uint32_t slot = take_slot();
    if (slot == 0)
        return 0;
    TWZ_VIEW->entries[slot].id = id;
    *next_slot(slot) = *bucket_of(id);
    __atomic_store_n(&TWZ_VIEW->entries[slot].rights, rights, __ATOMIC_RELEASE);
    if (WORDS[VIEW_DURABLE])
        persist_entry(slot);
    __atomic_store_n(bucket_of(id), slot, __ATOMIC_RELEASE);
    return slot;
}

void *twz_obj_map(twz_id id, unsigned rights)
{
    if (!valid_rights(rights)) {
        twz_errno = TWZ_EINVAL;
        return NULL;
    }
    view_lock();
    uint32_t slot = find_slot(id, rights);
    if (slot == 0)
        slot = add_entry(id, rights);
    view_unlock();
    if (slot == 0) {
        twz_errno = TWZ_ENOSPC;
        return NULL;
    }
    return (void *)(slot * TWZ_SLOT_SIZE + TWZ_NULL_PAGE_SIZE);
}

static bool unchain(twz_id id, uint32_t slot)
{
    if (*bucket_of(id) == slot) {
        *bucket_of(id) = *next_slot(slot);
        return true;
    }
    for (uint32_t before = *bucket_of(id); before != 0; before = *next_slot(before)) {
        if (*next_slot(before) == slot) {
            *next_slot(before) = *next_slot(slot);
            return true;
        }
    }
    return false;
}

int twz_obj_unmap(const void *address)
{
    struct twz_view_entry *entry = entry_holding(address);
    uint32_t slot = (uintptr_t)address / TWZ_SLOT_SIZE;
    if (entry == NULL || slot < TWZ_SLOT_FIRST_FREE)
        return -TWZ_EINVAL;
    view_lock();
    bool ours = unchain(entry->id, slot);
    if (ours) {
        entry->rights = 0;
        if (WORDS[VIEW_DURABLE])
            persist_entry(slot);
        twz_syscall(TWZ_SYS_INVALIDATE_VIEW, slot, 1, 0);
        free_slot(slot);
    }
    view_unlock();
    return ours ? 0 : -TWZ_EINVAL;
}

int twz_obj_id(const void *address, twz_id *id)
{
    const struct twz_view_entry *entry = entry_holding(address);
    if (entry == NULL)
        return -TWZ_EFAULT;
    *id = entry->id;
    return 0;
}
