/* fs [SCALE [PART [FOLDER]]]. docs/fs.md describes each row. */
#include "parts.h"

#define OPERATIONS 128    /* a thread */
#define FEW_OPERATIONS 64 /* in all */

int main(int argc, char **argv)
{
    harness_start(argc, argv, argc > 3 ? argv[3] : NULL);
    const char *part = argc > 2 ? argv[2] : "micro";
    if (strcmp(part, "micro") == 0) {
        measure_panels(NULL, OPERATIONS * scale);
    } else if (strcmp(part, "micro-short") == 0) {
        measure_panels(NULL, FEW_OPERATIONS * scale / threads);
    } else if (strcmp(part, "mixes") == 0) {
        measure_mixes();
#ifndef TWZ_LINUX
    } else if (strcmp(part, "recovery") == 0) {
        measure_recovery();
#endif
    } else if (!measure_panels(part, OPERATIONS * scale)) {
        twz_printf("there is no part %s; give micro, micro-short, mixes, recovery (not on Linux)"
                   " or a microbenchmark's row\n",
                   part);
        return 2;
    }
    return 0;
}
