/* An operation, with the digest of the answer that the model expects */
#ifndef SQLITE_OPERATION_H
#define SQLITE_OPERATION_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "../fold.h"

#define FIELDS 10
#define FIELD_SIZE 100

/* `records` is YCSB's. `rehearsal` is a small copy of `numbers`, which warms up the queries' code.
 */
enum table_name { RECORDS, NUMBERS, REHEARSAL, TABLES };

enum kind {
    /* On records */
    READ,
    UPDATE,
    INSERT,
    SCAN,
    MODIFY, /* a read, then an update */
    /* On the other two */
    ADD,
    MEAN,
    MEDIAN,
    SORT,
    FIND,
    INDEX,
    PROBE,
    KINDS,
};

struct operation {
    uint8_t kind;
    uint8_t table;
    uint8_t field;
    uint32_t number; /* what is written comes from this; or the rows of a scan */
    int64_t key;     /* or the value sought, or the median's position */
    uint64_t answer;
};

/* It runs within the timed regions, so it is cheap. It reads every byte, as a client would. */
static inline uint64_t fold_field(uint64_t digest, const char *field)
{
    uint64_t word;
    for (size_t at = 0; at < FIELD_SIZE; at += sizeof word) {
        const size_t last = FIELD_SIZE - sizeof word;
        memcpy(&word, field + (at < last ? at : last), sizeof word);
        digest = __builtin_rotateleft64(digest, 7) + word;
    }
    return fold(digest, 0);
}

static inline void make_field(char *field, uint32_t number, int position)
{
    uint64_t word = fold(number, (uint64_t)position << 32);
    for (size_t at = 0; at < FIELD_SIZE; at += sizeof word, word = fold(word, 0))
        memcpy(field + at, &word, FIELD_SIZE - at < sizeof word ? FIELD_SIZE - at : sizeof word);
}

/* The column of `numbers` that no index covers */
static inline int64_t weight_of(uint32_t value)
{
    return (int64_t)(fold(value, 0) >> 16);
}

#endif
