/* scale [OBJECTS [ENTRIES]] creates, maps and links that many persistent objects, fills one FOT,
 * and times the same operations near the start and at the end. */
#include <twz/twz.h>

#define BATCH 64
#define FEW 300

struct node {
    twz_ptr next;
    uint64_t number;
};

static twz_ptr *holder;
static uint64_t entries;

static twz_id object_id(uint64_t number)
{
    uint64_t mixed = (number + 1) * 0xd6e8feb86659fd93;
    return (twz_id){mixed ^ mixed >> 29, 0x5ca1e};
}

static void grow_fot(uint64_t count)
{
    for (; entries < count; entries++)
        TWZ_CHECK(twz_fot_intern(holder, (twz_id){entries, 1}, TWZ_READ) == (long)entries + 1);
}

static struct node *grow_list(struct node *head, uint64_t count)
{
    for (uint64_t number = head == NULL ? 0 : head->number + 1; number < count; number++) {
        twz_id id = object_id(number);
        TWZ_CHECK(twz_obj_create(&id, TWZ_RW | TWZ_CHOSEN_ID) == 0);
        struct node *node = twz_obj_map(id, TWZ_RW);
        node->number = number;
        TWZ_CHECK(twz_ptr_store(&node->next, head, TWZ_RW) == 0);
        head = node;
    }
    return head;
}

#define TIME(row, variant, ...)                                                                    \
    do {                                                                                           \
        char region[32];                                                                           \
        twz_region_begin(twz_format(region, sizeof region, "%s.%s", row, variant));                \
        for (uint64_t i = 0; i < BATCH; i++)                                                       \
            TWZ_CHECK(__VA_ARGS__);                                                                \
        twz_region_end(region);                                                                    \
        twz_row_timed("scale", row, variant, "ns", region, NULL, BATCH);                           \
    } while (0)

/* The objects are new to the view with these rights, and new to the FOT. */
static void measure(const char *variant, uint64_t objects)
{
    void *targets[BATCH];
    TIME("map", variant, (targets[i] = twz_obj_map(object_id(objects - 1 - i), TWZ_READ)) != NULL);
    TIME("store_new", variant, twz_ptr_store(&holder[i], targets[i], TWZ_READ) == 0);
    TIME("store_known", variant, twz_ptr_store(&holder[i], targets[i], TWZ_READ) == 0);
    entries += BATCH;
    for (uint64_t i = 0; i < BATCH; i++)
        TWZ_CHECK(((struct node *)twz_ptr_load(&holder[i]))->number == objects - 1 - i);
}

/* Page faults would swamp the operations. */
static void touch(const volatile char *start, uint64_t size)
{
    for (uint64_t offset = 0; offset < size; offset += TWZ_PAGE_SIZE)
        (void)start[offset];
}

static void prepare(void)
{
    touch((char *)twz_fot_entry(holder, entries + 3UL * BATCH), 4 * TWZ_PAGE_SIZE / 2);
    touch((char *)TWZ_VIEW, sizeof *TWZ_VIEW);
    touch((char *)twz_fot_entry(holder, TWZ_FOT_ENTRIES - 1) -
              (entries < 8000 ? 1 : 33) * (256 << 10),
          (entries < 8000 ? 1UL : 33UL) * (256 << 10));
}

int main(int argc, char **argv)
{
    long objects = argc > 1 ? atol(argv[1]) : 10000;
    long many = argc > 2 ? atol(argv[2]) : 100000;
    TWZ_CHECK(objects >= FEW + BATCH && many >= FEW + BATCH);
    holder = twz_obj_new(TWZ_RW | TWZ_PERSISTENT);
    *holder = 0;
    struct node *head = grow_list(NULL, FEW);
    grow_fot(FEW);
    prepare();
    measure("few", FEW);
    head = grow_list(head, objects);
    grow_fot(many);
    prepare();
    measure("many", objects);

    long length = 0;
    for (; head != NULL; head = twz_ptr_load(&head->next))
        TWZ_CHECK((long)head->number == objects - ++length);
    TWZ_CHECK(length == objects);
    for (uint64_t i = FEW + BATCH; i < (uint64_t)many; i += 7)
        TWZ_CHECK(twz_fot_intern(holder, (twz_id){i, 1}, TWZ_READ) == (long)i + 1);
    twz_printf("%ld objects, %lu FOT entries\n", objects, entries);
    return 0;
}
