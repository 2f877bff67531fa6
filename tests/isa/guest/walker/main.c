/* The FOT walker, on an ID-to-slot table of this program's own. It needs fot.fill=walker. */
#include "../../../lib/client.h"
#include "../../../lib/harness.h"

#define MISS 0
#define OFFSET 0x2040
#define VALID_RW (TWZ_FOT_VALID | TWZ_RW)
#define FORWARD(index) ((uint64_t)(index) << TWZ_FOT_FORWARD_SHIFT)

SNIPPET(load, "mov (%rax), %rcx")

static struct table {
    struct {
        twz_id id;
        uint32_t rights, next;
        uint64_t unused;
    } slots[TWZ_VIEW_SLOTS + 1];
    uint16_t buckets[TWZ_VIEW_BUCKETS];
} *table;
static char *holder;

static void forget(void)
{
    serve(WRITE_MSR, TWZ_MSR_FOT_FLUSH, 0);
}

static void use_table(uintptr_t buckets, uintptr_t slots)
{
    serve(WRITE_MSR, TWZ_MSR_FOT_BUCKETS, buckets);
    serve(WRITE_MSR, TWZ_MSR_FOT_SLOTS, slots);
    forget();
}

static void start_afresh(void)
{
    holder = new_object(TWZ_RW | TWZ_PERSISTENT);
    table = new_object(TWZ_RW | TWZ_VOLATILE);
    use_table((uintptr_t)table->buckets, (uintptr_t)table->slots);
}

/* All of one family share a bucket. */
static twz_id id_of(uint64_t family, uint64_t member)
{
    return (twz_id){member ^ family * 7919, member};
}

static uint16_t *bucket_of(twz_id id)
{
    return &table->buckets[((id.low ^ id.high) * 0x9e3779b97f4a7c15 >> 32) % 32768];
}

static void list(unsigned slot, twz_id id, unsigned rights)
{
    table->slots[slot].id = id;
    table->slots[slot].rights = rights;
    table->slots[slot].next = *bucket_of(id);
    *bucket_of(id) = slot;
}

static void set_entry(uint64_t index, twz_id id, uint64_t state)
{
    twz_fot_entry(holder, index)->id = id;
    twz_fot_entry(holder, index)->state = state;
}

static uint64_t slot_now(uint64_t index)
{
    uint64_t value = twz_ptr_make(index, OFFSET);
    __asm__ volatile("" : : : "memory");
    bool found = twz_fotlea(&value, holder);
    TWZ_CHECK(found ? value % TWZ_SLOT_SIZE == OFFSET && value >= TWZ_SLOT_SIZE
                    : value == twz_ptr_make(index, OFFSET));
    return found ? value / TWZ_SLOT_SIZE : MISS;
}

/* A fill counts from when it retires, so this waits for earlier ones. */
static uint64_t slot_of(uint64_t index)
{
    __asm__ volatile("lfence" : : : "memory");
    return slot_now(index);
}

static uint64_t slot_within(const char *region, uint64_t index)
{
    twz_region_begin(region);
    uint64_t slot = slot_of(index);
    twz_region_end(region);
    return slot;
}

CASE(a_walk_fills_the_cache)
{
    start_afresh();
    list(900, id_of(1, 1), TWZ_RW);
    set_entry(3, id_of(1, 1), VALID_RW);
    TWZ_CHECK(slot_within("first", 3) == 900);
    set_entry(3, id_of(1, 1), 0);
    TWZ_CHECK(slot_within("again", 3) == 900);
    forget();
    TWZ_CHECK(slot_within("invalid", 3) == MISS);
}

CASE(its_loads_go_through_the_caches)
{
    set_entry(3, id_of(1, 1), VALID_RW);
    for (int pass = 0; pass < 3; pass++) {
        forget();
        if (pass == 2) {
            twz_clflush(twz_fot_entry(holder, 3));
            twz_clflush(bucket_of(id_of(1, 1)));
            twz_clflush(&table->slots[900]);
        }
        TWZ_CHECK(slot_within(pass == 0 ? "warm-up" : pass == 1 ? "warm" : "cold", 3) == 900);
    }
}

