/* Stores random graphs in real objects, and counts their pointers and FOT entries. An edge leads to
 * a node whose distance in the numbering has a uniform logarithm, so near nodes are favoured. */
#include <twz/twz.h>

#include "../../lib/random.h"

#define NODES_A_SCALE 512
#define MAX_SCALE 16

static uint64_t nodes;
static twz_ptr *objects[NODES_A_SCALE * MAX_SCALE];

static uint64_t neighbour(uint64_t node)
{
    uint64_t octave = 1UL << random_below(63 - __builtin_clzl(nodes));
    uint64_t distance = octave + random_below(octave);
    return (random_below(2) == 0 ? node + distance : node + nodes - distance) % nodes;
}

static uint64_t fot_entries(const void *object)
{
    twz_id target;
    unsigned rights;
    uint64_t count = 0;
    while (twz_fot_get(object, count + 1, &target, &rights) == 0)
        count++;
    return count;
}

static twz_ptr *edges_of(uint64_t node, uint64_t edges, uint64_t together)
{
    return objects[node / together] + node % together * edges;
}

static void measure(const char *row, uint64_t edges, uint64_t together)
{
    for (uint64_t i = 0; i < nodes / together; i++)
        TWZ_CHECK((objects[i] = twz_obj_new(TWZ_RW | TWZ_PERSISTENT)) != NULL);
    for (uint64_t node = 0; node < nodes; node++) {
        twz_ptr *own = edges_of(node, edges, together);
        for (twz_ptr *edge = own; edge < own + edges; edge++) {
            twz_ptr *target = edges_of(neighbour(node), edges, together);
            TWZ_CHECK(twz_ptr_store(edge, target, TWZ_RW) == 0 && twz_ptr_load(edge) == target);
        }
    }
    uint64_t pointers = nodes * edges;
    uint64_t entries = 0;
    uint64_t pages = 0;
    for (uint64_t i = 0; i < nodes / together; i++) {
        struct twz_object_info info;
        entries += fot_entries(objects[i]);
        TWZ_CHECK(twz_obj_id(objects[i], &info.id) == 0 && twz_obj_info(info.id, &info) == 0);
        pages += info.pages;
        TWZ_CHECK(twz_obj_delete(info.id, 0) == 0 && twz_obj_unmap(objects[i]) == 0);
    }
    double plain = (double)(pointers * sizeof(twz_ptr));
    twz_row("storage", row, "entries", 1 + (double)(entries * sizeof(struct twz_fot_entry)) / plain,
            "factor", pointers);
    twz_row("storage", row, "pages", (double)(pages * TWZ_PAGE_SIZE) / plain, "factor", pointers);
}

int main(int argc, char **argv)
{
    long scale = argc > 1 ? atol(argv[1]) : 1;
    TWZ_CHECK(scale > 0);
    nodes = NODES_A_SCALE * (scale < MAX_SCALE ? scale : MAX_SCALE);
    measure("dense_large_objects", 32, 128);
    measure("sparse_large_objects", 2, 128);
    measure("dense_small_objects", 32, 8);
    measure("sparse_small_objects", 2, 8);
    twz_row("storage", "items", "", (double)nodes, "", 1);
    twz_setup_done(); /* nothing is timed */
    return 0;
}
