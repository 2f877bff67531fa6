/* Blocks of NVM frames. All state is in the descriptors, none in the frames. A reservation for a
 * large page is only a preference of this boot: its frames stay in the free lists, behind others.
 */
#include "../arch/host.h"
#include "../arch/random.h"
#include "allocator.h"

#define TOP_FRAMES (1UL << TWZ_TOP_ORDER)
#define LARGE_FRAMES (LARGE_PAGE / TWZ_PAGE_SIZE)
#define MOST_RESERVATIONS (1UL << 17) /* they lie in the first 256 GiB */
#define MOST_PASSED 8                 /* ordinary blocks that a reserved one is put behind */

static struct twz_roots *roots;
static struct twz_descriptor *descriptors;
static char *frames;
static uint8_t reserved[MOST_RESERVATIONS / 8];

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

static bool is_reserved(const struct twz_descriptor *block)
{
    const uint64_t number = (block - descriptors) / LARGE_FRAMES;
    return number < MOST_RESERVATIONS && reserved[number / 8] >> number % 8 & 1;
}

static void add_free(struct twz_descriptor *block, unsigned order)
{
    struct twz_descriptor *before = NULL;
    for (int passed = 0; is_reserved(block) && passed < MOST_PASSED; passed++) {
        const uint64_t next =
            journal_read(before == NULL ? &roots->free[order] : &before->links.next);
        if (next == 0 || is_reserved(nvm_at(next)))
            break;
        before = nvm_at(next);
    }
    if (before != NULL)
        list_insert(&before->links, &block->links);
    else
        list_push(&roots->free[order], &block->links);
    journal_write(&block->state, TWZ_BLOCK_FREE | order);
}

static struct twz_descriptor *move_frontier(void)
{
    uint64_t frontier = journal_read(&roots->frontier);
    if (frontier + TOP_FRAMES > buddy_frames() || !map_frames(frontier, TOP_FRAMES))
        return NULL;
    journal_write(&roots->frontier, frontier + TOP_FRAMES);
    return &descriptors[frontier];
}

static struct twz_descriptor *take_block(unsigned order, bool even_reserved)
{
    uint64_t first = journal_read(&roots->free[order]);
    if (first != 0 && (even_reserved || !is_reserved(nvm_at(first)))) {
        list_remove(&roots->free[order], nvm_at(first));
        return nvm_at(first);
    }
    if (order == TWZ_TOP_ORDER)
        return move_frontier();
    struct twz_descriptor *larger = take_block(order + 1, even_reserved);
    if (larger == NULL)
        return NULL;
    const uint64_t half = perturbation((larger - descriptors) * 8 + order) & 1;
    add_free(larger + ((half ^ 1) << order), order);
    return larger + (half << order);
}

static struct twz_descriptor *put_to_use(struct twz_descriptor *block, uint64_t state, uint64_t use)
{
    if (block != NULL) {
        journal_write(&block->state, state);
        journal_write(&block->use, use);
    }
    return block;
}

struct twz_descriptor *buddy_allocate(unsigned order, uint64_t state, uint64_t use)
{
    struct twz_descriptor *block = take_block(order, false);
    return put_to_use(block != NULL ? block : take_block(order, true), state, use);
}

struct twz_descriptor *buddy_allocate_at(const void *memory, uint64_t state, uint64_t use)
{
    const uint64_t number = (uint64_t)((const char *)memory - frames) / TWZ_PAGE_SIZE;
    for (unsigned order = 0; number < roots->frontier && order <= TWZ_TOP_ORDER; order++) {
        struct twz_descriptor *block = &descriptors[number >> order << order];
        if (journal_read(&block->state) != (TWZ_BLOCK_FREE | order))
            continue;
        list_remove(&roots->free[order], &block->links);
        while (order-- > 0)
            add_free(&descriptors[(number >> order ^ 1) << order], order);
        return put_to_use(&descriptors[number], state, use);
    }
    return NULL;
}

/* Only from the frontier, and not from the last quarter: the slabs need whole blocks. */
char *buddy_reserve(void)
{
    const uint64_t number = (roots->frontier + LARGE_FRAMES - 1) / LARGE_FRAMES;
    const uint64_t end = (number + 1) * LARGE_FRAMES;
    if ((uintptr_t)frames % LARGE_PAGE != 0 || number >= MOST_RESERVATIONS ||
        end > buddy_frames() / 4 * 3)
        return NULL;
    reserved[number / 8] |= 1U << number % 8;
    for (struct twz_descriptor *block;
         journal_read(&roots->frontier) < end && (block = move_frontier()) != NULL;)
        add_free(block, TWZ_TOP_ORDER);
    journal_commit();
    return frames + number * LARGE_PAGE;
}

void buddy_free(struct twz_descriptor *block, unsigned order)
{
    const uint64_t number = (block - descriptors) / LARGE_FRAMES;
    if (is_reserved(block))
        reserved[number / 8] &= ~(1U << number % 8);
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

bool buddy_has_free(uint64_t count)
{
    return buddy_frames() - roots->frontier >= count || buddy_frames_free() >= count;
}
