/* Small ordinary programs, each measured as one region. They check the quick engine against gem5.
 */
#ifndef LIB_KERNELS_H
#define LIB_KERNELS_H

#include <string.h>

#include "study.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

struct kernel {
    const char *name;
    uint64_t (*run)(void); /* returns a checksum */
};

static inline void *allocate(size_t size)
{
    void *memory = malloc(size);
    TWZ_CHECK(memory != NULL);
    return memset(memory, 1, size); /* so that its pages are there */
}

/* The one argument is the number of passes through the whole list. */
static inline int run_kernels(const struct kernel *kernels, size_t count, int argc, char **argv)
{
    long passes = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    TWZ_CHECK(passes > 0);
    twz_setup_done();
    for (long pass = 0; pass < passes; pass++) {
        for (const struct kernel *kernel = kernels; kernel != kernels + count; kernel++) {
            twz_region_begin(kernel->name);
            uint64_t checksum = kernel->run();
            twz_region_end(kernel->name);
            if (pass == 0)
                printf("%s %lx\n", kernel->name, checksum);
        }
    }
    return 0;
}

#endif
