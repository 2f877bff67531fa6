/* <twz/region.h> and <twz/print.h> for a Linux program, with any C library. The fields are those of
 * libtwz's region.c. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <twz/abi/host.h>
#include <twz/print.h>
#include <twz/region.h>
#include <unistd.h>

/* `fields` ends with NULL. It goes in one piece, so other threads' cannot come between. */
static void record(const char *const *fields)
{
    struct twz_piece header = {0, 0};
    for (const char *const *field = fields; *field != NULL; field++)
        header.size += strlen(*field) + 1;
    char piece[sizeof header + header.size];
    char *next = (char *)memcpy(piece, &header, sizeof header) + sizeof header;
    for (const char *const *field = fields; *field != NULL; field++)
        next = stpcpy(next, *field) + 1;
    twz_m5_append(TWZ_STREAM_RECORDS, piece, sizeof piece);
}

#define RECORD(...) record((const char *const[]){__VA_ARGS__, NULL})
#define HEX(number) twz_format((char[17]){0}, 17, "%lx", number)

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
