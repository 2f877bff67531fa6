/* A row is a record of NUL-terminated fields, of which the first says how many follow. */
#include <twz/print.h>
#include <twz/region.h>
#include <twz/string.h>
#include <twz/system.h>

static void text_field(const char *text)
{
    for (size_t left = strlen(text) + 1, size = 0; left > 0; left -= size, text += size) {
        size = left < TWZ_HOST_WRITE_LIMIT ? left : TWZ_HOST_WRITE_LIMIT;
        twz_syscall(TWZ_SYS_HOST_WRITE, TWZ_HOST_RECORDS, (uintptr_t)text, size);
    }
}

static void number_field(uint64_t number)
{
    char digits[17];
    text_field(twz_format(digits, sizeof digits, "%lx", number));
}

static void row_fields(const char *kind, const char *table, const char *row, const char *variant,
                       const char *unit)
{
    text_field(kind);
    text_field(table);
    text_field(row);
    text_field(variant);
    text_field(unit);
}

void twz_row(const char *table, const char *row, const char *variant, double value,
             const char *unit, uint64_t samples)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    row_fields("row", table, row, variant, unit);
    number_field(bits);
    number_field(samples);
}

void twz_row_timed(const char *table, const char *row, const char *variant, const char *unit,
                   const char *region, const char *baseline, uint64_t operations)
{
    row_fields("timed", table, row, variant, unit);
    text_field(region);
    text_field(baseline == NULL ? "" : baseline);
    number_field(operations);
}
