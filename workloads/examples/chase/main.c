/* chase [OBJECTS [HOPS]]. Each hop needs its own FOT translation. guest.pointers picks the form. */
#include <twz/bench.h>
#include <twz/twz.h>

#define PASSES 3
#define LINES_IN_PAGE (TWZ_PAGE_SIZE / TWZ_CACHE_LINE)

/* Offsets differ, or all nodes would fall in one set of each cache and TLB. */
static twz_ptr *new_node(long number)
{
    char *base = twz_obj_new(TWZ_RW | TWZ_PERSISTENT);
    TWZ_CHECK(base != NULL);
    return (twz_ptr *)(base + number % 256 * TWZ_PAGE_SIZE +
                       number % LINES_IN_PAGE * TWZ_CACHE_LINE);
}

static __attribute__((noinline)) const twz_ptr *follow(const twz_ptr *node, long hops)
{
    for (long hop = 0; hop < hops; hop++)
        node = twz_ptr_load(node);
    return node;
}

int main(int argc, char **argv)
{
    long objects = argc > 1 ? atol(argv[1]) : 16;
    long hops = argc > 2 ? atol(argv[2]) : 1024;
    TWZ_CHECK(objects >= 2 && hops >= 1);
    hops += (objects - hops % objects) % objects; /* whole laps */

    twz_ptr *first = new_node(0);
    twz_ptr *node = first;
    for (long number = 1; number <= objects; number++) {
        twz_ptr *next = number == objects ? first : new_node(number);
        TWZ_CHECK(twz_ptr_store(node, next, TWZ_RW) == 0);
        node = next;
    }
    twz_setup_done();
    const twz_ptr *end = NULL;
    TWZ_MEASURE("chase", PASSES, , end = follow(first, hops))
    TWZ_CHECK(end == first);
    twz_row_timed("chase", "hop", "dependent", "ns", "chase", NULL, hops);
    return 0;
}