CASE(it_sees_the_stores_just_before_it)
{
    for (unsigned i = 1; i < 40; i++) {
        list(1000 + i, id_of(100 + i, 1), TWZ_RW);
        set_entry(10 + i, id_of(100 + i, 1), VALID_RW);
        TWZ_CHECK(slot_now(10 + i) == 1000 + i);
    }
}

CASE(the_id_and_the_rights_must_match)
{
    start_afresh();
    twz_id id = id_of(1, 5);
    list(900, id, TWZ_READ);
    list(901, id, TWZ_RW);
    list(902, id, TWZ_RW | 8);
    list(903, id_of(1, 6), TWZ_RW);
    list(904, id, 0);
    for (unsigned half = 0; half < 2; half++) {
        list(905 + half, id, TWZ_RW);
        *(half ? &table->slots[906].id.high : &table->slots[905].id.low) ^= 1UL << 63;
    }
    const unsigned rights[] = {TWZ_READ, TWZ_RW, TWZ_RIGHTS, 0};
    for (unsigned i = 0; i < 4; i++) {
        set_entry(1 + i, id, TWZ_FOT_VALID | rights[i]);
        TWZ_CHECK(slot_of(1 + i) == (i < 2 ? 900 + i : MISS));
    }
}

CASE(an_entry_forwards_once)
{
    start_afresh();
    for (unsigned i = 1; i < 4; i++)
        list(900 + i, id_of(i, 1), TWZ_RW);
    set_entry(1, id_of(1, 1), VALID_RW | FORWARD(2));
    set_entry(2, id_of(2, 1), FORWARD(3));
    set_entry(3, id_of(3, 1), VALID_RW | FORWARD(TWZ_FOT_ENTRIES + 2));
    set_entry(4, id_of(1, 1), VALID_RW | FORWARD(5000)); /* to an absent page */
    TWZ_CHECK(slot_of(1) == 902);
    TWZ_CHECK(slot_of(2) == MISS && slot_of(3) == MISS && slot_of(4) == MISS);
}

CASE(a_walk_is_bounded)
{
    start_afresh();
    for (unsigned i = TWZ_WALK_LINKS + 1; i > 0; i--) {
        list(900 + i, id_of(1, i), TWZ_RW);
        set_entry(i, id_of(1, i), VALID_RW);
    }
    TWZ_CHECK(slot_of(TWZ_WALK_LINKS) == 900 + TWZ_WALK_LINKS);
    TWZ_CHECK(slot_of(TWZ_WALK_LINKS + 1) == MISS);
    table->slots[901].next = 901;
    TWZ_CHECK(slot_within("circle", 2) == MISS);

    for (unsigned i = 0; i < 2; i++) {
        list(TWZ_VIEW_SLOTS - 1 + i, id_of(2 + i, 1), TWZ_RW);
        set_entry(TWZ_FOT_ENTRIES - 1 - i, id_of(2 + i, 1), VALID_RW);
    }
    set_entry(TWZ_FOT_ENTRIES, id_of(2, 1), VALID_RW);
    TWZ_CHECK(slot_of(TWZ_FOT_ENTRIES - 1) == TWZ_VIEW_SLOTS - 1);
    TWZ_CHECK(slot_of(TWZ_FOT_ENTRIES - 2) == MISS && slot_of(TWZ_FOT_ENTRIES) == MISS);
}

