#include "page_index.h"

#include <twz/abi/map.h>

#include "../arch/locks.h"
#include "allocator.h"

#define NODE_ENTRIES (1U << TWZ_NODE_BITS)

/* Level 0's entries are frames. */
static unsigned shift_of(int level)
{
    return LEVEL_PAGE + level * TWZ_NODE_BITS;
}

static uint64_t *child(uint64_t node, int level, uint64_t offset)
{
    return (uint64_t *)nvm_at(node) + (offset >> shift_of(level)) % NODE_ENTRIES;
}

static uint64_t physical(uint64_t reference)
{
    return reference == 0 ? 0 : (uint64_t)nvm_at(reference) - TWZ_DIRECT_MAP;
}

/* The page's reference, or 0 with the level of the node that is missing */
static uint64_t descend(const struct twz_object_record *record, uint64_t offset, int *level)
{
    uint64_t reference = record->root;
    for (*level = TWZ_NODE_LEVELS - 1; reference != 0 && *level >= 0; --*level)
        reference = *child(reference, *level, offset);
    return reference;
}

uint64_t index_find(const struct twz_object_record *record, uint64_t offset)
{
    int level;
    return physical(descend(record, offset, &level));
}

uint64_t index_next(const struct twz_object_record *record, uint64_t offset, uint64_t end)
{
    int level;
    while (offset < end && descend(record, offset, &level) == 0)
        offset = (offset | ((1UL << shift_of(level + 1)) - 1)) + 1;
    return offset < end ? offset : end;
}

bool index_is_shared(uint64_t frame)
{
    return buddy_descriptor(direct(frame), 0)->use > 1;
}

/* Where the page's reference goes, after adding nodes if need be. NULL if NVM is full. */
static uint64_t *place_of(struct twz_object_record *record, uint64_t offset)
{
    uint64_t *place = &record->root;
    for (int level = TWZ_NODE_LEVELS - 1; level >= 0; level--) {
        if (*place == 0) {
            void *node = slab_allocate(TWZ_SLAB_NODES);
            if (node == NULL)
                return NULL;
            journal_fill(node, NULL, NODE_ENTRIES * sizeof *place);
            journal_write(place, nvm_offset(node));
        }
        place = child(journal_read(place), level, offset);
    }
    return place;
}

static void replace_page(uint64_t *place, uint64_t reference)
{
    if (*place != 0) {
        struct twz_descriptor *old = buddy_descriptor(nvm_at(*place), 0);
        if (old->state != TWZ_BLOCK_DATA)
            nvm_corrupt();
        journal_write(&old->use, old->use - 1);
        if (old->use == 1)
            buddy_free(old, 0);
    }
    journal_write(place, reference);
    journal_commit();
}

/* Past its first 2 MiB an object is large, and each further 2 MiB of its data gets frames in a row.
 * NULL if there is no such place for this page. */
static const char *frame_in_row(const struct twz_object_record *record, uint64_t offset)
{
    const uint64_t start = offset & -LARGE_PAGE, end = start + LARGE_PAGE;
    if (start == 0 || end > TWZ_META_OFFSET)
        return NULL;
    const uint64_t other = index_next(record, start, end);
    const char *row =
        other == end ? buddy_reserve() : direct(index_find(record, other) - (other - start));
    return row == NULL || (uintptr_t)row % LARGE_PAGE != 0 ? NULL : row + (offset - start);
}

uint64_t index_add(struct twz_object_record *record, uint64_t offset, const void *contents)
{
    HOLD(lock(LOCK_STORE));
    const char *wanted = frame_in_row(record, offset);
    uint64_t *place = place_of(record, offset);
    const struct twz_descriptor *block =
        place == NULL || wanted == NULL ? NULL : buddy_allocate_at(wanted, TWZ_BLOCK_DATA, 1);
    if (place != NULL && block == NULL)
        block = buddy_allocate(0, TWZ_BLOCK_DATA, 1);
    if (block == NULL) {
        journal_abort();
        return 0;
    }
    journal_fill(buddy_memory(block), contents, TWZ_PAGE_SIZE);
    replace_page(place, nvm_offset(buddy_memory(block)));
    return physical(*place);
}

bool index_share(struct twz_object_record *record, uint64_t offset, uint64_t frame)
{
    HOLD(lock(LOCK_STORE));
    uint64_t *place = place_of(record, offset);
    if (place == NULL) {
        journal_abort();
        return false;
    }
    struct twz_descriptor *block = buddy_descriptor(direct(frame), 0);
    journal_write(&block->use, block->use + 1);
    replace_page(place, nvm_offset(direct(frame)));
    return true;
}

void index_remove(struct twz_object_record *record, uint64_t offset)
{
    HOLD(lock(LOCK_STORE));
    if (index_find(record, offset) != 0)
        replace_page(place_of(record, offset), 0);
}

static void destroy(uint64_t *place, int level)
{
    if (level < 0) {
        replace_page(place, 0);
        return;
    }
    uint64_t *node = nvm_at(*place);
    for (unsigned i = 0; i < NODE_ENTRIES; i++)
        if (node[i] != 0)
            destroy(&node[i], level - 1);
    slab_free(TWZ_SLAB_NODES, node);
    journal_write(place, 0);
    journal_commit();
}

void index_destroy(struct twz_object_record *record)
{
    if (record->root != 0)
        destroy(&record->root, TWZ_NODE_LEVELS - 1);
}
