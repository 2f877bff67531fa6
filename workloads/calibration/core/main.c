/* core [SCALE [loops | latency | sharing | bandwidth]]: what a real Cascade Lake has been measured
 * to do. */
#include <stdlib.h>
#include <string.h>

#include "parts.h"

long passes;
static long warm_ups = 1;

void measure(struct trial trial)
{
    char names[2][48];
    twz_format(names[0], sizeof names[0], "%s.once", trial.name);
    twz_format(names[1], sizeof names[1], "%s.twice", trial.name);
    for (long pass = -warm_ups; pass < passes; pass++) {
        for (int longer = 0; longer < 2; longer++) {
            const char *name = pass < 0 ? "warm-up" : names[longer];
            if (trial.before != NULL)
                trial.before();
            twz_region_begin(name);
            trial.run(trial.count << longer);
            twz_region_end(name);
        }
    }
    twz_row_timed("core", trial.name, "", trial.unit, names[1], names[0],
                  trial.count * trial.operations);
}

int main(int argc, char **argv)
{
    const char *part = argc > 2 ? argv[2] : "loops";
    passes = 3 * (argc > 1 ? atol(argv[1]) : 1);
    TWZ_CHECK(passes > 0);
    if (strcmp(part, "latency") == 0) {
        measure_latencies();
    } else if (strcmp(part, "sharing") == 0) {
        measure_sharing();
    } else if (strcmp(part, "bandwidth") == 0) {
        measure_bandwidth();
    } else {
        TWZ_CHECK(strcmp(part, "loops") == 0);
        /* Until the predictor has learnt both ends, one length may mispredict and the other not. */
        warm_ups = 6;
        measure_loops();
    }
    return 0;
}
