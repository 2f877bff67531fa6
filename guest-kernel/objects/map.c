/* A map's arenas, and changes to ranges of them. Nothing that a map says is trusted. */
#include "map.h"

#include <twz/abi/syscall.h>

#include "context.h"
#include "page_locks.h"
#include "pages.h"
#include "tie.h"

#define ARENA_FLAGS (TWZ_RIGHTS | TWZ_DELETED)

static uint64_t place_of(uint64_t slot)
{
    return TWZ_NULL_PAGE_SIZE + offsetof(struct twz_map, arenas) +
           slot * sizeof(struct twz_view_entry);
}

static struct object *changeable(twz_id id, struct object *context)
{
    struct object *object = object_find(id);
    bool may = object != NULL && !object->lent && context_rights(context, object) & TWZ_WRITE;
    return may ? object : NULL;
}

struct object *map_of(const struct space *space)
{
    const struct twz_view_header *header =
        page_peek(space->view, TWZ_NULL_PAGE_SIZE + offsetof(struct twz_view, header));
    uint32_t slot = header == NULL ? 0 : __atomic_load_n(&header->map_slot, __ATOMIC_RELAXED);
    return slot == 0 ? NULL : changeable(view_entry(space->view, slot).id, space->context);
}

struct twz_view_entry map_entry(struct object *map, uint64_t slot)
{
    return entry_copy(map == NULL ? NULL : page_peek(map, place_of(slot)));
}

struct object *arena_in(struct object *map, uint64_t slot, struct object *context)
{
    const struct twz_view_entry entry = map_entry(map, slot);
    struct object *arena = entry.rights == 0 ? NULL : changeable(entry.id, context);
    if (arena == map || (arena != NULL && arena->flags & TWZ_VIEW_OBJECT))
        return NULL;
    if (arena != NULL && !arena->is_arena) {
        if (!is_alone())
            return NULL;
        arena->is_arena = true;
        object_changed(arena);
    }
    return arena;
}

/* An empty one, or a copy */
static struct object *add_arena(struct object *map, uint64_t slot, struct object *context,
                                uint32_t memory, struct object *original)
{
    struct object *arena;
    struct twz_view_entry *entry = page_reach(map, place_of(slot), true);
    if (entry == NULL || object_prepare(NULL, memory, context, &arena) != 0)
        return NULL;
    arena->is_arena = true;
    bool made = (original == NULL || pages_copy(arena, 0, original, 0, TWZ_SLOT_SIZE) == 0) &&
                tie_add(arena, map) == 0;
    if (made) {
        object_publish(arena, ARENA_FLAGS | memory);
        entry->id = arena->id;
        __atomic_store_n(&entry->rights, TWZ_RIGHTS, __ATOMIC_RELEASE);
    }
    object_release(arena);
    return made ? arena : NULL;
}

struct object *arena_for(struct object *map, uint64_t slot, struct object *context, bool in_nvm)
{
    if (map_entry(map, slot).rights != 0)
        return arena_in(map, slot, context);
    const uint32_t memory = in_nvm ? TWZ_PERSISTENT : TWZ_VOLATILE;
    return is_alone() ? add_arena(map, slot, context, memory, NULL) : NULL;
}

/* The first slot from this one on whose entry lies on a page that the map has, or `end` */
static uint64_t next_slot(struct object *map, uint64_t slot, uint64_t end)
{
    if (slot >= end)
        return end;
    uint64_t page = place_of(slot) & -TWZ_PAGE_SIZE;
    uint64_t used = pages_next(map, page, place_of(end));
    return used == page ? slot : (used - place_of(0)) / sizeof(struct twz_view_entry);
}

static int move(struct object *map, struct object *context, struct object *from, uint64_t offset,
                uint64_t end, uint64_t address)
{
    for (uint64_t size; offset < end; offset += size, address += size) {
        uint64_t room = TWZ_SLOT_SIZE - address % TWZ_SLOT_SIZE;
        size = end - offset < room ? end - offset : room;
        struct object *to = arena_for(map, address / TWZ_SLOT_SIZE, context, from->record != NULL);
        if (to == NULL)
            return -TWZ_ENOMEM;
        if (to == from && address % TWZ_SLOT_SIZE - offset + size - 1 < 2 * size - 1)
            return -TWZ_EINVAL; /* they overlap */
        pages_discard(to, address % TWZ_SLOT_SIZE, size);
        if (pages_copy(to, address % TWZ_SLOT_SIZE, from, offset, size) != 0)
            return -TWZ_ENOMEM;
    }
    return 0;
}

int64_t map_change(struct object *map, struct object *context,
                   const struct twz_map_request *request)
{
    const uint64_t start = request->start, end = start + request->size;
    const uint64_t last = (end + TWZ_SLOT_SIZE - 1) / TWZ_SLOT_SIZE;
    int64_t result = 0;
    /* Faults that still follow the old regions end first, so the caller may reuse those. */
    pages_begin(true);
    lock_one(LOCK_REGIONS, &map->regions_lock);
    for (uint64_t slot = start / TWZ_SLOT_SIZE;
         result >= 0 && (slot = next_slot(map, slot, last)) < last; slot++) {
        struct object *arena = arena_in(map, slot, context);
        const uint64_t base = slot * TWZ_SLOT_SIZE, from = start > base ? start - base : 0;
        const uint64_t to = end - base < TWZ_SLOT_SIZE ? end - base : TWZ_SLOT_SIZE;
        if (arena == NULL && (is_alone() || map_entry(map, slot).rights == 0))
            continue;
        if (arena != NULL)
            pages_lock(arena);
        if (arena == NULL || !pages_are_owned(arena))
            return NEEDS_KERNEL_ALONE;
        if (request->action == TWZ_MAP_DISCARD)
            pages_discard(arena, from, to - from);
        else if (request->action == TWZ_MAP_PROTECT)
            pages_protect_present(arena, from, to, request->argument);
        else if (request->action == TWZ_MAP_MOVE)
            result = move(map, context, arena, from, to, request->argument + (base + from - start));
        else
            result += (int64_t)pages_count(arena, from, to);
    }
    return result;
}

int map_copy(struct object *map, struct object *context, struct object **result)
{
    int error = object_prepare(NULL, TWZ_VOLATILE, context, result);
    if (error != 0)
        return error;
    error = pages_copy(*result, 0, map, 0, TWZ_SLOT_SIZE);
    for (uint64_t slot = 0;
         error == 0 && (slot = next_slot(map, slot, TWZ_USER_SLOTS)) < TWZ_USER_SLOTS; slot++) {
        struct object *arena = arena_in(map, slot, context);
        if (arena != NULL &&
            add_arena(*result, slot, context, arena->flags & TWZ_VOLATILE, arena) == NULL)
            error = -TWZ_ENOMEM;
    }
    if (error != 0)
        object_release(*result);
    return error;
}
