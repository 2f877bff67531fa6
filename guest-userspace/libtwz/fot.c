/* Changing an FOT. An entry is half a cache line, and stores to one line persist in order.
 *
 * Add:      claim the entry, write its ID, write its state; write back; fence.
 * Retarget: 16 bytes cannot change atomically, so add a hidden entry with the new ID, then forward
 *           to it with one store; write back; fence; shoot down; free the last hidden entry.
 * A power cut may strand one claimed entry. It never leaves a pointer with a torn target.
 *
 * The count, the free list and the index are only hints, checked against the entries, so they need
 * no order. Losing one costs at most a duplicate entry or a longer search. */
#include <twz/checkpoint.h>
#include <twz/name.h>
#include <twz/persist.h>
#include <twz/string.h>
#include <twz/system.h>

#include "fot_index.h"
#include "fot_read.h"
#include "map.h"
#include "resolvers.h"

#define KIND_BITS (TWZ_FOT_VERSION - 1)
#define NEWLY_VALID (TWZ_FOT_VALID | TWZ_FOT_FRESH)
#define FREE_LIST_TAG (1UL << 32)

/* In the place of entry 0 */
struct fot_header {
    uint64_t count;     /* the highest entry in use */
    uint64_t free_list; /* an entry, under a tag that counts changes */
};

static void release_at_end(const int *unused)
{
    (void)unused;
    twz_checkpoint_release();
}

/* Keeps checkpoints away to the end of the block. */
#define HELD                                                                                       \
    __attribute__((cleanup(release_at_end), unused)) const int held = (twz_checkpoint_hold(), 0)

static struct fot_header *header_of(const void *holder)
{
    return (struct fot_header *)twz_fot_entry(holder, 0);
}

