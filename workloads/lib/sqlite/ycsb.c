#include "ycsb.h"

#include <math.h>

#define THETA 0.99
#define LONGEST_SCAN 100
/* YCSB draws a rank among this many, whatever the table's size, and hashes it to a record. */
#define RANKS 1e10
#define ZETA_OF_RANKS 26.46902820178302

const struct mix ycsb_mixes[YCSB_MIXES] = {
    {"ycsb_a", READ, UPDATE, 10, false}, {"ycsb_b", READ, UPDATE, 1, false},
    {"ycsb_c", READ, READ, 0, false},    {"ycsb_f", READ, MODIFY, 10, false},
    {"ycsb_d", READ, INSERT, 1, true},   {"ycsb_e", SCAN, INSERT, 1, false},
};

static uint64_t random_word(struct ycsb *ycsb)
{
    return fold(fold(fold(0, ycsb->random++), 0), 0);
}

uint64_t ycsb_below(struct ycsb *ycsb, uint64_t limit)
{
    return random_word(ycsb) % limit;
}

/* FNV-1a, less its sign */
static int64_t hash(uint64_t number)
{
    uint64_t sum = 0xcbf29ce484222325;
    for (int n = 0; n < 8; n++, number >>= 8)
        sum = (sum ^ (number & 0xff)) * 0x100000001b3;
    return (int64_t)(sum & INT64_MAX);
}

/* A rank from 0, by the method of Gray et al. (SIGMOD 1994) that YCSB uses */
static uint64_t zipfian(struct ycsb *ycsb, double count, double zeta)
{
    const double uniform = (double)(random_word(ycsb) >> 11) / 0x1p53;
    const double first_two = 1 + pow(0.5, THETA);
    if (uniform * zeta < first_two)
        return uniform * zeta >= 1;
    const double eta = (1 - pow(2 / count, 1 - THETA)) / (1 - first_two / zeta);
    return (uint64_t)fmin(count * pow(1 - eta * (1 - uniform), 1 / (1 - THETA)), count - 1);
}

static uint64_t choose_record(struct ycsb *ycsb, bool latest)
{
    if (latest)
        return ycsb->records - 1 - zipfian(ycsb, (double)ycsb->records, ycsb->zeta);
    for (;;) {
        const uint64_t record = hash(zipfian(ycsb, RANKS, ZETA_OF_RANKS)) % ycsb->key_space;
        if (record < ycsb->records)
            return record;
    }
}

struct operation ycsb_operation(struct ycsb *ycsb, enum kind kind, bool latest)
{
    struct operation operation = {.kind = kind, .table = RECORDS};
    if (kind == INSERT) {
        operation.key = hash(ycsb->records++);
        ycsb->zeta += pow((double)ycsb->records, -THETA);
    } else {
        operation.key = hash(choose_record(ycsb, latest));
    }
    if (kind == SCAN)
        operation.number = 1 + ycsb_below(ycsb, LONGEST_SCAN);
    else if (kind != READ)
        operation.number = ++ycsb->writes;
    if (kind == UPDATE || kind == MODIFY)
        operation.field = ycsb_below(ycsb, FIELDS);
    return operation;
}

void ycsb_round(struct ycsb *ycsb, const struct mix *mix, struct operation round[YCSB_ROUND])
{
    uint64_t others = mix->others;
    for (int n = 0; n < YCSB_ROUND; n++) {
        const bool other = ycsb_below(ycsb, YCSB_ROUND - n) < others;
        others -= other;
        round[n] = ycsb_operation(ycsb, other ? mix->other : mix->usual, mix->latest);
    }
}
