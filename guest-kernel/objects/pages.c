/* Pages are allocated on first touch. A volatile object's leaves are the only record of its pages;
 * a persistent object's are a cache of its index in NVM. A leaf is writable only while no other
 * page shares its frame, and keeps its protection bits even when it has no frame. A checkpointed
 * object shares no frames, and checkpoint/tracking.c decides when its pages are writable. */
#include "pages.h"

#include <twz/abi/map.h>
#include <twz/abi/syscall.h>

#include "../arch/core.h"
#include "../arch/string.h"
#include "../checkpoint/hooks.h"
#include "../mm/frames.h"
#include "../mm/paging.h"
#include "../nvm/page_index.h"
#include "large_pages.h"
#include "loans.h"
#include "page_locks.h"
#include "promises.h"

#define TABLE_SPAN (1UL << LEVEL_LARGE)

uint64_t make_leaf(uint64_t frame, uint64_t protection, bool exclusive)
{
    protection &= PTE_PROTECTION;
    if (frame == 0 || protection & PTE_DENY_READ)
        return frame | protection | (frame == 0 ? 0 : PTE_DIRTY);
    return frame | protection | PTE_PRESENT | PTE_TOUCHED | PTE_USER |
           (exclusive && !(protection & PTE_DENY_WRITE) ? PTE_WRITE : 0);
}

void shoot_down(const struct object *object)
{
    if (object->links != 0)
        shootdown(object->sole_linker);
}

static bool ensure_directory(struct object *object)
{
    if (object->directory == 0) {
        const uint64_t frame = frame_allocate();
        if (frame == 0)
            return false;
        frame_info(frame)->object = object;
        if (!__sync_bool_compare_and_swap(&object->directory, 0, frame))
            frame_release(frame);
    }
    return true;
}

uint64_t *page_entry(struct object *object, uint64_t offset, bool create)
{
    if (create ? !ensure_directory(object) : object->directory == 0)
        return NULL;
    large_page_split(object, offset);
    return table_entry(object->directory, LEVEL_LARGE, LEVEL_PAGE, offset, create);
}

uint64_t leaf_of(const struct object *object, uint64_t offset)
{
    if (object->directory == 0 || ((uint64_t *)direct(object->directory))[offset / TABLE_SPAN] == 0)
        return 0;
    return leaves_at(object, offset / TABLE_SPAN)[offset / TWZ_PAGE_SIZE % TABLE_ENTRIES];
}

static uint64_t frame_of(const struct object *object, uint64_t offset, uint64_t leaf)
{
    return leaf & PTE_FRAME || object->record == NULL ? leaf & PTE_FRAME
                                                      : index_find(object->record, offset);
}

static bool is_shared(const struct object *object, uint64_t frame)
{
    if (object->record != NULL)
        return index_is_shared(frame);
    return !object->checkpointed && frame_info(frame)->references > 1;
}

/* For a persistent object this also drops the frame that was there. */
static uint64_t new_frame(const struct object *object, uint64_t offset, uint64_t *leaf,
                          uint64_t original)
{
    const void *contents = original == 0 ? NULL : direct(original);
    if (!promises_allow(object, offset, original == 0))
        return 0;
    if (object->record != NULL)
        return index_add(object->record, offset, contents);
    if (object->checkpointed)
        return tracked_add(object, offset, leaf, contents);
    return contents == NULL ? frame_allocate() : frame_copy(contents);
}

/* Of an object that is not persistent */
static void release_frame(const struct object *object, const uint64_t *leaf)
{
    if (*leaf & PTE_FRAME && object->checkpointed)
        tracked_remove(leaf);
    else if (*leaf & PTE_FRAME)
        frame_release(*leaf & PTE_FRAME);
}

/* Gives an untracked page a frame, or for a write one of its own. */
static bool fill_leaf(struct object *object, uint64_t offset, uint64_t *leaf, bool write)
{
    const uint64_t old = frame_of(object, offset, *leaf);
    const bool shared = old != 0 && is_shared(object, old);
    const bool replace = old == 0 || (write && shared);
    const bool stale = replace && *leaf & PTE_PRESENT;
    /* The index lets go of a frame before the shootdown, so another core could take it. */
    if (stale && !(object->record == NULL ? pages_are_owned(object) : is_alone()))
        return false;
    const uint64_t frame = replace ? new_frame(object, offset, leaf, old) : old;
    if (frame == 0)
        return false;
    if (old == 0)
        promise_kept(object, offset);
    *leaf = make_leaf(frame, *leaf, replace || !shared);
    if (stale) {
        if (object->lent_to != NULL)
            loans_recall(object, offset & -TWZ_PAGE_SIZE, page_up(offset + 1));
        shoot_down(object);
    }
    if (replace && old != 0 && object->record == NULL)
        frame_release(old);
    return true;
}

