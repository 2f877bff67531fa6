/* <twz/region.h> and <twz/print.h> for a Linux program, with any C library. The fields are those of
 * libtwz's region.c. The engines tell threads apart by FS's base, which is also the word there. */
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <twz/abi/host.h>
#include <twz/print.h>
#include <twz/region.h>
#include <unistd.h>

#include "records.h"

static struct records *records = MAP_FAILED;

/* Early, before the program can close descriptors or lower its limits */
static __attribute__((constructor(101))) void map_records(void)
{
    const int file = open(RECORDS_PATH, O_RDWR);
    if (file >= 0) {
        records = mmap(NULL, RECORDS_FILE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        close(file);
    }
}

/* `fields` ends with NULL. */
static void record(const char *const *fields)
{
    struct twz_piece header = {0, 0};
    __asm__("mov %%fs:0, %0" : "=r"(header.thread));
    for (const char *const *field = fields; *field != NULL; field++)
        header.size += strlen(*field) + 1;
    TWZ_CHECK(records != MAP_FAILED);
    const uint64_t size = sizeof header + header.size;
    const uint64_t start = __atomic_fetch_add(&records->size, size, __ATOMIC_RELAXED);
    TWZ_CHECK(sizeof *records + start + size <= RECORDS_FILE_SIZE);
    char *next = (char *)memcpy(records->pieces + start, &header, sizeof header) + sizeof header;
    for (const char *const *field = fields; *field != NULL; field++)
        next = stpcpy(next, *field) + 1;
}

#define RECORD(...) record((const char *const[]){__VA_ARGS__, NULL})
#define HEX(number) twz_format((char[17]){0}, 17, "%lx", number)

void twz_record_mark(const char *kind, const char *name)
{
    RECORD(kind, name);
}

void twz_row(const char *table, const char *row, const char *variant, double value,
             const char *unit, uint64_t samples)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    RECORD("row", table, row, variant, unit, HEX(bits), HEX(samples));
}

void twz_row_timed(const char *table, const char *row, const char *variant, const char *unit,
                   const char *region, const char *baseline, uint64_t operations)
{
    RECORD("timed", table, row, variant, unit, region, baseline == NULL ? "" : baseline,
           HEX(operations));
}

void twz_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vdprintf(STDOUT_FILENO, format, arguments);
    va_end(arguments);
}

char *twz_format(char *buffer, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(buffer, size, format, arguments);
    va_end(arguments);
    return buffer;
}

void twz_check_failed(const char *file, int line, const char *condition)
{
    twz_printf("%s:%d: check failed: %s\n", file, line, condition);
    _Exit(1);
}
