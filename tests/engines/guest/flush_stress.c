/* Each epoch writes every line, by a random mix of instructions and with misses under way, then
 * fences and publishes its number. No line may then be older than the published epoch. */
#include <twz/twz.h>

#include "../../lib/check.h"

#define LINES 96
#define EPOCHS 25

struct data {
    volatile uint64_t line[LINES + 1][8];
};

static void write_line(struct data *data, uint64_t number, uint64_t epoch)
{
    volatile uint64_t *line = data->line[number];
    uint64_t bits = random_below(1 << 24);
    __builtin_prefetch((const void *)data->line[bits % LINES]);
    (void)data->line[(bits >> 7) % LINES][3];
    line[1] = epoch;
    if (bits >> 14 & 1)
        twz_ntstore(&line[0], epoch);
    else
        line[0] = epoch;
    if (bits >> 15 & 1)
        (void)line[2];
}

int main(int argc, char **argv)
{
    struct data *data = twz_obj_open("stress", TWZ_RW | TWZ_PERSISTENT);
    volatile uint64_t *published = data->line[LINES];
    if (argc > 1 && strcmp(argv[1], "verify") == 0) {
        for (uint64_t n = 0; n < LINES; n++)
            TWZ_CHECK(data->line[n][0] >= *published && data->line[n][1] >= *published);
        twz_printf(*published == 0 ? "before\n" : "during\n");
        return 0;
    }
    for (uint64_t epoch = 1; epoch <= EPOCHS; epoch++) {
        for (uint64_t step = 0; step < LINES + 8; step++) {
            if (step < LINES)
                write_line(data, step * 37 % LINES, epoch);
            /* Odd epochs flush late, when the line may have moved down the caches. */
            uint64_t behind = step - epoch % 2 * 8;
            volatile uint64_t *line = data->line[behind * 37 % LINES];
            uint64_t bits = random_below(1 << 24);
            if (behind >= LINES)
                continue;
            if (bits & 4)
                __builtin_prefetch((const void *)line);
            if (bits % 4 == 0)
                twz_clflushopt(line);
            else
                twz_clwb(line);
        }
        twz_sfence();
        *published = epoch;
        twz_clwb(published);
        for (uint64_t n = 0; n < LINES; n += 5)
            TWZ_CHECK(data->line[n][0] == epoch && data->line[n][1] == epoch);
    }
    return 0;
}
