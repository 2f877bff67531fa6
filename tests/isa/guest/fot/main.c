/* fotlea, fotgen and fotfill, and libtwz's two forms of translation */
#include "../../../lib/client.h"
#include "../../../lib/harness.h"

#define SLOT(number) ((void *)((number) * TWZ_SLOT_SIZE))
#define HOLDER SLOT(700) /* fotlea never looks at memory, so these need no objects */
#define TARGET SLOT(900)
#define MISS (~0UL)

SNIPPET(fotlea, TWZ_ASM_FOTLEA("rax", "rdi"))
SNIPPET(fotgen, TWZ_ASM_FOTGEN("rax"))
SNIPPET(fotfill, TWZ_ASM_FOTFILL)
SNIPPET(load, "mov (%rax), %rcx")

/* A fill counts from when it retires, so this waits for earlier ones. */
static uint64_t translate(const void *holder, uint64_t pointer)
{
    uint64_t value = pointer;
    __asm__ volatile("lfence" : : : "memory");
    if (twz_fotlea(&value, holder))
        return value;
    TWZ_CHECK(value == pointer);
    return MISS;
}

static void fill(const void *holder, uint64_t index, const void *target)
{
    twz_fotfill(holder, twz_ptr_make(index, 0), target, twz_fotgen());
}

static void shoot_down(void)
{
    twz_syscall(TWZ_SYS_FOT_SHOOTDOWN, 0, 0, 0);
}

CASE(null_and_intra_need_no_lookup)
{
    twz_region_begin("no-lookup");
    uint64_t null = translate(HOLDER, 0);
    uint64_t intra = translate((char *)HOLDER + 12345, TWZ_SLOT_SIZE - 1);
    twz_region_end("no-lookup");
    TWZ_CHECK(null == 0 && intra == (uintptr_t)SLOT(701) - 1);
}

CASE(a_fill_serves_one_holder_and_index)
{
    TWZ_CHECK(translate(HOLDER, twz_ptr_make(5, 64)) == MISS);
    fill(HOLDER, 5, (char *)TARGET + 999);
    TWZ_CHECK(translate((char *)HOLDER + 8, twz_ptr_make(5, 64)) == (uintptr_t)TARGET + 64);
    TWZ_CHECK(translate(HOLDER, twz_ptr_make(6, 64)) == MISS);
    TWZ_CHECK(translate(HOLDER, twz_ptr_make(5 | 1 << 23, 64)) == MISS);
    TWZ_CHECK(translate(SLOT(701), twz_ptr_make(5, 64)) == MISS);
}

CASE(only_carry_and_overflow_change)
{
    uint64_t pointer = twz_ptr_make(77, 0);
    bool zero;
    bool overflow;
    bool carry;
    __asm__ volatile("mov $0x80, %%al; add %%al, %%al; clc\n" TWZ_ASM_FOTLEA("%V0", "%V4")
                     : "+r"(pointer), "=@ccz"(zero), "=@cco"(overflow), "=@ccc"(carry)
                     : "r"(HOLDER)
                     : "rax");
    TWZ_CHECK(zero && !overflow && carry);
}

CASE(an_offset_past_the_object_never_translates)
{
    fill(HOLDER, 5, TARGET);
    TWZ_CHECK(translate(HOLDER, twz_ptr_make(5, TWZ_SLOT_SIZE)) == MISS);
    TWZ_CHECK(translate(HOLDER, TWZ_SLOT_SIZE) == MISS);
}

CASE(shootdowns_and_cr3_flush)
{
    fill(HOLDER, 5, TARGET);
    shoot_down();
    TWZ_CHECK(translate(HOLDER, twz_ptr_make(5, 64)) == MISS);
    fill(HOLDER, 5, TARGET);
    serve(FLUSH_TLB, 0, 0);
    TWZ_CHECK(translate(HOLDER, twz_ptr_make(5, 64)) == MISS);
}

