/* rbtree [SCALE [GROUP]] inserts distinct 32-bit keys, and looks each up. docs/method.md has the
 * details. */
#include <string.h>
#include <twz/object.h>

#include "../../lib/rbtree.h"
#include "../../lib/study.h"

#define FEW_OBJECTS 4
#define MANY_OBJECTS 32
#define MANY_LIMIT 10000 /* of items: those rows show the FOT cache's misses, and no others */

static uint64_t items;

/* Each area starts with a line for the root. */
INLINE struct rb_node *node_of(char **areas, uint64_t count, uint64_t item)
{
    return (struct rb_node *)(areas[item % count] + 64) + item / count;
}

INLINE void measure(enum form form, char **areas, uint64_t count, const char *insert,
                    const char *lookup, const char *variant)
{
    const uint64_t size = count == MANY_OBJECTS && items > MANY_LIMIT ? MANY_LIMIT : items;
    struct rb_tree tree = {.links = {form, areas[0]}, .root = (link_t *)areas[0]};
    for (uint64_t area = 0; area < count; area++)
        *(volatile link_t *)areas[area] = 0;
    int errors = 0;
    TIME_EACH("rbtree", insert, variant, size, {
        struct rb_node *node = node_of(areas, count, i);
        node->key = scattered(i);
        errors |= rb_insert(&tree, node);
    });
    TWZ_CHECK(errors == 0 && rb_valid_count(&tree) == (int64_t)size);
    uint64_t found = 0;
    TIME_EACH("rbtree", lookup, variant, size, found += rb_find(&tree, scattered(i)) != NULL);
    TWZ_CHECK(found == size && rb_find(&tree, scattered(size)) == NULL);
    uint64_t digest = 0;
    for (uint64_t i = 0; i < size; i++)
        digest = fold(digest, node_of(areas, count, i)->key * 2 + node_of(areas, count, i)->red);
    if (size == items)
        report_answers("rbtree", variant, digest);
}

static __attribute__((noinline)) void measure_unix(void)
{
    char *file = map_new_file(64 + items * sizeof(struct rb_node));
    measure(FORM_OFFSET, &file, 1, "insert", "lookup", UNIX_VARIANT);
}

#ifndef TWZ_LINUX
#define MEASURE_OBJECTS(name, form, count, suffix, variant)                                        \
    static __attribute__((noinline)) void name(void)                                               \
    {                                                                                              \
        char *areas[count];                                                                        \
        for (unsigned i = 0; i < (count); i++)                                                     \
            TWZ_CHECK((areas[i] = twz_obj_new(TWZ_RW | TWZ_PERSISTENT)) != NULL);                  \
        measure(form, areas, count, "insert" suffix, "lookup" suffix, variant);                    \
    }

MEASURE_OBJECTS(one_software, FORM_SOFTWARE, 1, "", "software")
MEASURE_OBJECTS(one_hardware, FORM_HARDWARE, 1, "", "hardware")
MEASURE_OBJECTS(few_software, FORM_MIXED, FEW_OBJECTS, "_cross_object", "software")
MEASURE_OBJECTS(few_branching, FORM_SOFTWARE, FEW_OBJECTS, "_cross_object", "software-branching")
MEASURE_OBJECTS(few_hardware, FORM_HARDWARE, FEW_OBJECTS, "_cross_object", "hardware")
MEASURE_OBJECTS(many_software, FORM_MIXED, MANY_OBJECTS, "_many_objects", "software")
MEASURE_OBJECTS(many_hardware, FORM_HARDWARE, MANY_OBJECTS, "_many_objects", "hardware")
#endif

static const struct {
    const char *group;
    void (*measure)(void);
} cases[] = {
    {"one_object", measure_unix},
#ifndef TWZ_LINUX
    {"one_object", one_software},    {"one_object", one_hardware},
    {"cross_object", few_software},  {"cross_object", few_branching},
    {"cross_object", few_hardware},  {"many_objects", many_software},
    {"many_objects", many_hardware},
#endif
};

int main(int argc, char **argv)
{
    items = item_count(argc, argv);
    twz_setup_done();
    bool known = false;
    for (size_t n = 0; n < sizeof cases / sizeof *cases; n++) {
        if (argc < 3 || strcmp(argv[2], cases[n].group) == 0) {
            cases[n].measure();
            known = true;
        }
    }
    if (!known) {
        fputs("a group is one_object or, except on Linux, cross_object or many_objects\n", stderr);
        return 2;
    }
    report_size("rbtree", "", items, items * sizeof(struct rb_node));
    return 0;
}