static bool change_state(const void *holder, uint64_t index, uint64_t from, uint64_t to)
{
    return __atomic_compare_exchange_n(&twz_fot_entry(holder, index)->state, &from, to, false,
                                       __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
}

static bool set_free_list(const void *holder, uint64_t *seen, uint64_t index)
{
    uint64_t wanted = ((*seen & -FREE_LIST_TAG) + FREE_LIST_TAG) | index;
    return __atomic_compare_exchange_n(&header_of(holder)->free_list, seen, wanted, false,
                                       __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

static uint64_t claim_freed(const void *holder)
{
    uint64_t list = __atomic_load_n(&header_of(holder)->free_list, __ATOMIC_ACQUIRE);
    for (uint64_t index; (index = list % TWZ_FOT_ENTRIES) != 0;) {
        bool sound = fot_state(holder, index) == TWZ_FOT_FREE;
        uint64_t next = sound ? twz_fot_entry(holder, index)->next_free % TWZ_FOT_ENTRIES : 0;
        if (set_free_list(holder, &list, next))
            return change_state(holder, index, TWZ_FOT_FREE, TWZ_FOT_TAKEN) ? index : 0;
    }
    return 0;
}

static uint64_t claim(const void *holder)
{
    uint64_t index = claim_freed(holder);
    if (index != 0)
        return index;
    uint64_t *count = &header_of(holder)->count;
    while (__atomic_load_n(count, __ATOMIC_RELAXED) < TWZ_FOT_ENTRIES - 1) {
        index = __atomic_add_fetch(count, 1, __ATOMIC_RELAXED);
        if (index < TWZ_FOT_ENTRIES && change_state(holder, index, 0, TWZ_FOT_TAKEN))
            return index;
    }
    for (index = 1; index < TWZ_FOT_ENTRIES; index++) {
        uint64_t state = fot_state(holder, index);
        if ((state == 0 || state == TWZ_FOT_FREE) &&
            change_state(holder, index, state, TWZ_FOT_TAKEN))
            return index;
    }
    return 0;
}

/* The entry's own flush comes next, and the first entries share the header's line. */
static void write_back_header(const void *holder, const struct twz_fot_entry *entry)
{
    if (((uintptr_t)header_of(holder) ^ (uintptr_t)entry) >= TWZ_CACHE_LINE)
        twz_clwb(header_of(holder));
}

static void release(const void *holder, uint64_t index)
{
    struct twz_fot_entry *entry = twz_fot_entry(holder, index);
    __atomic_store_n(&entry->state, TWZ_FOT_FREE, __ATOMIC_RELEASE);
    uint64_t list = __atomic_load_n(&header_of(holder)->free_list, __ATOMIC_ACQUIRE);
    do
        entry->next_free = list % TWZ_FOT_ENTRIES;
    while (!set_free_list(holder, &list, index));
    write_back_header(holder, entry);
    twz_persist(entry, sizeof *entry);
}

/* Makes a state durable, and then lets searches find it. */
static void settle(const void *holder, uint64_t index, uint64_t state)
{
    struct twz_fot_entry *entry = twz_fot_entry(holder, index);
    twz_persist(entry, sizeof *entry);
    if (state & TWZ_FOT_FRESH &&
        change_state(holder, index, state, state & ~(uint64_t)TWZ_FOT_FRESH))
        twz_clwb(entry);
}

static long add_entry(const void *holder, twz_id target, uint64_t state)
{
    HELD;
    uint64_t index = claim(holder);
    if (index == 0)
        return -TWZ_ENOSPC;
    struct twz_fot_entry *entry = twz_fot_entry(holder, index);
    entry->id = target;
    __atomic_store_n(&entry->state, state, __ATOMIC_RELEASE);
    if (state & TWZ_FOT_VALID)
        fot_index_add(holder, index, target, state & TWZ_RIGHTS);
    write_back_header(holder, entry);
    settle(holder, index, state);
    return (long)index;
}

long twz_fot_intern(const void *holder, twz_id target, unsigned rights)
{
    if (!valid_rights(rights))
        return -TWZ_EINVAL;
    for (uint64_t index = 1; index <= FOT_UNINDEXED; index++)
        if (fot_matches(holder, index, target, rights))
            return (long)index;
    uint64_t index = fot_index_find(holder, header_of(holder)->count, target, rights);
    return index != 0 ? (long)index : add_entry(holder, target, NEWLY_VALID | rights);
}

long twz_fot_add_name(const void *holder, const char *name, unsigned resolver, unsigned rights)
{
    if (!valid_rights(rights) || resolver >= TWZ_RESOLVERS ||
        twz_obj_base(name) != twz_obj_base(holder))
        return -TWZ_EINVAL;
    twz_persist(name, strlen(name) + 1);
    twz_id where = {.low = (uintptr_t)name % TWZ_SLOT_SIZE, .high = resolver};
    return add_entry(holder, where, TWZ_FOT_NAMED | rights);
}

/* The state of a valid or named entry, or 0 */
static uint64_t live_state(const void *holder, uint64_t index)
{
    uint64_t state = index - 1 < TWZ_FOT_ENTRIES - 1 ? fot_state(holder, index) : 0;
    return state & (TWZ_FOT_VALID | TWZ_FOT_NAMED) ? state : 0;
}

int twz_fot_get(const void *holder, uint64_t index, twz_id *target, unsigned *rights)
{
    uint64_t state = live_state(holder, index);
    if (state != 0 && !(state & TWZ_FOT_VALID)) {
        twz_id where = twz_fot_entry(holder, index)->id;
        *rights = state & TWZ_RIGHTS;
        if (where.low - TWZ_NULL_PAGE_SIZE >= TWZ_OBJECT_DATA_SIZE)
            return -TWZ_EINVAL;
        const char *name = (const char *)twz_obj_base(holder) + (where.low - TWZ_NULL_PAGE_SIZE);
        return resolve_name(where.high, name, target);
    }
    state = fot_read(holder, index, target);
    *rights = state & TWZ_RIGHTS;
    return state == 0 ? -TWZ_ENOENT : 0;
}

/* Gives a live entry a new state, and returns false if it is not live. */
static bool replace_state(const void *holder, uint64_t index, uint64_t state)
{
    uint64_t old;
    uint64_t next;
    do {
        old = live_state(holder, index);
        if (old == 0)
            return false;
        next = state | (uint32_t)((old & ~KIND_BITS) + TWZ_FOT_VERSION);
    } while (!change_state(holder, index, old, next));
    settle(holder, index, next);
    twz_syscall(TWZ_SYS_FOT_SHOOTDOWN, 0, 0, 0);
    if (fot_forward(old) != 0)
        release(holder, fot_forward(old));
    return true;
}

int twz_fot_retarget(const void *holder, uint64_t index, twz_id target, unsigned rights)
{
    if (live_state(holder, index) == 0)
        return -TWZ_ENOENT;
    if (!valid_rights(rights))
        return -TWZ_EINVAL;
    HELD;
    long hidden = add_entry(holder, target, TWZ_FOT_TAKEN);
    if (hidden < 0)
        return (int)hidden;
    fot_index_add(holder, index, target, rights);
    if (replace_state(holder, index,
                      (uint64_t)hidden << TWZ_FOT_FORWARD_SHIFT | NEWLY_VALID | rights))
        return 0;
    release(holder, hidden);
    return -TWZ_ENOENT;
}

int twz_fot_free(const void *holder, uint64_t index)
{
    HELD;
    /* It is free for others only after the shootdown. */
    if (!replace_state(holder, index, TWZ_FOT_TAKEN))
        return -TWZ_ENOENT;
    release(holder, index);
    return 0;
}