CASE(it_never_faults_and_has_only_the_rights_of_ring_3)
{
    start_afresh();
    TWZ_CHECK(slot_of(3) == MISS); /* the FOT's page is absent */
    set_entry(3, id_of(1, 1), VALID_RW);
    TWZ_CHECK(slot_of(3) == MISS); /* and the bucket's */
    list(900, id_of(1, 1), TWZ_RW);

    uint64_t leaf = serve(SET_PAGE_BITS, (uintptr_t)&table->slots[900], 0);
    uintptr_t alias =
        TWZ_DIRECT_MAP + (leaf & 0x000ffffffffff000) + (uintptr_t)&table->slots[900] % 4096;
    TWZ_CHECK(serve(READ_WORD, alias, 0) == id_of(1, 1).low);
    const uintptr_t places[] = {alias - 900 * sizeof table->slots[0], 1UL << 55, 0};
    for (unsigned i = 0; i < 3; i++) {
        use_table((uintptr_t)table->buckets, places[i]);
        TWZ_CHECK(slot_of(3) == MISS);
    }
    use_table(0, (uintptr_t)table->slots);
    TWZ_CHECK(slot_within("no-table", 3) == MISS);

    use_table((uintptr_t)table->buckets + 1, (uintptr_t)table->slots + 31);
    TWZ_CHECK(serve(READ_MSR, TWZ_MSR_FOT_BUCKETS, 0) == (uintptr_t)table->buckets);
    TWZ_CHECK(serve(READ_MSR, TWZ_MSR_FOT_SLOTS, 0) == (uintptr_t)table->slots);
    TWZ_CHECK(serve(TRANSLATE, (uintptr_t)holder, twz_ptr_make(3, OFFSET)) == ~0UL);
    TWZ_CHECK(refused(slot_of(3) * TWZ_SLOT_SIZE + OFFSET, load, PF, TWZ_PF_USER));
    TWZ_CHECK(caught.cause == TWZ_CAUSE_EMPTY_SLOT);
}

static __attribute__((noinline)) uint64_t unless_zero(const uint64_t *condition, uint64_t index)
{
    uint64_t pointer = twz_ptr_make(index, 0);
    __asm__ volatile("cmpq $0, (%1); je 1f\n" TWZ_ASM_FOTLEA("%V0", "%V2") "1:"
                     : "+r"(pointer)
                     : "r"(condition), "r"(holder)
                     : "cc", "memory");
    return pointer;
}

CASE(a_wrong_path_fills_nothing)
{
    static const uint64_t one = 1;
    TWZ_CHECK(unless_zero(&one, 0) == 0);
    set_entry(4, id_of(1, 1), VALID_RW);
    const uint64_t *zero = slow_zero();
    twz_region_begin("wrong-path");
    uint64_t after = unless_zero(zero, 4);
    twz_region_end("wrong-path");
    set_entry(4, id_of(1, 1), 0);
    TWZ_CHECK(after == twz_ptr_make(4, 0) && slot_of(4) == MISS);
}

/* docs/isa.md, in software */
static uint64_t expected_slot(uint64_t index)
{
    uint64_t state = twz_fot_entry(holder, index)->state;
    if (!(state & 0x100) || (state & 7) == 0 || state >> 32 >= 1 << 20)
        return MISS;
    twz_id id = twz_fot_entry(holder, state >> 32 ? state >> 32 : index)->id;
    uint32_t slot = *bucket_of(id);
    for (int links = 0; links < 8 && slot != 0 && slot < 32768; links++) {
        if (twz_id_equal(table->slots[slot].id, id) && table->slots[slot].rights == (state & 7))
            return slot;
        slot = table->slots[slot].next;
    }
    return MISS;
}

static uint64_t mostly(uint64_t sensible)
{
    return random_below(12) == 0 ? sensible ^ 1UL << random_below(64) : sensible;
}

CASE(garbage_resolves_as_the_manual_says)
{
    start_afresh();
    unsigned found = 0;
    for (unsigned round = 0; round < 8; round++) {
        for (unsigned i = 1; i < 32; i++) {
            list(i, id_of(1 + random_below(3), random_below(3)), mostly(1 + random_below(2)));
            table->slots[i].next = mostly(table->slots[i].next);
            uint64_t forward = random_below(4) == 0 ? FORWARD(random_below(32)) : 0;
            set_entry(i, id_of(1 + random_below(3), random_below(3)),
                      mostly(TWZ_FOT_VALID | (1 + random_below(2)) | forward));
        }
        forget();
        for (unsigned i = 0; i < 40; i++) {
            uint64_t index = 1 + random_below(31);
            uint64_t expected = expected_slot(index);
            TWZ_CHECK(slot_now(index) == expected);
            found += expected != MISS;
        }
    }
    TWZ_CHECK(found > 80 && found < 280);
}