static bool is_ready(uint64_t leaf, bool write)
{
    const uint64_t wanted = write ? PTE_WRITE | PTE_DIRTY : PTE_PRESENT;
    return (leaf & wanted) == wanted;
}

static bool make_ready(struct object *object, uint64_t offset, uint64_t *leaf, bool write)
{
    HOLD(leaf_lock(leaf));
    if (is_ready(*leaf, write))
        return true;
    if (object->lent || *leaf & PTE_BORROWED)
        return false;
    if (!object->checkpointed || !(*leaf & PTE_FRAME))
        return fill_leaf(object, offset, leaf, write);
    if (write && !tracked_open(leaf))
        return false;
    *leaf = make_leaf(*leaf & PTE_FRAME, *leaf, write);
    return true;
}

void *page_reach(struct object *object, uint64_t offset, bool write)
{
    pages_lock(object);
    if (write)
        note_rewritten(object, offset);
    if (object->set_aside != 0 && is_ready(leaf_of(object, offset), write)) /* with no split */
        return direct((leaf_of(object, offset) & PTE_FRAME) + offset % TWZ_PAGE_SIZE);
    uint64_t *leaf = page_entry(object, offset, true);
    if (leaf == NULL || (!is_ready(*leaf, write) && !make_ready(object, offset, leaf, write)))
        return NULL;
    return direct((*leaf & PTE_FRAME) + offset % TWZ_PAGE_SIZE);
}

const void *page_peek(struct object *object, uint64_t offset)
{
    uint64_t frame = frame_of(object, offset, leaf_of(object, offset));
    return frame == 0 ? NULL : direct(frame + offset % TWZ_PAGE_SIZE);
}

bool page_share(struct object *object, uint64_t offset, uint64_t frame)
{
    uint64_t *leaf = page_entry(object, offset, true);
    if (leaf == NULL)
        return false;
    if (object->checkpointed)
        frame = new_frame(object, offset, leaf, frame);
    else
        frame_hold(frame);
    *leaf = make_leaf(frame, *leaf, object->checkpointed);
    return frame != 0;
}

bool page_fill(struct object *object, uint64_t offset, const void *contents)
{
    loans_recall(object, offset, offset + TWZ_PAGE_SIZE);
    uint64_t *leaf = page_entry(object, offset, false);
    uint64_t frame = new_frame(object, offset, leaf, (uint64_t)contents - TWZ_DIRECT_MAP);
    *leaf = make_leaf(frame, PTE_NO_EXECUTE, true);
    return frame != 0;
}

void page_protect(struct object *object, uint64_t offset, unsigned rights)
{
    uint64_t *leaf = page_entry(object, offset, false);
    if ((*leaf & PTE_PROTECTION) != pte_protection(rights)) {
        HOLD(leaf_lock(leaf));
        *leaf = make_leaf(*leaf & PTE_FRAME, pte_protection(rights), *leaf & PTE_WRITE);
    }
}

static bool is_empty_line(const uint64_t *entries)
{
    return (entries[0] | entries[1] | entries[2] | entries[3] | entries[4] | entries[5] |
            entries[6] | entries[7]) == 0;
}

/* The first entry from `at` on that is not 0, or `end`. Most are, so it takes a line at a time. */
static uint64_t next_entry(const uint64_t *table, uint64_t at, uint64_t end)
{
    for (; at < end && table[at] == 0; at++) {
        while (at % 8 == 7 && at + 8 < end && is_empty_line(&table[at + 1]))
            at += 8;
    }
    return at;
}

