/* What the application studies share */
#ifndef LIB_STUDY_H
#define LIB_STUDY_H

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <twz/print.h>
#include <twz/region.h>
#include <unistd.h>

#include "fold.h"

#define ITEMS_A_SCALE 1000

#ifdef TWZ_LINUX
#define UNIX_VARIANT "unix-linux"
#else
#define UNIX_VARIANT "unix"
#endif

static inline uint64_t item_count(int argc, char **argv)
{
    long scale = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    TWZ_CHECK(scale > 0);
    return scale * ITEMS_A_SCALE;
}

/* Distinct for distinct numbers, and in no order */
static inline uint32_t scattered(uint32_t number)
{
    number = (number ^ number >> 15) * 0x2c1b3c6dU;
    number = (number ^ number >> 12) * 0x297a2d39U;
    return number ^ number >> 15;
}

/* A sparse file on NVM, mapped so that flushes make stores durable */
static inline char *map_file(unsigned number, size_t size, int flags)
{
    char path[32];
    TWZ_CHECK(snprintf(path, sizeof path, "/nvm/study.%u", number) > 0);
    int file = open(path, O_RDWR | O_CREAT | flags, 0600);
    TWZ_CHECK(file >= 0 && ftruncate(file, (off_t)size) == 0);
    char *base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED_VALIDATE | MAP_SYNC, file, 0);
    TWZ_CHECK(base != MAP_FAILED && close(file) == 0);
    return base;
}

static inline char *map_new_file(size_t size)
{
    static unsigned made;
    return map_file(made++, size, O_TRUNC);
}

/* Runs the statements for each `i` below `count`, as one pass of a row. */
#define TIME_EACH(table, row, variant, count, ...)                                                 \
    do {                                                                                           \
        char region[64];                                                                           \
        TWZ_CHECK(snprintf(region, sizeof region, "%s.%s.%s", table, row, variant) > 0);           \
        twz_region_begin(region);                                                                  \
        for (uint64_t i = 0; i < (count); i++) {                                                   \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
        twz_region_end(region);                                                                    \
        twz_row_timed(table, row, variant, "ns", region, NULL, count);                             \
    } while (0)

/* `variant` is empty if all have the same footprint. */
static inline void report_size(const char *table, const char *variant, uint64_t items,
                               uint64_t bytes)
{
    twz_row(table, "items", "", (double)items, "", 1);
    twz_row(table, "footprint", variant, (double)bytes / 1024, "KiB", 1);
}

/* scripts/twzsim/studies/summaries/studies.py requires one digest from all of a table's variants.
 */
static inline void report_answers(const char *table, const char *variant, uint64_t digest)
{
    printf("%s: %s agrees with the model; its answers hash to %016lx\n", table, variant, digest);
}

#endif
