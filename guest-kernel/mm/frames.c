/* DRAM: counted frames, and pools of kernel structures. Freeing never writes to a frame, so a core
 * may go on using one until the shootdown that follows. */
#include "frames.h"

#include "../arch/random.h"
#include "paging.h"

#define SHUFFLED (4096 * TWZ_PAGE_SIZE) /* how far run.perturbation moves a frame */

static struct frame *infos;
static uint64_t first_frame;
static uint64_t untouched; /* counts off the frames that were never used, nor their infos */
static uint64_t end_frame;
static uint32_t free_list;
static uint64_t freed;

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

uint64_t frame_take(void)
{
    uint64_t frame = free_list * TWZ_PAGE_SIZE;
    if (frame != 0) {
        free_list = frame_info(frame)->next_free;
        freed--;
    } else if (untouched < end_frame) {
        frame = shuffled(untouched);
        untouched += TWZ_PAGE_SIZE;
        untouched = untouched == TWZ_DEVICES ? TWZ_DEVICES_END : untouched;
    } else {
        return 0;
    }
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

void frame_release(uint64_t frame)
{
    struct frame *info = frame_info(frame);
    if (--info->references == 0) {
        info->next_free = free_list;
        free_list = frame / TWZ_PAGE_SIZE;
        freed++;
    }
}

uint64_t frames_free(void)
{
    const uint64_t left = untouched < end_frame ? end_frame - untouched : 0;
    return freed + (left - hidden_between(untouched, end_frame)) / TWZ_PAGE_SIZE;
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
