/* Blocks of NVM frames. All state is in the descriptors, none in the frames. */
#include "../arch/host.h"
#include "allocator.h"

#define TOP_FRAMES (1UL << TWZ_TOP_ORDER)

static struct twz_roots *roots;
static struct twz_descriptor *descriptors;
static char *frames;

uint64_t buddy_frames(void)
{
    return superblock->areas[TWZ_AREA_FRAMES].size / TWZ_PAGE_SIZE;
}

static bool map_frames(uint64_t first, uint64_t count)
{
    return nvm_map(nvm_offset(descriptors + first), count * sizeof *descriptors) &&
           nvm_map(nvm_offset(frames + first * TWZ_PAGE_SIZE), count * TWZ_PAGE_SIZE);
}

void buddy_recover(void)
{
    roots = nvm_area(TWZ_AREA_ROOTS);
    descriptors = nvm_area(TWZ_AREA_DESCRIPTORS);
    frames = nvm_area(TWZ_AREA_FRAMES);
    if (roots->frontier > buddy_frames() || roots->frontier % TOP_FRAMES != 0)
        nvm_corrupt();
    if (!map_frames(0, roots->frontier))
        panic("DRAM is too small to index the NVM");
}

void *buddy_memory(const struct twz_descriptor *block)
{
    return frames + (block - descriptors) * TWZ_PAGE_SIZE;
}

struct twz_descriptor *buddy_descriptor(const void *memory, unsigned order)
{
    uint64_t number = (uint64_t)((const char *)memory - frames) / TWZ_PAGE_SIZE;
    if (number >= buddy_frames())
        nvm_corrupt();
    return &descriptors[number >> order << order];
}

static void add_free(struct twz_descriptor *block, unsigned order)
{
    list_push(&roots->free[order], &block->links);
    journal_write(&block->state, TWZ_BLOCK_FREE | order);
}

static struct twz_descriptor *take_block(unsigned order)
{
    uint64_t first = journal_read(&roots->free[order]);
    if (first != 0) {
        list_remove(&roots->free[order], nvm_at(first));
        return nvm_at(first);
    }
    if (order < TWZ_TOP_ORDER) {
        struct twz_descriptor *larger = take_block(order + 1);
        if (larger != NULL)
            add_free(larger + (1UL << order), order);
        return larger;
    }
    uint64_t frontier = journal_read(&roots->frontier);
    if (frontier + TOP_FRAMES > buddy_frames() || !map_frames(frontier, TOP_FRAMES))
        return NULL;
    journal_write(&roots->frontier, frontier + TOP_FRAMES);
    return &descriptors[frontier];
}

struct twz_descriptor *buddy_allocate(unsigned order, uint64_t state, uint64_t use)
{
    struct twz_descriptor *block = take_block(order);
    if (block != NULL) {
        journal_write(&block->state, state);
        journal_write(&block->use, use);
    }
    return block;
}

void buddy_free(struct twz_descriptor *block, unsigned order)
{
    journal_write(&block->state, 0);
    for (; order < TWZ_TOP_ORDER; order++) {
        struct twz_descriptor *buddy = &descriptors[(block - descriptors) ^ 1L << order];
        if (journal_read(&buddy->state) != (TWZ_BLOCK_FREE | order))
            break;
        list_remove(&roots->free[order], &buddy->links);
        journal_write(&buddy->state, 0);
        block = buddy < block ? buddy : block;
    }
    add_free(block, order);
}

/* From the lists themselves, so that a leak shows. */
uint64_t buddy_frames_free(void)
{
    uint64_t count = buddy_frames() - roots->frontier;
    for (unsigned order = 0; order <= TWZ_TOP_ORDER; order++) {
        for (uint64_t at = roots->free[order]; at != 0;
             at = ((struct twz_links *)nvm_at(at))->next) {
            count += 1UL << order;
            if (count > buddy_frames())
                nvm_corrupt();
        }
    }
    return count;
}
