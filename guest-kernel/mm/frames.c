/* DRAM: counted frames, and pools of kernel structures. Freeing never writes to a frame, so a core
 * that has the kernel alone may free one before the shootdown. Each core keeps a stock of free
 * frames, and trades with the common list a batch at a time. */
#include "frames.h"

#include "../arch/locks.h"
#include "../arch/random.h"
#include "paging.h"

#define SHUFFLED (4096 * TWZ_PAGE_SIZE) /* how far run.perturbation moves a frame */
#define BATCH 32

static struct frame *infos;
static uint64_t first_frame;
static uint64_t untouched; /* counts off the frames that were never used, nor their infos */
static uint64_t end_frame;
static uint32_t free_list;
static uint64_t freed;

static struct stock {
    _Alignas(64) struct lock lock;
    uint32_t count;
    uint32_t frames[2 * BATCH]; /* the last goes first */
} stocks[TWZ_MAX_CORES];

struct frame *frame_info(uint64_t frame)
{
    return &infos[frame / TWZ_PAGE_SIZE];
}

void frames_init(uint64_t image, uint64_t start, uint64_t end)
{
    infos = direct(page_up(start));
    first_frame = untouched = page_up(page_up(start) + end / TWZ_PAGE_SIZE * sizeof *infos);
    end_frame = end & -TWZ_PAGE_SIZE;
    for (uint64_t frame = image; frame < start && untouched < end; frame += TWZ_PAGE_SIZE)
        *frame_info(frame) = (struct frame){.references = 1};
}

static uint64_t hidden_between(uint64_t start, uint64_t end)
{
    start = start > TWZ_DEVICES ? start : TWZ_DEVICES;
    end = end < TWZ_DEVICES_END ? end : TWZ_DEVICES_END;
    return start < end ? end - start : 0;
}

/* Each step can be undone, so no two frames of a stretch get the same place. */
static uint64_t shuffled(uint64_t frame)
{
    const uint64_t start = frame - (frame - first_frame) % SHUFFLED;
    uint64_t key = perturbation(start);
    if (key == 0 || start + SHUFFLED > end_frame || hidden_between(start, start + SHUFFLED) != 0)
        return frame;
    uint64_t number = (frame - start) / TWZ_PAGE_SIZE;
    for (int round = 0; round < 3; round++, key >>= 21) {
        number = (number * (key >> 9 | 1) + key) % (SHUFFLED / TWZ_PAGE_SIZE);
        number ^= number >> 6;
    }
    return start + number * TWZ_PAGE_SIZE;
}

static uint32_t take_common(void)
{
    uint32_t number = free_list;
    if (number != 0) {
        free_list = infos[number].next_free;
        freed--;
    } else if (untouched < end_frame) {
        number = shuffled(untouched) / TWZ_PAGE_SIZE;
        untouched += TWZ_PAGE_SIZE;
        untouched = untouched == TWZ_DEVICES ? TWZ_DEVICES_END : untouched;
    }
    return number;
}

static void refill(struct stock *stock)
{
    uint32_t batch[BATCH], count = 0;
    lock(LOCK_FRAMES);
    while (count < BATCH && (batch[count] = take_common()) != 0)
        count++;
    unlock(LOCK_FRAMES);
    while (count > 0)
        stock->frames[stock->count++] = batch[--count];
}

static void spill(struct stock *stock)
{
    HOLD(lock(LOCK_FRAMES));
    for (unsigned i = 0; i < BATCH; i++) {
        infos[stock->frames[i]].next_free = free_list;
        free_list = stock->frames[i];
        stock->frames[i] = stock->frames[BATCH + i];
    }
    freed += BATCH;
    stock->count = BATCH;
}

static uint64_t take_from(struct stock *stock)
{
    HOLD(lock_one(LOCK_STOCK, &stock->lock));
    if (stock->count == 0)
        refill(stock);
    return stock->count == 0 ? 0 : stock->frames[--stock->count] * TWZ_PAGE_SIZE;
}

uint64_t frame_take(void)
{
    uint64_t frame = take_from(&stocks[this_core()->number]);
    for (unsigned core = 0; frame == 0 && core < core_count; core++)
        frame = take_from(&stocks[core]);
    if (frame != 0)
        *frame_info(frame) = (struct frame){.references = 1};
    return frame;
}

uint64_t frame_allocate(void)
{
    uint64_t frame = frame_take();
    if (frame != 0)
        memset(direct(frame), 0, TWZ_PAGE_SIZE);
    return frame;
}

uint64_t frame_copy(const void *contents)
{
    uint64_t frame = frame_take();
    if (frame != 0)
        memcpy(direct(frame), contents, TWZ_PAGE_SIZE);
    return frame;
}

void frame_hold(uint64_t frame)
{
    count_add(&frame_info(frame)->references, 1);
}

void frame_release(uint64_t frame)
{
    if (count_add(&frame_info(frame)->references, -1) != 0)
        return;
    struct stock *stock = &stocks[this_core()->number];
    HOLD(lock_one(LOCK_STOCK, &stock->lock));
    if (stock->count == 2 * BATCH)
        spill(stock);
    stock->frames[stock->count++] = frame / TWZ_PAGE_SIZE;
}

uint64_t frames_free(void)
{
    const uint64_t left = untouched < end_frame ? end_frame - untouched : 0;
    uint64_t count = freed + (left - hidden_between(untouched, end_frame)) / TWZ_PAGE_SIZE;
    for (unsigned core = 0; core < core_count; core++)
        count += stocks[core].count;
    return count;
}

void pool_give(struct pool *pool, void *item)
{
    *(void **)item = pool->free;
    pool->free = item;
}

void *pool_take(struct pool *pool)
{
    if (pool->free == NULL) {
        uint64_t frame = frame_take();
        if (frame == 0)
            return NULL;
        for (uint64_t offset = pool->size; offset + pool->size <= TWZ_PAGE_SIZE;
             offset += pool->size)
            pool_give(pool, direct(frame + offset));
        return memset(direct(frame), 0, pool->size);
    }
    void *item = pool->free;
    pool->free = *(void **)item;
    return memset(item, 0, pool->size);
}
