/* The frames of checkpointed memory and its backups. They come from the store a chunk at a time, so
 * that most need no transaction. Which are in use is known only in DRAM. */
#include "../arch/host.h"
#include "../mm/frames.h"
#include "../nvm/allocator.h"
#include "internal.h"

#define BUCKETS 1024
#define CHUNK_FRAMES (1UL << TWZ_TOP_ORDER)
#define ALL_FREE (~0UL)

struct chunk {
    struct link room; /* while it has a free frame */
    struct twz_descriptor *block;
    uint64_t free;
    struct chunk *next; /* in its bucket */
};

static struct pool pool = {.size = sizeof(struct chunk)};
static struct chunk *buckets[BUCKETS];
static struct link *with_room;
static uint64_t used;

static uint64_t *chunk_list(void)
{
    return (uint64_t *)&header->chunks;
}

/* Where the block's chunk is in its bucket, or would go */
static struct chunk **place_of(const struct twz_descriptor *block)
{
    struct chunk **place = &buckets[(uintptr_t)block / sizeof *block / CHUNK_FRAMES % BUCKETS];
    while (*place != NULL && (*place)->block != block)
        place = &(*place)->next;
    return place;
}

static void index_chunk(struct chunk *chunk, struct twz_descriptor *block)
{
    chunk->block = block;
    chunk->free = ALL_FREE;
    *place_of(block) = chunk;
    link_add(&with_room, &chunk->room);
}

static bool add_chunk(void)
{
    struct chunk *chunk = pool_take(&pool);
    if (chunk == NULL)
        return false;
    struct twz_descriptor *block = buddy_allocate(TWZ_TOP_ORDER, TWZ_BLOCK_CHUNK, 1);
    if (block == NULL) {
        journal_abort();
        pool_give(&pool, chunk);
        return false;
    }
    list_push(chunk_list(), &block->links);
    journal_commit();
    index_chunk(chunk, block);
    return true;
}

static struct twz_descriptor *block_at(uint64_t reference)
{
    struct twz_descriptor *block = nvm_at(reference);
    if (block != buddy_descriptor(buddy_memory(block), TWZ_TOP_ORDER) ||
        block->state != TWZ_BLOCK_CHUNK)
        nvm_corrupt();
    return block;
}

static void free_block(struct twz_descriptor *block)
{
    list_remove(chunk_list(), &block->links);
    buddy_free(block, TWZ_TOP_ORDER);
    journal_commit();
}

static void remove_chunk(struct chunk *chunk)
{
    free_block(chunk->block);
    *place_of(chunk->block) = chunk->next;
    link_remove(&chunk->room);
    pool_give(&pool, chunk);
}

static void mark_used(struct chunk *chunk, uint64_t bit)
{
    used++;
    chunk->free &= ~bit;
    if (chunk->free == 0)
        link_remove(&chunk->room);
}

uint64_t chunk_frame_take(void)
{
    if (with_room == NULL && !add_chunk())
        return 0;
    struct chunk *chunk = OWNER(with_room, struct chunk, room);
    unsigned number = __builtin_ctzl(chunk->free);
    mark_used(chunk, 1UL << number);
    return nvm_offset(buddy_memory(chunk->block + number));
}

static struct chunk *chunk_of(uint64_t frame, uint64_t *bit)
{
    const struct twz_descriptor *block = buddy_descriptor(nvm_at(frame), TWZ_TOP_ORDER);
    struct chunk *chunk = *place_of(block);
    if (chunk == NULL || frame % TWZ_PAGE_SIZE != 0)
        nvm_corrupt();
    *bit = 1UL << (buddy_descriptor(nvm_at(frame), 0) - block);
    return chunk;
}

void chunk_frame_give(uint64_t frame)
{
    if (frame == 0)
        return;
    uint64_t bit;
    struct chunk *chunk = chunk_of(frame, &bit);
    used--;
    chunk->free |= bit;
    link_add(&with_room, &chunk->room);
    /* The only one with room stays, or a page that comes and goes would cost two transactions. */
    if (chunk->free == ALL_FREE && with_room->next != NULL)
        remove_chunk(chunk);
}

uint64_t chunk_frames_used(void)
{
    return used;
}

void chunks_recover(void)
{
    for (uint64_t at = header->chunks; at != 0; at = block_at(at)->links.next) {
        struct chunk *chunk = pool_take(&pool);
        if (chunk == NULL)
            panic("DRAM is too small to restore the checkpoint");
        if (*place_of(block_at(at)) != NULL)
            nvm_corrupt();
        index_chunk(chunk, block_at(at));
    }
}

void chunk_frame_keep(uint64_t frame)
{
    uint64_t bit;
    struct chunk *chunk = chunk_of(frame, &bit);
    if (!(chunk->free & bit))
        nvm_corrupt();
    mark_used(chunk, bit);
}

void chunks_trim(void)
{
    for (struct link *next = with_room; next != NULL;) {
        struct chunk *chunk = OWNER(next, struct chunk, room);
        next = next->next;
        if (chunk->free == ALL_FREE)
            remove_chunk(chunk);
    }
}

void chunks_discard(void)
{
    while (header->chunks != 0)
        free_block(block_at(header->chunks));
}
