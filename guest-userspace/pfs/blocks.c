/* The block allocator. It is all in DRAM, and each sweep rebuilds it.
 *
 * The area is cut into twice as many segments as there are cores. Each has a lock and a list of
 * free ranges, of which the last is used first. No caller needs contiguous blocks, so any range
 * fits. A file starts at the segment that its inode hashes to, and moves on if that is busy. */
#include "internal.h"

struct segment {
    _Alignas(64) uint32_t lock;
    uint32_t length; /* of its list */
    uint64_t free;
};

static struct segment segments[MAX_SEGMENTS];
static _Alignas(64) uint32_t segment_count, segment_blocks;

static struct range *list_of(const struct segment *segment)
{
    return &memory->ranges[(segment - segments) * segment_blocks];
}

static void add_range(struct segment *segment, struct range range)
{
    struct range *end = list_of(segment) + segment->length;
    segment->free += range.count;
    if (segment->length != 0 && range.first + range.count == end[-1].first) {
        end[-1] = (struct range){range.first, range.count + end[-1].count};
    } else if (segment->length != 0 && end[-1].first + end[-1].count == range.first) {
        end[-1].count += range.count;
    } else {
        *end = range;
        segment->length++;
    }
}

static bool refill_from(struct supply *supply, struct segment *segment)
{
    if (segment->length != 0) {
        struct range *last = list_of(segment) + segment->length - 1;
        uint32_t count = least(last->count, supply->wanted == 0 ? 1 : supply->wanted);
        supply->run = (struct range){last->first, count};
        *last = (struct range){last->first + count, last->count - count};
        segment->length -= last->count == 0;
        segment->free -= count;
    }
    SET(segment->lock, 0);
    return supply->run.count != 0;
}

static bool refill(struct supply *supply)
{
    for (uint32_t n = 0; n < 2 * segment_count; n++) {
        struct segment *segment = &segments[((uint32_t)supply->affinity + n) % segment_count];
        if (n >= segment_count)
            lock(supply->self, &segment->lock);
        else if (GET(segment->length) == 0 || !SWAP(segment->lock, 0, supply->self->id))
            continue;
        if (refill_from(supply, segment))
            return true;
    }
    return false;
}

uint64_t block_take(struct supply *supply)
{
    if (supply->run.count == 0 && !refill(supply))
        return 0;
    supply->used = true;
    supply->wanted -= supply->wanted != 0;
    supply->run.count--;
    return supply->run.first++ * BLOCK;
}

void supply_end(struct supply *supply)
{
    if (supply->run.count == 0)
        return;
    struct segment *segment = &segments[supply->run.first / segment_blocks];
    lock(supply->self, &segment->lock);
    add_range(segment, supply->run);
    SET(segment->lock, 0);
    supply->run.count = 0;
}

void block_give(struct supply *supply, uint64_t block)
{
    uint32_t number = block / BLOCK;
    if (number != supply->run.first + supply->run.count || number % segment_blocks == 0)
        supply_end(supply);
    if (supply->run.count++ == 0)
        supply->run.first = number;
}

void zero_durably(void *start, size_t size)
{
    char *from = start, *end = from + size;
    size_t head = least(-(uintptr_t)from % TWZ_CACHE_LINE, size);
    if (head != 0)
        twz_clwb(memset(from, 0, head));
    for (from += head; end - from >= TWZ_CACHE_LINE; from += TWZ_CACHE_LINE) {
#pragma unroll
        for (unsigned n = 0; n < TWZ_CACHE_LINE / sizeof(uint64_t); n++)
            twz_ntstore((uint64_t *)from + n, 0);
    }
    if (from != end)
        twz_clwb(memset(from, 0, end - from));
}

uint64_t blocks_free(void)
{
    uint64_t count = 0;
    for (uint32_t n = 0; n < segment_count; n++)
        count += GET(segments[n].free);
    return count;
}

/* Its list may be half changed, so its blocks wait for the next sweep. */
void segments_rescue(uint32_t dead)
{
    for (struct segment *segment = segments; segment < segments + segment_count; segment++) {
        if (GET(segment->lock) == dead) {
            segment->free = segment->length = 0;
            SET(segment->lock, 0);
        }
    }
}

/* How many blocks below `end` are, like the one just below, free or not */
static uint32_t run_below(uint32_t end, bool *is_free)
{
    uint32_t last = end - 1;
    *is_free = !memory->marked_groups[last / MARK_GROUP];
    if (*is_free)
        return last % MARK_GROUP + 1;
    uint64_t word = memory->block_marks[last / 64] << (63 - last % 64);
    *is_free = word >> 63 == 0;
    word = *is_free ? word : ~word;
    return least(word == 0 ? 64 : __builtin_clzl(word), last % 64 + 1);
}

/* Downwards, so that the lowest blocks are used first */
void segments_rebuild(void)
{
    uint32_t blocks = memory->kernel.nvm_size / BLOCK;
    segment_count = least(2 * memory->kernel.cores, MAX_SEGMENTS);
    segment_blocks = (blocks + segment_count - 1) / segment_count;
    for (uint32_t n = 0; n < segment_count; n++) {
        segments[n] = (struct segment){0};
        uint32_t first = n * segment_blocks;
        for (uint32_t end = least(first + segment_blocks, blocks); end > first;) {
            bool is_free;
            uint32_t count = least(run_below(end, &is_free), end - first);
            end -= count;
            if (is_free)
                add_range(&segments[n], (struct range){end, count});
        }
    }
}