static uint64_t *find_leaf(const struct object *object, uint64_t *offset, uint64_t end)
{
    const uint64_t *tables = direct(object->directory), count = (end + TABLE_SPAN - 1) / TABLE_SPAN;
    for (uint64_t n = *offset / TABLE_SPAN;
         object->directory != 0 && *offset < end && (n = next_entry(tables, n, count)) < count;
         n++) {
        uint64_t *leaves = leaves_at(object, n);
        const uint64_t base = n * TABLE_SPAN, first = *offset > base ? *offset - base : 0;
        const uint64_t stop =
            end - base < TABLE_SPAN ? page_up(end - base) / TWZ_PAGE_SIZE : TABLE_ENTRIES;
        const uint64_t found = next_entry(leaves, first / TWZ_PAGE_SIZE, stop);
        if (found < stop) {
            *offset = base + found * TWZ_PAGE_SIZE;
            return &leaves[found];
        }
    }
    *offset = end;
    return NULL;
}

uint64_t *next_leaf(const struct object *object, uint64_t *offset, uint64_t end)
{
    uint64_t *leaf = find_leaf(object, offset, end);
    if (leaf != NULL)
        large_page_split(object, *offset);
    return leaf;
}

/* The first offset from this one on that has a page or a protection, or `end` */
static uint64_t next_used(const struct object *object, uint64_t offset, uint64_t end)
{
    find_leaf(object, &offset,
              object->record == NULL ? end : index_next(object->record, offset, end));
    return offset;
}

/* The caller shoots down. */
static void remove_page(struct object *object, uint64_t offset, uint64_t keep)
{
    uint64_t *leaf = page_entry(object, offset, false);
    if (object->record != NULL)
        index_remove(object->record, offset);
    else if (leaf != NULL)
        release_frame(object, leaf);
    if (leaf != NULL && *leaf & PTE_PROTECTION & ~keep)
        protection_changes(object, offset, leaf); /* it did when that was set, so it cannot fail */
    if (leaf != NULL)
        *leaf &= keep;
}

void page_zero(struct object *object, uint64_t offset)
{
    loans_recall(object, offset, offset + TWZ_PAGE_SIZE);
    uint64_t frame = frame_of(object, offset, leaf_of(object, offset));
    if (frame != 0 && (object->checkpointed ? page_reach(object, offset, true) == NULL
                                            : is_shared(object, frame))) {
        remove_page(object, offset, PTE_PROTECTION);
        shoot_down(object);
    } else if (frame != 0) {
        memset(direct(frame), 0, TWZ_PAGE_SIZE);
    }
}

/* Takes those bits from the leaves, and from the TLBs. */
static void withdraw(const struct object *object, uint64_t offset, uint64_t end, uint64_t bits)
{
    bool changed = false;
    for (uint64_t *leaf; (leaf = next_leaf(object, &offset, end)) != NULL;
         offset += TWZ_PAGE_SIZE) {
        changed |= (*leaf & bits) != 0;
        *leaf &= ~bits;
    }
    if (changed)
        shoot_down(object);
}

void pages_discard(struct object *object, uint64_t offset, uint64_t size)
{
    uint64_t end = offset + size;
    bool changed = false;
    loans_recall(object, offset, end);
    if (!is_alone()) /* another core may take a frame as soon as it is free */
        withdraw(object, offset, end, PTE_PRESENT);
    for (; (offset = next_used(object, offset, end)) < end; offset += TWZ_PAGE_SIZE) {
        remove_page(object, offset, 0);
        changed = true;
    }
    if (changed && is_alone())
        shoot_down(object);
}

static int copy_page(struct object *to, uint64_t to_offset, struct object *from, uint64_t offset)
{
    uint64_t original = leaf_of(from, offset);
    uint64_t frame = frame_of(from, offset, original);
    uint64_t *leaf = page_entry(to, to_offset, true);
    if (leaf == NULL || (original & PTE_PROTECTION && !protection_changes(to, to_offset, leaf)))
        return -TWZ_ENOMEM;
    *leaf = original & PTE_PROTECTION;
    if (frame == 0)
        return 0;
    bool share = (to->record == NULL) == (from->record == NULL) && !to->checkpointed;
    if (!share)
        frame = new_frame(to, to_offset, leaf, frame);
    else if (to->record == NULL)
        frame_hold(frame);
    else if (!index_share(to->record, to_offset, frame))
        frame = 0;
    if (frame == 0)
        return to->record == NULL ? -TWZ_ENOMEM : -TWZ_ENOSPC;
    *leaf = make_leaf(frame, original, !share);
    return 0;
}

