/* What the tables should hold, in plain arrays */
#ifndef SQLITE_MODEL_H
#define SQLITE_MODEL_H

#include <stdbool.h>

#include "operation.h"

/* A record's fields are kept as the numbers that they are made from. */
struct model_row {
    int64_t key; /* of a record; in the other tables, the value */
    uint32_t numbers[FIELDS];
};

struct model {
    struct model_table {
        struct model_row *rows;
        size_t count;
        size_t room;
        size_t sorted; /* this many are in order */
    } tables[TABLES];
};

/* Carries out the operation, and gives its answer. */
uint64_t model_apply(struct model *model, const struct operation *operation);
void model_free(struct model *model);

#endif
