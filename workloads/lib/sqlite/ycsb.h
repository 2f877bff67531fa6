/* YCSB's core workloads (Cooper et al., SoCC 2010), as a seeded stream of operations */
#ifndef SQLITE_YCSB_H
#define SQLITE_YCSB_H

#include <stdbool.h>

#include "operation.h"

/* Every run of this many operations has the exact mix, so that a short run is representative. */
#define YCSB_ROUND 20

struct mix {
    const char *name;
    enum kind usual;
    enum kind other;
    int others;  /* in a round */
    bool latest; /* or else scrambled Zipfian */
};

/* In the order in which they run: those that insert come last. */
#define YCSB_MIXES 6
extern const struct mix ycsb_mixes[YCSB_MIXES];

/* Zeroed but for `random`, the seed, and `key_space` */
struct ycsb {
    uint64_t random;
    uint64_t key_space; /* records that there will be in the end */
    uint64_t records;
    uint32_t writes;
    double zeta; /* over `records` */
};

uint64_t ycsb_below(struct ycsb *ycsb, uint64_t limit);
/* Without its answer */
struct operation ycsb_operation(struct ycsb *ycsb, enum kind kind, bool latest);
void ycsb_round(struct ycsb *ycsb, const struct mix *mix, struct operation round[YCSB_ROUND]);

#endif
