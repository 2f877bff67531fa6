/* Many threads in the kernel at once, on shared objects and on their own: [ROUNDS [THREADS]] */
#include "../../lib/team.h"

#define PAGE TWZ_PAGE_SIZE
#define WORDS (PAGE / sizeof(uint64_t))
#define PAGES 12
#define TOKENS 3

static unsigned size, rounds;
static twz_id original_id;
static volatile uint64_t *shared[3], *original;

static uint64_t draw(uint64_t *state, uint64_t limit)
{
    *state = *state * 6364136223846793005UL + 1442695040888963407UL;
    return (*state >> 33) % limit;
}

static struct twz_range range_of(const volatile void *base, uint64_t page, uint64_t count)
{
    struct twz_range range = {.offset = TWZ_NULL_PAGE_SIZE + page * PAGE, .size = count * PAGE};
    TWZ_CHECK(twz_obj_id((const void *)base, &range.id) == 0);
    return range;
}

/* meet, for more threads than cores */
static void gather(void)
{
    static uint32_t arrivals, turn;
    const uint32_t seen = __atomic_load_n(&turn, __ATOMIC_ACQUIRE);
    if (__atomic_add_fetch(&arrivals, 1, __ATOMIC_SEQ_CST) % size == 0) {
        __atomic_fetch_add(&turn, 1, __ATOMIC_SEQ_CST);
        twz_wake(&turn, TWZ_WAKE_ALL);
    }
    while (__atomic_load_n(&turn, __ATOMIC_ACQUIRE) == seen)
        twz_wait(&turn, seen, TWZ_FOREVER);
}

/* If two of them gave one page a frame each, a word would be lost. */
static void race_for_pages(unsigned member, unsigned round)
{
    if (member == 0) {
        TWZ_CHECK(twz_obj_discard(range_of(shared[0], 0, PAGES)) == 0);
        TWZ_CHECK(twz_obj_discard(range_of(shared[1], 0, PAGES)) == 0);
        TWZ_CHECK(twz_obj_copy_range(range_of(shared[2], 0, PAGES), original_id, PAGE) == 0);
    }
    gather();
    for (unsigned page = 0; page < PAGES; page++)
        for (unsigned kind = 0; kind < 3; kind++)
            shared[kind][page * WORDS + 8 * member] += round + member + 1;
    gather();
    for (unsigned kind = 0; kind < 3; kind++)
        for (unsigned other = 0; other < size; other++)
            TWZ_CHECK(shared[kind][member % PAGES * WORDS + 8 * other] == round + other + 1);
    TWZ_CHECK(shared[2][member % PAGES * WORDS + 1] == member % PAGES + 1);
    gather();
}

/* A frame that was freed too soon, or given twice, shows as another thread's value. */
static void change_own_object(unsigned member, uint64_t *random)
{
    uint64_t model[PAGES] = {0};
    twz_id id;
    TWZ_CHECK(twz_obj_create(&id, TWZ_RW | (member % 3 ? TWZ_VOLATILE : TWZ_PERSISTENT)) == 0);
    volatile uint64_t *own = twz_obj_map(id, TWZ_RW);
    TWZ_CHECK(own != NULL && twz_obj_tie(original_id, id) == 0);
    for (unsigned step = 0; step < 24; step++) {
        const uint64_t page = draw(random, PAGES), other = draw(random, PAGES);
        const struct twz_range range = range_of(own, page, 1);
        switch (draw(random, 6)) {
        case 0:
            TWZ_CHECK(twz_obj_discard(range) == 0);
            model[page] = 0;
            break;
        case 1:
            TWZ_CHECK(twz_obj_copy_range(range, original_id, (other + 1) * PAGE) == 0);
            model[page] = other + 1;
            break;
        case 2:
            TWZ_CHECK(twz_obj_protect(range, TWZ_READ) == 0 &&
                      own[page * WORDS + 1] == model[page]);
            TWZ_CHECK(twz_obj_protect(range, TWZ_RW) == 0);
            break;
        default:
            own[page * WORDS + 1] = model[page] = *random;
        }
        TWZ_CHECK(own[other * WORDS + 1] == model[other] && own[other * WORDS] == 0);
    }
    TWZ_CHECK(twz_obj_untie(original_id, id) == 0 && twz_obj_delete(id, 0) == 0);
    TWZ_CHECK(twz_obj_unmap((const void *)own) == 0);
}

/* Each token is woken for once, so one lost wake-up ends in a deadlock. */
static void pass_tokens(uint64_t *random)
{
    static uint32_t tokens = TOKENS, holders, never;
    for (unsigned step = 0; step < 12; step++) {
        for (uint32_t left; (left = __atomic_load_n(&tokens, __ATOMIC_ACQUIRE)) == 0 ||
                            !__sync_bool_compare_and_swap(&tokens, left, left - 1);) {
            const struct twz_sync waits[] = {{&never, TWZ_SYNC_WAIT, 0},
                                             {&tokens, TWZ_SYNC_WAIT, 0}};
            const uint64_t deadline =
                draw(random, 3) ? TWZ_FOREVER : twz_now() + draw(random, 9000);
            const int result = twz_thread_sync(waits, 2, deadline);
            TWZ_CHECK(result == 1 || (result == -TWZ_ETIMEDOUT && twz_now() >= deadline));
        }
        TWZ_CHECK(__atomic_add_fetch(&holders, 1, __ATOMIC_SEQ_CST) <= TOKENS);
        twz_thread_yield();
        __atomic_fetch_sub(&holders, 1, __ATOMIC_SEQ_CST);
        __atomic_fetch_add(&tokens, 1, __ATOMIC_SEQ_CST);
        TWZ_CHECK((unsigned)twz_wake(&tokens, 1) <= 1);
    }
}

static int work(uint64_t member)
{
    uint64_t random = member + twz_now();
    for (unsigned round = 0; round < rounds; round++) {
        race_for_pages(member, round);
        if (member % 2)
            pass_tokens(&random);
        change_own_object(member, &random);
        pass_tokens(&random);
    }
    return 0;
}

int main(int argc, char **argv)
{
    rounds = argc > 1 ? atol(argv[1]) : 2;
    size = argc > 2 ? atol(argv[2]) : core_count();
    original = twz_obj_new(TWZ_RW | TWZ_VOLATILE);
    TWZ_CHECK(original != NULL && twz_obj_id((const void *)original, &original_id) == 0);
    for (unsigned page = 0; page < PAGES; page++)
        original[page * WORDS + 1] = page + 1;
    for (unsigned kind = 0; kind < 3; kind++)
        shared[kind] = twz_obj_new(TWZ_RW | (kind == 1 ? TWZ_PERSISTENT : TWZ_VOLATILE));
    const uint64_t objects = twz_info().objects;
    run_team(size, work);
    for (unsigned page = 0; page < PAGES; page++)
        TWZ_CHECK(original[page * WORDS + 1] == page + 1 && original[page * WORDS] == 0);
    TWZ_CHECK(twz_info().objects == objects);
    return 0;
}