CASE(a_fill_that_raced_a_shootdown_is_dropped)
{
    uint64_t generation = twz_fotgen();
    shoot_down();
    twz_fotfill(HOLDER, twz_ptr_make(5, 0), TARGET, generation);
    TWZ_CHECK(translate(HOLDER, twz_ptr_make(5, 64)) == MISS);
}

CASE(a_translation_grants_nothing)
{
    fill(HOLDER, 8, (void *)serve(GET_SECRET_ADDRESS, 0, 0));
    TWZ_CHECK(translate(HOLDER, twz_ptr_make(8, 4096)) == MISS);
    fill(HOLDER, 8, TARGET);
    TWZ_CHECK(refused(translate(HOLDER, twz_ptr_make(8, 4096)), load, PF, TWZ_PF_USER));
    TWZ_CHECK(caught.cause == TWZ_CAUSE_EMPTY_SLOT);
}

CASE(ring_0_ignores_the_cache)
{
    fill(HOLDER, 5, TARGET);
    TWZ_CHECK(serve(TRANSLATE, (uintptr_t)HOLDER, twz_ptr_make(5, 64)) == MISS);
    TWZ_CHECK(serve(TRANSLATE, (uintptr_t)HOLDER, 64) == (uintptr_t)HOLDER + 64);
    serve(FILL, (uintptr_t)HOLDER, twz_ptr_make(9, 0));
    TWZ_CHECK(translate(HOLDER, twz_ptr_make(9, 64)) == MISS);
    TWZ_CHECK(translate(HOLDER, twz_ptr_make(5, 64)) == (uintptr_t)TARGET + 64);
}

static __attribute__((noinline)) uint64_t unless_zero(const uint64_t *condition, uint64_t pointer,
                                                      uint64_t index_to_fill)
{
    __asm__ volatile("cmpq $0, (%1); je 1f\n" TWZ_ASM_FOTLEA("%V0", "rdi") TWZ_ASM_FOTFILL "1:"
                     : "+r"(pointer)
                     : "r"(condition), "D"(HOLDER), "S"(twz_ptr_make(index_to_fill, 0)),
                       "d"(TARGET), "c"(twz_fotgen())
                     : "cc", "memory");
    return pointer;
}

CASE(a_wrong_path_leaves_no_trace)
{
    static const uint64_t one = 1;
    const uint64_t pointer = twz_ptr_make(5, 64);
    fill(HOLDER, 5, TARGET);
    TWZ_CHECK(translate(HOLDER, pointer) != MISS);
    TWZ_CHECK(unless_zero(&one, pointer, 20) == (uintptr_t)TARGET + 64);
    const uint64_t *zero = slow_zero();
    twz_region_begin("wrong-path");
    uint64_t after = unless_zero(zero, pointer, 21);
    twz_region_end("wrong-path");
    TWZ_CHECK(after == pointer);
    TWZ_CHECK(translate(HOLDER, twz_ptr_make(20, 0)) != MISS);
    TWZ_CHECK(translate(HOLDER, twz_ptr_make(21, 0)) == MISS);
}

#define OBJECTS 7
#define INDICES 24
#define STEPS 1500

static twz_id ids[OBJECTS];
/* What each FOT entry should hold; no rights for one that is not valid */
static struct {
    unsigned target, rights;
} expected[OBJECTS][INDICES];

static void change_an_entry(const void *holder, unsigned from, unsigned index)
{
    unsigned target = random_below(OBJECTS);
    unsigned rights = random_below(2) ? TWZ_READ : TWZ_RW;
    if (expected[from][index].rights == 0) {
        long added = twz_fot_intern(holder, ids[target], rights);
        TWZ_CHECK(added > 0);
        if (added >= INDICES)
            return;
        index = added;
    } else if (random_below(3) == 0) {
        TWZ_CHECK(twz_fot_free(holder, index) == 0);
        rights = 0;
    } else {
        TWZ_CHECK(twz_fot_retarget(holder, index, ids[target], rights) == 0);
    }
    expected[from][index].target = target;
    expected[from][index].rights = rights;
}