int pages_copy(struct object *to, uint64_t to_offset, struct object *from, uint64_t from_offset,
               uint64_t size)
{
    uint64_t end = from_offset + size;
    if (from_offset == 0 && !from->is_arena) /* its promise stays with it */
        from_offset = to_offset = TWZ_NULL_PAGE_SIZE;
    loans_recall(from, from_offset, end);
    withdraw(from, from_offset, end, PTE_WRITE);
    int error = 0;
    for (uint64_t offset = from_offset; error == 0 && (offset = next_used(from, offset, end)) < end;
         offset += TWZ_PAGE_SIZE)
        error = copy_page(to, to_offset + (offset - from_offset), from, offset);
    return error;
}

int pages_protect(struct object *object, uint64_t offset, uint64_t size, unsigned rights)
{
    uint64_t end = offset + size;
    uint64_t protection = pte_protection(rights);
    for (uint64_t at = offset; at < end; at = (at | (TABLE_SPAN - 1)) + 1) {
        uint64_t *leaf = page_entry(object, at, true);
        if (leaf == NULL || !protection_changes(object, at, leaf))
            return -TWZ_ENOMEM;
    }
    loans_recall(object, offset, end);
    bool was_present = false;
    for (uint64_t *leaf = NULL; offset < end; offset += TWZ_PAGE_SIZE) {
        leaf =
            leaf == NULL || offset % TABLE_SPAN == 0 ? page_entry(object, offset, false) : leaf + 1;
        if (leaf == NULL)
            return -TWZ_ENOMEM;
        was_present |= *leaf & PTE_PRESENT;
        *leaf = make_leaf(*leaf & PTE_FRAME, protection, *leaf & PTE_WRITE);
    }
    if (was_present)
        shoot_down(object);
    return 0;
}

void pages_protect_present(struct object *object, uint64_t offset, uint64_t end, unsigned rights)
{
    bool was_present = false;
    loans_recall(object, offset, end);
    for (uint64_t *leaf; (leaf = next_leaf(object, &offset, end)) != NULL;
         offset += TWZ_PAGE_SIZE) {
        was_present |= *leaf & PTE_PRESENT;
        *leaf = make_leaf(*leaf & PTE_FRAME, pte_protection(rights), *leaf & PTE_WRITE);
    }
    if (was_present)
        shoot_down(object);
}

uint64_t pages_next(struct object *object, uint64_t offset, uint64_t end)
{
    while ((offset = next_used(object, offset, end)) < end && page_peek(object, offset) == NULL)
        offset += TWZ_PAGE_SIZE;
    return offset < end ? offset : end;
}

uint64_t pages_count(struct object *object, uint64_t offset, uint64_t end)
{
    uint64_t count = 0;
    for (; (offset = pages_next(object, offset, end)) < end; offset += TWZ_PAGE_SIZE)
        count++;
    return count;
}

void pages_exchange(struct object *object, struct object *twin)
{
    large_pages_end(object);
    promise_drop(object);
    struct twz_object_record *record = object->record;
    object->record = twin->record;
    twin->record = record;
    bool checkpointed = object->checkpointed;
    object->checkpointed = twin->checkpointed;
    twin->checkpointed = checkpointed;
    /* Slots link the directory itself, so it stays. A twin without one got no pages or protections,
     * and so the object has no leaves. */
    if (twin->directory == 0)
        return;
    if (object->directory == 0) {
        object->directory = twin->directory;
        frame_info(object->directory)->object = object;
        twin->directory = 0;
        return;
    }
    uint64_t *ours = direct(object->directory);
    uint64_t *theirs = direct(twin->directory);
    for (unsigned i = 0; i < TABLE_ENTRIES; i++) {
        uint64_t table = ours[i];
        ours[i] = theirs[i];
        theirs[i] = table;
    }
    shoot_down(object);
}

void pages_free(struct object *object)
{
    loans_recall(object, 0, TWZ_SLOT_SIZE);
    if (object->directory == 0)
        return;
    large_pages_end(object);
    const uint64_t *tables = direct(object->directory);
    for (uint64_t i = 0; (i = next_entry(tables, i, TABLE_ENTRIES)) < TABLE_ENTRIES; i++) {
        const uint64_t *leaves = direct(tables[i] & PTE_FRAME);
        for (uint64_t j = 0;
             object->record == NULL && (j = next_entry(leaves, j, TABLE_ENTRIES)) < TABLE_ENTRIES;
             j++)
            release_frame(object, &leaves[j]);
        table_retire(tables[i] & PTE_FRAME);
        frame_release(tables[i] & PTE_FRAME);
    }
    frame_release(object->directory);
    object->directory = 0;
}
