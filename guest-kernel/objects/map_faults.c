/* A fault at an address that a map governs. A private page is the arena's own, and gets its
 * region's protection here. Any other is borrowed from the region's source. */
#include "../arch/page_table.h"
#include "context.h"
#include "loans.h"
#include "map.h"
#include "page_locks.h"
#include "pages.h"

/* The neighbours that the source has at hand are borrowed with a page, as on Linux. */
#define AROUND (32 * TWZ_PAGE_SIZE)

struct access {
    struct twz_region region;
    struct object *arena, *context;
    uint64_t address;
    unsigned kind;
};

static const struct twz_region *region_at(struct object *map, unsigned number)
{
    return page_peek(map, TWZ_NULL_PAGE_SIZE + offsetof(struct twz_map, regions) +
                              number * sizeof(struct twz_region));
}

static bool find_region(struct object *map, uint64_t address, struct twz_region *found)
{
    const struct twz_region *head = region_at(map, 0), *at = head;
    unsigned steps = 0; /* a spoilt list may have a cycle */
    for (int level = TWZ_REGION_LEVELS - 1; head != NULL && level >= 0;) {
        unsigned number = __atomic_load_n(&at->next[level], __ATOMIC_ACQUIRE);
        const struct twz_region *next = number == 0 ? NULL : region_at(map, number);
        if (next != NULL && next->start <= address && ++steps < TWZ_REGIONS) {
            at = next;
        } else if (level > 0) {
            level--;
        } else {
            *found = *at;
            __atomic_signal_fence(__ATOMIC_SEQ_CST);
            /* A split links the second half before it shortens the first. */
            if (__atomic_load_n(&at->next[0], __ATOMIC_ACQUIRE) == number || ++steps >= TWZ_REGIONS)
                return at != head && found->start <= address && address < found->end;
        }
    }
    return false;
}

static bool find_metadata(uint64_t address, struct twz_view_entry named, struct twz_region *found)
{
    const uint64_t base = address & -TWZ_SLOT_SIZE;
    *found = (struct twz_region){base + TWZ_META_OFFSET, base + TWZ_SLOT_SIZE,
                                 base + TWZ_NULL_PAGE_SIZE, .flags = TWZ_RW};
    if (named.rights != 0) {
        found->source = named.id;
        found->flags = (named.rights & TWZ_RW) | TWZ_REGION_SHARED;
    }
    return address >= found->start &&
           (named.rights != 0 || twz_slot_has_metadata(address / TWZ_SLOT_SIZE));
}

static uint64_t file_size(twz_id file)
{
    struct object *first = object_find(file);
    const uint64_t *size = first == NULL ? NULL : page_peek(first, TWZ_META_OFFSET);
    return size == NULL ? 0 : __atomic_load_n(size, __ATOMIC_ACQUIRE);
}

/* Cuts the region down to what one object holds of it, and makes that the source. */
static struct object *find_source(struct twz_region *region, uint64_t address)
{
    uint64_t size = TWZ_SLOT_SIZE - TWZ_NULL_PAGE_SIZE;
    if (region->flags & TWZ_REGION_FILE) {
        const uint64_t part = (address - region->origin) / TWZ_PART_SIZE;
        const uint64_t whole = page_up(file_size(region->source)), before = part * TWZ_PART_SIZE;
        size = whole <= before ? 0 : whole - before;
        size = size < TWZ_PART_SIZE ? size : TWZ_PART_SIZE;
        region->source = twz_part_id(region->source, part);
        region->origin += before;
    }
    const uint64_t into = address - region->origin;
    if (into >= size || (region->origin | region->start | region->end) % TWZ_PAGE_SIZE != 0)
        return NULL;
    if (address - region->start > into)
        region->start = region->origin;
    if (region->end - address > size - into)
        region->end = region->origin + size;
    return object_find(region->source);
}

static void borrow_leaves(const struct access *access, struct object *source, uint64_t first,
                          uint64_t end, uint64_t shift, unsigned rights)
{
    const bool shared = access->region.flags & TWZ_REGION_SHARED;
    const uint64_t wanted = access->address % TWZ_SLOT_SIZE & -TWZ_PAGE_SIZE;
    uint64_t *ours = page_entry(access->arena, first, false);
    for (uint64_t at = first; at < end; at += TWZ_PAGE_SIZE, ours++) {
        const uint64_t theirs = leaf_of(source, at + shift);
        if ((theirs & (PTE_PRESENT | PTE_USER)) != (PTE_PRESENT | PTE_USER) ||
            (at != wanted && (*ours & PTE_FRAME || page_peek(access->arena, at) != NULL)))
            continue;
        /* The first store to a source's data must fault, to be noted. */
        bool writable = shared && (source->stored_at != 0 || at + shift >= TWZ_META_OFFSET) &&
                        (theirs & (PTE_WRITE | PTE_DIRTY)) == (PTE_WRITE | PTE_DIRTY);
        source->rewritten |= writable && rights & TWZ_WRITE;
        *ours =
            make_leaf(theirs & PTE_FRAME, pte_protection(rights) | theirs, writable) | PTE_BORROWED;
    }
}