static bool compare_forms(const char *holder, unsigned from, unsigned index)
{
    uint64_t offset = random_below(16) == 0 ? random_below(4) << 30 : random_below(TWZ_SLOT_SIZE);
    twz_ptr pointer = twz_ptr_make(index, offset);
    char *hardware = twz_ptr_lea_hardware(holder, pointer);
    char *software = twz_ptr_lea_software(holder, pointer);
    char *base = NULL;
    if (index == 0 && offset != 0)
        base = twz_obj_base(holder);
    else if (expected[from][index].rights != 0)
        base = twz_obj_map(ids[expected[from][index].target], expected[from][index].rights);
    char *wanted = base && offset < TWZ_SLOT_SIZE ? base - TWZ_NULL_PAGE_SIZE + offset : NULL;
    TWZ_CHECK(hardware == wanted && software == wanted);
    return index != 0 && wanted != NULL;
}

CASE(both_forms_agree_while_entries_and_views_change)
{
    shoot_down();
    for (unsigned i = 0; i < OBJECTS; i++)
        TWZ_CHECK(twz_obj_create(&ids[i], TWZ_RW | (i == 0 ? TWZ_PERSISTENT : TWZ_VOLATILE)) == 0);
    for (unsigned i = 0; i < OBJECTS; i++)
        for (unsigned index = 1; index < 6; index++)
            change_an_entry(twz_obj_map(ids[i], TWZ_RW), i, index);
    unsigned resolved = 0;
    twz_region_begin("random");
    for (unsigned step = 0; step < STEPS; step++) {
        unsigned from = random_below(OBJECTS);
        char *holder = (char *)twz_obj_map(ids[from], TWZ_RW) + random_below(1 << 20);
        unsigned action = random_below(100);
        if (action < 3) {
            change_an_entry(holder, from, 1 + random_below(6));
        } else if (action == 3) { /* the freed slots go to other objects next */
            TWZ_CHECK(twz_obj_unmap(twz_obj_map(ids[random_below(OBJECTS)], TWZ_READ)) == 0);
            TWZ_CHECK(twz_obj_unmap(holder) == 0);
        } else {
            resolved += compare_forms(holder, from, random_below(8));
        }
    }
    twz_region_end("random");
    TWZ_CHECK(resolved > STEPS / 3);
}

CASE(ptr_store_round_trips_and_shares_entries)
{
    twz_ptr *holder = new_object(TWZ_RW | TWZ_VOLATILE);
    char *other = new_object(TWZ_RW | TWZ_VOLATILE);
    const void *targets[] = {NULL, holder + 9, other + 1, other + 2};
    for (unsigned i = 0; i < 4; i++)
        TWZ_CHECK(twz_ptr_store(&holder[i], targets[i], TWZ_RW) == 0 &&
                  twz_ptr_load(&holder[i]) == targets[i]);
    TWZ_CHECK(holder[0] == 0 && holder[1] == TWZ_NULL_PAGE_SIZE + 72);
    TWZ_CHECK(holder[2] == twz_ptr_make(1, TWZ_NULL_PAGE_SIZE + 1) && holder[3] == holder[2] + 1);
    TWZ_CHECK(twz_ptr_store(&holder[0], TARGET, TWZ_RW) == -TWZ_EFAULT && holder[0] == 0);
    TWZ_CHECK(twz_ptr_store(&holder[0], other, TWZ_WRITE) == -TWZ_EINVAL && holder[0] == 0);
}

CASE(switched_off_they_are_undefined)
{
    serve(WRITE_MSR, TWZ_MSR_CONTROL, TWZ_CONTROL_PROTECTED);
    TWZ_CHECK(refused(64, fotlea, UD, 0) && refused(twz_ptr_make(1, 0), fotlea, UD, 0));
    TWZ_CHECK(refused(0, fotgen, UD, 0) && refused(0, fotfill, UD, 0));
}
