/* pointers [SCALE [hardware]]: Twizzler's Table 1, or only its rows that use fotlea.
 * docs/method.md describes each loop. */
#include <twz/bench.h>
#include <twz/twz.h>

#define PASSES 9
#define MANY 512 /* operations in a pass */
#define FRESH 64 /* the same, where each can happen only once between resets */
#define STORE_TARGETS 4

struct object {
    twz_ptr to_self;
    twz_ptr to_other;        /* to the other's to_other */
    twz_ptr ring[FRESH / 2]; /* alternates between the objects, each by its own FOT entry */
    void *native;
    twz_ptr stored;
};

static struct object *pair[2];
static struct object *store_holder;
static void *store_targets[STORE_TARGETS];
static twz_id ids[FRESH];
static void *mapped[FRESH];
static long passes;

static void *new_object(void)
{
    void *base = twz_obj_new(TWZ_RW | TWZ_PERSISTENT);
    TWZ_CHECK(base != NULL);
    return base;
}

/* ptr_store would share one FOT entry among the ring's pointers, so these are written directly. */
static void link_ring(struct object *from, struct object *to, unsigned step)
{
    for (unsigned i = 0; i < FRESH / 2; i++) {
        struct twz_fot_entry *entry = twz_fot_entry(from, 2 + i);
        TWZ_CHECK(twz_obj_id(to, &entry->id) == 0);
        entry->state = TWZ_FOT_VALID | TWZ_RW;
        from->ring[i] =
            twz_ptr_make(2 + i, (uintptr_t)&to->ring[(i + step) % (FRESH / 2)] % TWZ_SLOT_SIZE);
    }
}

static void set_up(void)
{
    pair[0] = new_object();
    pair[1] = new_object();
    for (unsigned i = 0; i < 2; i++) {
        TWZ_CHECK(twz_ptr_store(&pair[i]->to_self, &pair[i]->to_self, TWZ_RW) == 0);
        TWZ_CHECK(twz_ptr_store(&pair[i]->to_other, &pair[1 - i]->to_other, TWZ_RW) == 0);
        pair[i]->native = &pair[1 - i]->native;
        link_ring(pair[i], pair[1 - i], i);
    }
    store_holder = new_object();
    for (unsigned i = 0; i < STORE_TARGETS; i++)
        store_targets[i] = new_object();
    for (unsigned i = 0; i < FRESH; i++)
        TWZ_CHECK(twz_obj_create(&ids[i], TWZ_RW | TWZ_PERSISTENT) == 0);
}

/* Each loop returns its last result, to be checked. */
#define LOOP(name) static __attribute__((noinline, aligned(64))) void *name(void)

#define SAME_POINTER_LOOP(name, lea, field)                                                        \
    LOOP(name)                                                                                     \
    {                                                                                              \
        const void *holder = pair[0];                                                              \
        twz_ptr pointer = pair[0]->field;                                                          \
        void *result = NULL;                                                                       \
        TWZ_REPEAT(MANY, TWZ_HIDE(holder); TWZ_HIDE(pointer); result = lea(holder, pointer);       \
                   TWZ_USE(result))                                                                \
        return result;                                                                             \
    }

#define EACH_POINTER_LOOP(name, lea)                                                               \
    LOOP(name)                                                                                     \
    {                                                                                              \
        void *result = NULL;                                                                       \
        TWZ_REPEAT(FRESH, const struct object *holder = pair[n % 2];                               \
                   result = lea(holder, holder->ring[n / 2]); TWZ_USE(result))                     \
        return result;                                                                             \
    }

#define CHASE_LOOP(name, count, lea, start)                                                        \
    LOOP(name)                                                                                     \
    {                                                                                              \
        volatile twz_ptr *place = (twz_ptr *)&pair[0]->start;                                      \
        TWZ_REPEAT(count, place = lea((const void *)place, *place))                                \
        return (void *)place;                                                                      \
    }