static bool is_borrowed(const struct access *access, const void *byte)
{
    const uint64_t leaf = leaf_of(access->arena, access->address % TWZ_SLOT_SIZE);
    const uint64_t needed =
        PTE_PRESENT | PTE_BORROWED | (access->kind == TWZ_WRITE ? PTE_WRITE : 0);
    return (leaf & needed) == needed && !(pte_denied(leaf) & access->kind) &&
           direct((leaf & PTE_FRAME) + access->address % TWZ_PAGE_SIZE) == byte;
}

static void *borrow(const struct access *access, struct object *source, uint64_t offset,
                    unsigned rights)
{
    const struct twz_region *region = &access->region;
    const uint64_t base = access->address & -TWZ_SLOT_SIZE, near = access->address & -AROUND;
    const uint64_t first = (near > region->start ? near : region->start) - base;
    const uint64_t end = (near + AROUND < region->end ? near + AROUND : region->end) - base;
    const uint64_t shift = offset - (access->address - base);
    void *byte = page_reach(source, offset, access->kind == TWZ_WRITE);
    if (byte == NULL || is_borrowed(access, byte))
        return byte;
    if (!pages_are_owned(access->arena) || !loan_note(access->arena, first, end, source, shift))
        return NULL;
    if (access->kind == TWZ_WRITE && offset < TWZ_META_OFFSET && source->stored_at == 0)
        source->stored_at = __builtin_ia32_rdtsc();
    borrow_leaves(access, source, first, end, shift, rights);
    return byte;
}

static void *reach_own(const struct access *access)
{
    const uint64_t offset = access->address % TWZ_SLOT_SIZE;
    page_protect(access->arena, offset, access->region.flags & TWZ_RIGHTS);
    return page_reach(access->arena, offset, access->kind == TWZ_WRITE);
}

static void *reach_source(struct access *access, struct resolution *found)
{
    const bool shared = access->region.flags & TWZ_REGION_SHARED;
    const bool copies = !shared && access->kind == TWZ_WRITE;
    struct object *source = find_source(&access->region, access->address);
    if (source == NULL)
        return refuse(found, TWZ_CAUSE_PAST_END);
    const uint64_t offset = TWZ_NULL_PAGE_SIZE + access->address - access->region.origin;
    if (source->is_arena)
        return refuse(found, TWZ_CAUSE_DENIED);
    pages_lock(source);
    unsigned allowed = context_rights(access->context, source) | (shared ? 0 : TWZ_EXEC);
    allowed &= ~pte_denied(leaf_of(source, offset));
    if (!(allowed & TWZ_READ) || !(copies || allowed & access->kind))
        return refuse(found, TWZ_CAUSE_DENIED);
    if (shared)
        *found = (struct resolution){access->arena, source, offset, .cause = found->cause};
    if (!copies)
        return borrow(access, source, offset, access->region.flags & allowed);
    if (!pages_are_owned(access->arena))
        return NULL;
    const void *original = page_reach(source, offset & -TWZ_PAGE_SIZE, false);
    if (original == NULL || !page_fill(access->arena, found->offset & -TWZ_PAGE_SIZE, original))
        return NULL;
    return reach_own(access);
}

void *map_resolve(struct object *map, struct object *context, uint64_t address, unsigned kind,
                  struct twz_view_entry named, struct resolution *found)
{
    struct access access = {.context = context, .address = address, .kind = kind};
    const struct twz_region *region = &access.region;
    if (!is_alone())
        lock_acquire(LOCK_REGIONS, &map->regions_lock, true);
    if (!find_region(map, address, &access.region) &&
        !find_metadata(address, named, &access.region))
        return refuse(found,
                      address < TWZ_NULL_PAGE_SIZE ? TWZ_CAUSE_NULL_PAGE : TWZ_CAUSE_UNMAPPED);
    if (!(region->flags & TWZ_READ) || !(region->flags & kind))
        return refuse(found, TWZ_CAUSE_DENIED);
    const uint64_t offset = address % TWZ_SLOT_SIZE, page = offset & -TWZ_PAGE_SIZE;
    access.arena =
        arena_for(map, address / TWZ_SLOT_SIZE, context, region->flags & TWZ_REGION_IN_NVM);
    *found = (struct resolution){access.arena, access.arena, offset, TWZ_CAUSE_NO_MEMORY};
    if (access.arena == NULL)
        return NULL;
    pages_lock(access.arena);
    const uint64_t *leaf = page_entry(access.arena, offset, true);
    if (leaf == NULL)
        return NULL;
    const bool is_own = !(*leaf & PTE_BORROWED) && page_peek(access.arena, offset) != NULL;
    const bool has_source = !twz_id_is_null(region->source);
    const bool is_shared = has_source && region->flags & TWZ_REGION_SHARED;
    /* The page may be of the region that this one is just replacing. */
    if (is_shared ? is_own : !has_source && *leaf & PTE_BORROWED) {
        if (!pages_are_owned(access.arena))
            return NULL;
        pages_discard(access.arena, page, TWZ_PAGE_SIZE);
    }
    return is_shared || (has_source && !is_own) ? reach_source(&access, found) : reach_own(&access);
}
