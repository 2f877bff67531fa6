/* For power cuts: a thread for each core gives pages to one object and to its own, and takes them
 * away, all at once. Each page that its count covers must be there afterwards. */
#include "../../lib/team.h"

#define PAGES 3
#define WORDS (TWZ_PAGE_SIZE / sizeof(uint64_t))
#define PERSISTENT (TWZ_RW | TWZ_PERSISTENT)

static uint64_t *counts, *common;

static uint64_t *own_object(uint64_t member)
{
    char name[16];
    uint64_t *own = twz_obj_open(twz_format(name, sizeof name, "own%lu", member), PERSISTENT);
    TWZ_CHECK(own != NULL);
    return own;
}

static void put(uint64_t *word, uint64_t value)
{
    *word = value;
    twz_persist(word, sizeof *word);
}

static uint64_t *place_of(uint64_t member, uint64_t page)
{
    return &common[(page * TWZ_MAX_CORES + member / 2) * WORDS + member % 2 * 8];
}

static int work(uint64_t member)
{
    uint64_t *own = own_object(member);
    struct twz_range spare = {.offset = TWZ_NULL_PAGE_SIZE + PAGES * TWZ_PAGE_SIZE,
                              .size = TWZ_PAGE_SIZE};
    TWZ_CHECK(twz_obj_id(own, &spare.id) == 0);
    meet(core_count());
    for (uint64_t page = 0; page < PAGES; page++) {
        put(place_of(member, page), member + 1);
        put(&own[PAGES * WORDS], UINT64_MAX);
        TWZ_CHECK(twz_obj_discard(spare) == 0);
        put(&own[page * WORDS], member + 1);
        put(&counts[member * 8], page + 1);
    }
    return 0;
}

static void verify(uint64_t member)
{
    const uint64_t *own = own_object(member);
    for (uint64_t page = 0; page < counts[member * 8]; page++)
        TWZ_CHECK(own[page * WORDS] == member + 1 && *place_of(member, page) == member + 1);
    for (uint64_t page = counts[member * 8] + 1; page < PAGES; page++)
        TWZ_CHECK(*place_of(member, page) == 0);
}

int main(int argc, char **argv)
{
    (void)argv;
    counts = twz_obj_open("counts", PERSISTENT);
    common = twz_obj_open("common", PERSISTENT);
    TWZ_CHECK(counts != NULL && common != NULL);
    if (argc == 1)
        run_team(core_count(), work);
    for (unsigned member = 0; member < core_count(); member++)
        verify(member);
    return 0;
}