#define TRANSLATION_LOOPS(form)                                                                    \
    EACH_POINTER_LOOP(uncached_##form, twz_ptr_lea_##form)                                         \
    SAME_POINTER_LOOP(cached_##form, twz_ptr_lea_##form, to_other)                                 \
    SAME_POINTER_LOOP(intra_##form, twz_ptr_lea_##form, to_self)                                   \
    CHASE_LOOP(uncached_chase_##form, FRESH, twz_ptr_lea_##form, ring[0])                          \
    CHASE_LOOP(cached_chase_##form, MANY, twz_ptr_lea_##form, to_other)                            \
    CHASE_LOOP(intra_chase_##form, MANY, twz_ptr_lea_##form, to_self)

#define UNTRANSLATED(holder, pointer) ((void *)(pointer))

TRANSLATION_LOOPS(software)
TRANSLATION_LOOPS(hardware)
CHASE_LOOP(chase_many, MANY, UNTRANSLATED, native)
CHASE_LOOP(chase_fresh, FRESH, UNTRANSLATED, native)

LOOP(empty_many)
{
    TWZ_REPEAT(MANY, )
    return NULL;
}

LOOP(empty_fresh)
{
    TWZ_REPEAT(FRESH, )
    return NULL;
}

LOOP(store_inter)
{
    twz_ptr *place = &store_holder->stored;
    TWZ_REPEAT(MANY, TWZ_HIDE(place);
               TWZ_USE(twz_ptr_store(place, store_targets[n % STORE_TARGETS], TWZ_RW)))
    return place;
}

LOOP(store_intra)
{
    twz_ptr *place = &store_holder->stored;
    void *target = store_holder;
    TWZ_REPEAT(MANY, TWZ_HIDE(place); TWZ_HIDE(target);
               TWZ_USE(twz_ptr_store(place, target, TWZ_RW)))
    return place;
}

LOOP(map)
{
    TWZ_REPEAT(FRESH, mapped[n] = twz_obj_map(ids[n], TWZ_RW))
    return mapped[FRESH - 1];
}

static void keep_caches(void) {}

static void forget_translations(void)
{
    twz_syscall(TWZ_SYS_FOT_SHOOTDOWN, 0, 0, 0);
}

/* Backwards, so that every pass takes the same slots. */
static void unmap_all(void)
{
    for (int i = FRESH - 1; i >= 0 && mapped[i] != NULL; i--)
        TWZ_CHECK(twz_obj_unmap(mapped[i]) == 0);
}

static __attribute__((noinline)) void *measure(const char *region, void (*before)(void),
                                               void *(*loop)(void))
{
    void *result = NULL;
    TWZ_MEASURE(region, passes, before(), result = loop())
    return result;
}

struct baseline {
    const char *region;
    uint64_t operations;
    void *(*loop)(void);
};

static const struct baseline many = {"pointers.empty_512", MANY, empty_many};
static const struct baseline fresh = {"pointers.empty_64", FRESH, empty_fresh};
static const struct baseline many_loads = {"pointers.native_chase_512", MANY, chase_many};
static const struct baseline fresh_loads = {"pointers.native_chase_64", FRESH, chase_fresh};

static void *row(const char *name, const char *variant, const struct baseline *baseline,
                 void (*before)(void), void *(*loop)(void))
{
    char region[64];
    void *result = measure(twz_format(region, sizeof region, "%s.%s", name, variant), before, loop);
    twz_row_timed("pointers", name, variant, "ns", region, baseline->region, baseline->operations);
    return result;
}

#define TRANSLATION_ROWS(name, loop, baseline, before, last, chase_end)                            \
    TWZ_CHECK(!software || row(name, "software", &(baseline), before, loop##_software) == (last)); \
    TWZ_CHECK(row(name, "hardware", &(baseline), before, loop##_hardware) == (last));              \
    TWZ_CHECK(!software || row(name, "software-dependent", &baseline##_loads, before,              \
                               loop##_chase_software) == (chase_end));                             \
    TWZ_CHECK(row(name, "hardware-dependent", &baseline##_loads, before, loop##_chase_hardware) == \
              (chase_end))

int main(int argc, char **argv)
{
    passes = PASSES * (argc > 1 ? atol(argv[1]) : 1);
    const bool software = argc < 3;
    TWZ_CHECK(passes > 0 && (software || strcmp(argv[2], "hardware") == 0));
    set_up();
    twz_setup_done();
    const struct baseline *baselines[] = {&many, &fresh, &many_loads, &fresh_loads};
    for (unsigned i = 0; i < 4; i++)
        measure(baselines[i]->region, keep_caches, baselines[i]->loop);

    struct object *first = pair[0];
    TRANSLATION_ROWS("fot_uncached", uncached, fresh, forget_translations, first->ring,
                     first->ring);
    TRANSLATION_ROWS("fot_cached", cached, many, keep_caches, &pair[1]->to_other, &first->to_other);
    TRANSLATION_ROWS("intra", intra, many, keep_caches, &first->to_self, &first->to_self);
    if (!software)
        return 0;
    TWZ_CHECK(twz_ptr_load(row("store_inter", "software", &many, keep_caches, store_inter)) ==
              store_targets[STORE_TARGETS - 1]);
    TWZ_CHECK(twz_ptr_load(row("store_intra", "software", &many, keep_caches, store_intra)) ==
              store_holder);
    twz_id last;
    TWZ_CHECK(twz_obj_id(row("map", "software", &fresh, unmap_all, map), &last) == 0 &&
              twz_id_equal(last, ids[FRESH - 1]));
    return 0;
}
