/* Each region has one bottleneck, and bears its cause's name. Each runs in a function of its own,
 * and most of them in the region "all". It needs 32 KiB of L1D and 64 KiB of L2. On two cores it
 * measures only the other core's cause. */
#include <twz/bench.h>
#include <twz/twz.h>

#include "../../lib/team.h"

#define ALONE static __attribute__((noinline)) void
#define WORDS_IN_LINE (TWZ_CACHE_LINE / sizeof(void *))
#define OBJECTS 12 /* more than fot.entries */
#define PAGES 400  /* more than stlb.entries */

#define MEASURE(name, call)                                                                        \
    twz_region_begin(name);                                                                        \
    call;                                                                                          \
    twz_region_end(name)

static uint64_t random_state = 1;

static inline uint64_t draw(void)
{
    random_state = random_state * 6364136223846793005 + 1442695040888963407;
    return random_state >> 33;
}

/* In no order that a prefetcher could follow */
static void **ring(unsigned memory, size_t nodes, size_t stride)
{
    void **base = twz_obj_new(TWZ_RW | memory);
    TWZ_CHECK(base != NULL);
    for (size_t node = 0; node < nodes; node++)
        base[node * stride] = &base[node * stride];
    for (size_t node = nodes - 1; node > 0; node--) {
        void **other = &base[draw() % node * stride], *next = *other;
        *other = base[node * stride];
        base[node * stride] = next;
    }
    return base;
}

static inline __attribute__((always_inline)) void follow(void **node, size_t hops)
{
    TWZ_REPEAT(hops, node = *node)
    TWZ_USE(node);
}

static void evict(void **base, size_t nodes, size_t stride)
{
    for (size_t node = 0; node < nodes; node++)
        twz_clflushopt(&base[node * stride]);
    __asm__ volatile("mfence" : : : "memory");
}

#define CHASE(name)                                                                                \
    ALONE name(void **node, size_t hops)                                                           \
    {                                                                                              \
        follow(node, hops);                                                                        \
    }
CHASE(warm)
CHASE(in_l1)
CHASE(in_l2)
CHASE(in_l3)
CHASE(in_dram)
CHASE(in_nvm)
CHASE(over_pages)
CHASE(in_another_core)

ALONE adds(void)
{
    uint64_t a = 0, b = 0, c = 0, d = 0;
    TWZ_REPEAT(2048, __asm__ volatile("add %4, %0; add %4, %1; add %4, %2; add %4, %3" : "+r"(a),
                                      "+r"(b), "+r"(c), "+r"(d) : "r"(1UL)))
}

ALONE multiplies(void)
{
    uint64_t value = 3;
    TWZ_REPEAT(2048, __asm__ volatile("imul %0, %0" : "+r"(value)))
}

/* A line for each instruction, and more lines than the L1I has */
ALONE jumps(void)
{
    __asm__ volatile(".rept 700\n jmp 1f\n .p2align 6\n 1:\n .endr");
}

ALONE guesses(void)
{
    uint64_t bits = 0;
    TWZ_ROLLED for (int round = 0; round < 32; round++)
    {
        bits = draw();
        TWZ_ROLLED for (int left = 31; left != 0;
                        left--) __asm__ volatile("shr %0; jc 1f; nop; 1:" : "+r"(bits) : : "cc");
    }
}

ALONE persists(uint64_t *word)
{
    TWZ_REPEAT(32, word[n * WORDS_IN_LINE] = n; twz_persist(&word[n * WORDS_IN_LINE], 1))
}

ALONE fills_dram(uint64_t *word,
                 size_t lines){TWZ_REPEAT(lines, word[n * 37 % lines * WORDS_IN_LINE] = n)}

ALONE enters_the_kernel(void){TWZ_REPEAT(48, twz_ticks())}

ALONE translates(const twz_ptr *node)
{
    TWZ_ROLLED for (int hop = 0; hop < 25 * OBJECTS; hop++) node =
        twz_ptr_lea_hardware(node, *node);
    TWZ_USE(node);
}

ALONE sleeps(void)
{
    static uint32_t word;
    twz_wait(&word, 0, twz_now() + 20000);
}

static twz_ptr *ring_of_objects(void)
{
    twz_ptr *first = twz_obj_new(TWZ_RW), *node = first;
    for (int number = 1; number <= OBJECTS; number++) {
        twz_ptr *next = number == OBJECTS ? first : (twz_ptr *)twz_obj_new(TWZ_RW) + 520 * number;
        TWZ_CHECK(twz_ptr_store(node, next, TWZ_RW) == 0);
        node = next;
    }
    return first;
}

static void **theirs;

static int write_and_hand_over(uint64_t member)
{
    if (member == 1)
        theirs = ring(TWZ_VOLATILE, 64, 3 * WORDS_IN_LINE);
    meet(2);
    if (member == 0) {
        MEASURE("other_cores", in_another_core(theirs, 64));
    }
    meet(2);
    return 0;
}

int main(void)
{
    const size_t line = WORDS_IN_LINE, page = TWZ_PAGE_SIZE / sizeof(void *);
    void **small = ring(TWZ_VOLATILE, 64, line), **medium = ring(TWZ_VOLATILE, 768, line);
    void **large = ring(TWZ_VOLATILE, 4096, line), **pages = ring(TWZ_VOLATILE, PAGES, page + line);
    void **dram = ring(TWZ_VOLATILE, 48, page + line),
         **nvm = ring(TWZ_PERSISTENT, 16, page + line);
    void **unwritten = ring(TWZ_VOLATILE, 1024, line);
    uint64_t *durable = (uint64_t *)ring(TWZ_PERSISTENT, 32, line);
    const twz_ptr *objects = ring_of_objects();
    translates(objects);
    twz_setup_done();
    if (core_count() > 1) {
        run_team(2, write_and_hand_over);
        return 0;
    }

    twz_region_begin("all");
    MEASURE("retiring", adds());
    MEASURE("dependences", multiplies());
    jumps();
    MEASURE("front_end", jumps());
    MEASURE("mispredictions", guesses());
    warm(small, 64);
    MEASURE("l1", in_l1(small, 2048));
    warm(medium, 768);
    MEASURE("l2", in_l2(medium, 1536));
    warm(large, 4096);
    MEASURE("l3", in_l3(large, 512));
    evict(dram, 48, page + line);
    MEASURE("dram", in_dram(dram, 48));
    evict(unwritten, 1024, line);
    MEASURE("dram stores", fills_dram((uint64_t *)unwritten, 1024));
    evict(nvm, 16, page + line);
    MEASURE("nvm", in_nvm(nvm, 16));
    warm(pages, PAGES);
    MEASURE("tlb_walks", over_pages(pages, 2 * PAGES));
    translates(objects);
    MEASURE("fot_misses", translates(objects));
    persists(durable);
    MEASURE("flushes_and_fences", persists(durable));
    twz_ticks();
    MEASURE("ring_changes", enters_the_kernel());
    twz_region_end("all");
    MEASURE("idle", sleeps());
    return 0;
}
