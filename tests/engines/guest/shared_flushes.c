/* Every core has its own word in each of a few lines. In each epoch it writes all of them, flushes
 * and fences, and then publishes the epoch. No word may be older than its core's published epoch.
 * In every fourth epoch core 1 flushes and fences for all of them.
 * With the argument "planted", it leaves the fence to the others. */
#include "../../lib/check.h"
#include "../../lib/team.h"

#define LINES 24
#define EPOCHS 48 /* enough that many cuts fall among them, and not in the boot */

struct data {
    volatile uint64_t line[LINES][TWZ_MAX_CORES];
    volatile uint64_t published[TWZ_MAX_CORES][8];
};

static struct data *data;
static unsigned size;
static bool planted;
static _Alignas(TWZ_CACHE_LINE) volatile uint64_t clutter[256][8]; /* evicts from small caches */

static void write_and_flush(uint64_t member, uint64_t epoch, uint64_t *state)
{
    for (unsigned step = 0; step < LINES; step++) {
        volatile uint64_t *word = &data->line[(step + epoch % 2 * member * 5) % LINES][member];
        uint64_t bits = random_next(state) >> 36;
        TWZ_CHECK(*word == epoch - 1);
        if (member == 0 && epoch == EPOCHS - 5 && step == LINES / 2)
            twz_setup_done(); /* with every core's write buffers in use */
        if (bits % 4 == 0)
            twz_ntstore(word, epoch);
        else if (bits % 4 == 1)
            __atomic_fetch_add(word, 1, __ATOMIC_RELAXED);
        else
            *word = epoch;
        __builtin_prefetch((const void *)data->line[(bits >> 4) % LINES]);
        for (unsigned i = 0; i < (bits >> 10) % 4; i++)
            clutter[random_next(state) >> 56][member] = bits;
        if (bits % 4 != 0 && bits >> 12 & 1)
            twz_clflushopt(word);
        else if (bits % 4 != 0)
            twz_clwb(word);
    }
    twz_sfence();
}

/* Without locked operations, which would be fences */
static void tell_and_hear(uint64_t member, unsigned from, uint64_t news)
{
    static volatile uint64_t told[TWZ_MAX_CORES][8];
    told[member][0] = news;
    while (told[from][0] < news)
        __builtin_ia32_pause();
}

static void leave_to_one(uint64_t member, uint64_t epoch)
{
    for (unsigned n = 0; n < LINES; n++)
        data->line[n][member] = epoch;
    meet(size);
    for (unsigned n = 0; member == 1 && n < LINES; n++)
        twz_clwb(data->line[n]);
    if (planted != (member == 1))
        twz_sfence();
    tell_and_hear(member, 1, epoch);
}

static int work(uint64_t member)
{
    uint64_t state = member + 1;
    meet(size);
    for (uint64_t epoch = 1; epoch <= EPOCHS; epoch++) {
        if (epoch % 4 == 0)
            leave_to_one(member, epoch);
        else
            write_and_flush(member, epoch, &state);
        data->published[member][0] = epoch;
        twz_clwb(data->published[member]);
    }
    twz_sfence();
    return 0;
}

int main(int argc, char **argv)
{
    data = twz_obj_open("shared flushes", TWZ_RW | TWZ_PERSISTENT);
    TWZ_CHECK(data != NULL);
    size = core_count();
    planted = argc > 1 && strcmp(argv[1], "planted") == 0;
    bool verify = argc > 1 && strcmp(argv[1], "verify") == 0;
    if (!verify) {
        TWZ_CHECK(size > 1 && data->published[0][0] == 0);
        run_team(size, work);
    }
    for (unsigned member = 0; member < size; member++)
        for (unsigned n = 0; n < LINES; n++)
            TWZ_CHECK(data->line[n][member] >= (verify ? data->published[member][0] : EPOCHS));
    twz_printf(data->published[0][0] == 0 ? "before\n" : "during\n");
    return 0;
}
