#include "model.h"

#include <stdlib.h>
#include <twz/print.h>

static int compare(const void *left, const void *right)
{
    const int64_t a = ((const struct model_row *)left)->key;
    const int64_t b = ((const struct model_row *)right)->key;
    return (a > b) - (a < b);
}

static size_t lower_bound(const struct model_table *table, int64_t key)
{
    size_t low = 0;
    for (size_t high = table->sorted; low < high;) {
        const size_t middle = (low + high) / 2;
        if (table->rows[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A load is sorted at once, and a single new row is moved to its place. */
static void sort(struct model_table *table)
{
    if (table->count == table->sorted + 1) {
        const struct model_row row = table->rows[table->sorted];
        const size_t place = lower_bound(table, row.key);
        memmove(&table->rows[place + 1], &table->rows[place], (table->sorted - place) * sizeof row);
        table->rows[place] = row;
    } else if (table->count > table->sorted) {
        qsort(table->rows, table->count, sizeof *table->rows, compare);
    }
    table->sorted = table->count;
}

static struct model_row *append(struct model_table *table)
{
    if (table->count == table->room) {
        table->room = 2 * table->room + 64;
        struct model_row *grown = realloc(table->rows, table->room * sizeof *grown);
        TWZ_CHECK(grown != NULL);
        table->rows = grown;
    }
    return &table->rows[table->count++];
}

static uint64_t add(struct model_table *table, const struct operation *operation)
{
    struct model_row *row = append(table);
    row->key = operation->kind == INSERT ? operation->key : operation->number;
    for (int n = 0; n < FIELDS; n++)
        row->numbers[n] = operation->kind == INSERT ? operation->number : operation->key;
    return fold(0, 1);
}

static uint64_t fold_record(uint64_t digest, const struct model_row *row)
{
    char field[FIELD_SIZE];
    digest = fold(digest, row->key);
    for (int n = 0; n < FIELDS; n++) {
        make_field(field, row->numbers[n], n);
        digest = fold_field(digest, field);
    }
    return digest;
}

static uint64_t mean(const struct model_table *table)
{
    int64_t sum = 0;
    for (size_t n = 0; n < table->count; n++)
        sum += table->rows[n].key;
    const double value = (double)sum / (double)table->count;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return fold(0, bits);
}

uint64_t model_apply(struct model *model, const struct operation *operation)
{
    struct model_table *table = &model->tables[operation->table];
    if (operation->kind == INSERT || operation->kind == ADD)
        return add(table, operation);
    sort(table);
    const size_t place = lower_bound(table, operation->key);
    const bool found = place < table->count && table->rows[place].key == operation->key;
    uint64_t digest = 0;
    switch (operation->kind) {
    case READ:
        return found ? fold_record(0, &table->rows[place]) : 0;
    case MODIFY:
    case UPDATE:
        TWZ_CHECK(found);
        digest = operation->kind == MODIFY ? fold_record(0, &table->rows[place]) : 0;
        table->rows[place].numbers[operation->field] = operation->number;
        return fold(digest, 1);
    case SCAN:
        for (size_t n = place; n < table->count && n - place < operation->number; n++)
            digest = fold_record(digest, &table->rows[n]);
        return digest;
    case MEAN:
        return mean(table);
    case MEDIAN:
        return fold(0, table->rows[operation->key].key);
    case SORT:
        for (size_t n = 0; n < table->count; n++)
            digest = fold(fold(digest, table->rows[n].key), table->rows[n].numbers[0]);
        return digest;
    case FIND:
    case PROBE:
        return found ? fold(fold(0, table->rows[place].numbers[0]), weight_of(operation->key)) : 0;
    default:
        return 0;
    }
}

void model_free(struct model *model)
{
    for (int n = 0; n < TABLES; n++)
        free(model->tables[n].rows);
}
