/* Inserts distinct 32-bit keys and values, and looks each up in order. docs/method.md has the
 * details. */
#include <twz/object.h>

#include "../../lib/kv.h"
#include "../../lib/random.h"
#include "../../lib/study.h"

#define DATA_AREAS 4
#define CHECKED_KEYS 32
#define CHECKED_STEPS 96

static uint64_t items;
static uint64_t footprint;

static uint32_t value_of(uint32_t key)
{
    return key * 3 + 1;
}

/* The tables so far, of which the last is at least three eighths full */
static uint64_t index_room(void)
{
    return (1 << 16) + items * 6 * sizeof(struct kv_slot);
}

static uint64_t data_room(void)
{
    return (1 << 12) + items * 2 * sizeof(uint32_t);
}

/* Deletes and inserts at random among the last keys and some new ones, beside a plain map. Gives a
 * digest of the answers and of the index's layout. */
INLINE uint64_t check(const struct kv kv, struct kv_area area)
{
    const uint64_t first = items - CHECKED_KEYS / 2;
    struct {
        bool present;
        uint32_t value;
    } map[CHECKED_KEYS];
    for (uint64_t n = 0; n < CHECKED_KEYS; n++) {
        map[n].present = first + n < items;
        map[n].value = value_of(scattered(first + n));
    }
    uint64_t digest = 0;
    random_state = 1;
    for (uint32_t step = 0; step < CHECKED_STEPS; step++) {
        const uint64_t n = random_below(CHECKED_KEYS);
        const struct kv_item key = {&(uint32_t){scattered(first + n)}, 4};
        const uint32_t *value = kv_lookup(&kv, key).bytes;
        TWZ_CHECK(value == NULL ? !map[n].present : map[n].present && *value == map[n].value);
        digest = fold(digest, value == NULL ? 0 : *value);
        TWZ_CHECK((map[n].present
                       ? kv_delete(&kv, key)
                       : kv_insert(&kv, area, key, area, (struct kv_item){&step, 4})) == 0);
        map[n].present = !map[n].present;
        map[n].value = step;
    }
    const struct kv_table table = kv_table(kv.index, kv.index->growths);
    for (uint64_t at = 0; at <= table.mask; at++)
        digest = fold(digest, table.slots[at].state);
    return digest;
}

INLINE void measure(const struct kv kv, char **areas, uint64_t count, const char *insert,
                    const char *lookup, const char *variant)
{
    int errors = 0;
    TIME_EACH("kv", insert, variant, items, {
        uint32_t key = scattered(i);
        uint32_t value = value_of(key);
        struct kv_area area = {(struct kv_data *)areas[i % count], data_room(), i % count};
        errors |=
            kv_insert(&kv, area, (struct kv_item){&key, 4}, area, (struct kv_item){&value, 4});
    });
    uint64_t right = 0;
    TIME_EACH("kv", lookup, variant, items, {
        uint32_t key = scattered(i);
        const uint32_t *value = kv_lookup(&kv, (struct kv_item){&key, 4}).bytes;
        right += value != NULL && *value == value_of(key);
    });
    TWZ_CHECK(errors == 0 && right == items);
    footprint =
        (kv_table(kv.index, kv.index->growths).mask + 1) * sizeof(struct kv_slot) + items * 8;
    const struct kv_area area = {(struct kv_data *)areas[0], data_room(), 0};
    report_answers("kv", variant, check(kv, area));
}

#define MEASURE_FILES(name, form, count, suffix)                                                   \
    static __attribute__((noinline)) void name(void)                                               \
    {                                                                                              \
        char *files[count];                                                                        \
        for (unsigned i = 0; i < (count); i++)                                                     \
            files[i] = map_new_file(data_room());                                                  \
        struct kv_index *index = (struct kv_index *)map_new_file(index_room());                    \
        measure((struct kv){{form, files[0], files}, index, index_room(), kv_unix_lock}, files,    \
                count, "insert" suffix, "lookup" suffix, UNIX_VARIANT);                            \
    }

MEASURE_FILES(one_unix, FORM_OFFSET, 1, "")
MEASURE_FILES(few_unix, FORM_FILES, DATA_AREAS, "_cross_object")

#ifndef TWZ_LINUX
static void *new_object(void)
{
    void *base = twz_obj_new(TWZ_RW | TWZ_PERSISTENT);
    TWZ_CHECK(base != NULL);
    return base;
}

#define MEASURE_OBJECTS(name, form, count, suffix, variant)                                        \
    static __attribute__((noinline)) void name(void)                                               \
    {                                                                                              \
        char *areas[count];                                                                        \
        for (unsigned i = 0; i < (count); i++)                                                     \
            areas[i] = new_object();                                                               \
        measure((struct kv){{form, NULL, NULL}, new_object(), index_room(), kv_twz_lock}, areas,   \
                count, "insert" suffix, "lookup" suffix, variant);                                 \
    }

MEASURE_OBJECTS(one_software, FORM_SOFTWARE, 1, "", "software")
MEASURE_OBJECTS(one_hardware, FORM_HARDWARE, 1, "", "hardware")
MEASURE_OBJECTS(few_software, FORM_SOFTWARE, DATA_AREAS, "_cross_object", "software")
MEASURE_OBJECTS(few_hardware, FORM_HARDWARE, DATA_AREAS, "_cross_object", "hardware")
#endif

int main(int argc, char **argv)
{
    items = item_count(argc, argv);
    twz_setup_done();
    one_unix();
    few_unix();
#ifndef TWZ_LINUX
    one_software();
    one_hardware();
    few_software();
    few_hardware();
#endif
    report_size("kv", "", items, footprint);
    return 0;
}
