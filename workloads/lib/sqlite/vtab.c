#include "vtab.h"

#include <stdlib.h>
#include <string.h>

#define COLUMN_LIMIT 16
#define FIRST_COLUMN_ARGUMENT 4
#define INDEX_SHIFT 31 /* an index's key is the value above the row's key */
#define INDEX_VALUE_LIMIT (1L << 32)
#define INDEX_KEY_LIMIT (1L << INDEX_SHIFT)

/* From the worst to the best */
enum plan { PLAN_ALL, PLAN_FROM, PLAN_INDEX, PLAN_KEY };

struct column {
    int type;
    int offset;
    int size;
};

struct scan {
    sqlite3_vtab_cursor base;
    enum plan plan;
    int64_t value; /* PLAN_INDEX */
    struct cursor rows;
    struct cursor index;
};

struct table {
    sqlite3_vtab base;
    struct store *store;
    const struct backend *backend;
    int tree;
    int count;
    int row_size;
    struct column columns[COLUMN_LIMIT];
    struct scan *spare; /* saves an allocation a statement */
};

static int refuse(struct table *table, int result, const char *why)
{
    sqlite3_free(table->base.zErrMsg);
    table->base.zErrMsg = sqlite3_mprintf("%s", why);
    return result;
}

static void attach(const struct backend *backend, struct cursor *cursor)
{
    if (backend->attach != NULL)
        backend->attach(cursor);
}

static void detach(const struct backend *backend, struct cursor *cursor)
{
    if (backend->detach != NULL)
        backend->detach(cursor);
}

static bool add_column(struct table *table, const char *declaration)
{
    const char *type = strchr(declaration, ' ');
    struct column column = {SQLITE_INTEGER, table->row_size, sizeof(int64_t)};
    if (type == NULL || table->count == COLUMN_LIMIT)
        return false;
    if (table->count > 0 && strncmp(type, " BLOB(", strlen(" BLOB(")) == 0) {
        const long size = strtol(type + strlen(" BLOB("), NULL, 10);
        if (size < 1 || size > ROW_LIMIT)
            return false;
        column = (struct column){SQLITE_BLOB, table->row_size, (int)size};
    } else if (strcmp(type, " INTEGER") != 0) {
        return false;
    }
    table->row_size += table->count > 0 ? column.size : 0;
    table->columns[table->count++] = column;
    return table->row_size <= ROW_LIMIT;
}

static int connect_table(sqlite3 *db, void *auxiliary, int count, const char *const *arguments,
                         sqlite3_vtab **made, char **error)
{
    struct store *store = auxiliary;
    struct table table = {.store = store, .backend = store->backend};
    const long tree = count > FIRST_COLUMN_ARGUMENT ? strtol(arguments[3], NULL, 10) : -1;
    bool valid = tree >= 0 && tree < TREES && tree % 2 == 0;
    sqlite3_str *schema = sqlite3_str_new(db);
    for (int n = FIRST_COLUMN_ARGUMENT; n < count && valid; n++) {
        valid = add_column(&table, arguments[n]);
        sqlite3_str_appendf(schema, "%s%s", table.count == 1 ? "CREATE TABLE x(" : ",",
                            arguments[n]);
    }
    sqlite3_str_appendall(schema, ")");
    const int result = valid ? sqlite3_declare_vtab(db, sqlite3_str_value(schema)) : SQLITE_ERROR;
    sqlite3_free(sqlite3_str_finish(schema));
    if (result != SQLITE_OK) {
        *error = sqlite3_mprintf("ordered takes an even tree, an INTEGER key, and up to %d bytes of"
                                 " INTEGER and BLOB(n) columns",
                                 ROW_LIMIT);
        return result;
    }
    table.tree = (int)tree;

    struct cursor index;
    attach(table.backend, &index);
    table.backend->seek(&index, table.tree + 1, INT64_MIN);
    store->indexed[tree] = index.row != NULL;
    detach(table.backend, &index);

    *made = sqlite3_malloc(sizeof table);
    if (*made == NULL)
        return SQLITE_NOMEM;
    memcpy(*made, &table, sizeof table);
    return SQLITE_OK;
}

/* Were it the same function as xConnect, the module's name would be a table too. */
static int create_table(sqlite3 *db, void *auxiliary, int count, const char *const *arguments,
                        sqlite3_vtab **made, char **error)
{
    return connect_table(db, auxiliary, count, arguments, made, error);
}

static int disconnect_table(sqlite3_vtab *base)
{
    sqlite3_free(((struct table *)base)->spare);
    sqlite3_free(base);
    return SQLITE_OK;
}

static enum plan plan_for(const struct table *table, const struct sqlite3_index_constraint *term)
{
    if (term->usable && term->iColumn <= 0 && term->op == SQLITE_INDEX_CONSTRAINT_GE)
        return PLAN_FROM;
    if (!term->usable || term->op != SQLITE_INDEX_CONSTRAINT_EQ)
        return PLAN_ALL;
    if (term->iColumn <= 0)
        return PLAN_KEY;
    return term->iColumn == 1 && table->store->indexed[table->tree] ? PLAN_INDEX : PLAN_ALL;
}

static int choose_plan(sqlite3_vtab *base, sqlite3_index_info *info)
{
    static const double costs[] = {1e6, 1e5, 2, 1};
    enum plan best = PLAN_ALL;
    int chosen = 0;
    for (int n = 0; n < info->nConstraint; n++) {
        const enum plan plan = plan_for((struct table *)base, &info->aConstraint[n]);
        if (plan > best) {
            best = plan;
            chosen = n;
        }
    }
    if (best != PLAN_ALL)
        info->aConstraintUsage[chosen] = (struct sqlite3_index_constraint_usage){1, true};
    info->idxNum = best;
    info->idxFlags = best == PLAN_KEY ? SQLITE_INDEX_SCAN_UNIQUE : 0;
    info->estimatedCost = costs[best];
    info->orderByConsumed =
        info->nOrderBy == 1 && info->aOrderBy[0].iColumn <= 0 && !info->aOrderBy[0].desc;
    return SQLITE_OK;
}

static int open_scan(sqlite3_vtab *base, sqlite3_vtab_cursor **made)
{
    struct table *table = (struct table *)base;
    struct scan *scan = table->spare != NULL ? table->spare : sqlite3_malloc(sizeof *scan);
    if (scan == NULL)
        return SQLITE_NOMEM;
    table->spare = NULL;
    attach(table->backend, &scan->rows);
    attach(table->backend, &scan->index);
    *made = &scan->base;
    return SQLITE_OK;
}

static int close_scan(sqlite3_vtab_cursor *base)
{
    struct table *table = (struct table *)base->pVtab;
    struct scan *scan = (struct scan *)base;
    detach(table->backend, &scan->index);
    detach(table->backend, &scan->rows);
    sqlite3_free(table->spare);
    table->spare = scan;
    return SQLITE_OK;
}

static int follow_index(const struct table *table, struct scan *scan)
{
    scan->rows.row = NULL;
    if (scan->index.row == NULL || scan->index.key >> INDEX_SHIFT != scan->value)
        return SQLITE_OK;
    table->backend->find(&scan->rows, table->tree, scan->index.key % INDEX_KEY_LIMIT);
    return scan->rows.row != NULL ? SQLITE_OK : SQLITE_CORRUPT_VTAB;
}

static int start_scan(sqlite3_vtab_cursor *base, int plan, const char *text, int count,
                      sqlite3_value **values)
{
    (void)text;
    struct table *table = (struct table *)base->pVtab;
    struct scan *scan = (struct scan *)base;
    if (count > 0 && sqlite3_value_type(values[0]) != SQLITE_INTEGER)
        return refuse(table, SQLITE_MISMATCH, "a key or an index is searched only by integers");
    scan->plan = plan;
    scan->value = count > 0 ? sqlite3_value_int64(values[0]) : INT64_MIN;
    if (plan == PLAN_INDEX) {
        /* A value beyond the limits lands among others, and so matches nothing. */
        const int64_t first = (scan->value & (INDEX_VALUE_LIMIT - 1)) << INDEX_SHIFT;
        table->backend->seek(&scan->index, table->tree + 1, first);
        return follow_index(table, scan);
    }
    if (plan == PLAN_KEY)
        table->backend->find(&scan->rows, table->tree, scan->value);
    else
        table->backend->seek(&scan->rows, table->tree, scan->value);
    return SQLITE_OK;
}

static int advance(sqlite3_vtab_cursor *base)
{
    const struct table *table = (struct table *)base->pVtab;
    struct scan *scan = (struct scan *)base;
    if (scan->plan == PLAN_INDEX) {
        table->backend->next(&scan->index);
        return follow_index(table, scan);
    }
    if (scan->plan == PLAN_KEY)
        scan->rows.row = NULL;
    else
        table->backend->next(&scan->rows);
    return SQLITE_OK;
}

static int at_end(sqlite3_vtab_cursor *base)
{
    return ((struct scan *)base)->rows.row == NULL;
}

static int give_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int number)
{
    const struct cursor *rows = &((struct scan *)base)->rows;
    const struct column *column = &((struct table *)base->pVtab)->columns[number];
    if (sqlite3_vtab_nochange(context))
        return SQLITE_OK;
    if (column->type == SQLITE_BLOB) {
        sqlite3_result_blob(context, rows->row + column->offset, column->size, SQLITE_STATIC);
        return SQLITE_OK;
    }
    int64_t value = rows->key;
    if (number > 0)
        memcpy(&value, rows->row + column->offset, sizeof value);
    sqlite3_result_int64(context, value);
    return SQLITE_OK;
}

static int give_key(sqlite3_vtab_cursor *base, sqlite3_int64 *key)
{
    *key = ((struct scan *)base)->rows.key;
    return SQLITE_OK;
}

static bool encode(const struct column *column, sqlite3_value *value, char *row)
{
    if (sqlite3_value_type(value) != column->type)
        return false;
    if (column->type == SQLITE_INTEGER)
        memcpy(row + column->offset, &(int64_t){sqlite3_value_int64(value)}, sizeof(int64_t));
    else if (sqlite3_value_bytes(value) == column->size)
        memcpy(row + column->offset, sqlite3_value_blob(value), column->size);
    else
        return false;
    return true;
}

static int write_row(struct table *table, int count, sqlite3_value **values, sqlite3_int64 *made)
{
    if (count == 1 || table->store->indexed[table->tree])
        return refuse(table, SQLITE_READONLY,
                      "rows cannot be deleted, nor an indexed table changed");
    sqlite3_value **given = values + 2;
    const bool is_new = sqlite3_value_type(values[0]) == SQLITE_NULL;
    const int64_t key = sqlite3_value_int64(is_new ? given[0] : values[0]);
    if (is_new ? sqlite3_value_type(given[0]) != SQLITE_INTEGER
               : !sqlite3_value_nochange(given[0]) || sqlite3_value_int64(values[1]) != key)
        return refuse(table, SQLITE_MISMATCH, "a key is an integer, and cannot change");

    char row[ROW_LIMIT];
    int result = SQLITE_OK;
    for (int n = 1; n < table->count && result == SQLITE_OK; n++) {
        const struct column *column = &table->columns[n];
        if (!is_new && sqlite3_value_nochange(given[n]))
            continue;
        if (!encode(column, given[n], row))
            return refuse(table, SQLITE_MISMATCH, "a value must have its column's type and size");
        if (!is_new)
            result = table->backend->overwrite(table->tree, key, column->offset,
                                               row + column->offset, column->size);
    }
    if (!is_new)
        return result;
    *made = key;
    return table->backend->insert(table->tree, key, row, table->row_size);
}

static int change(sqlite3_vtab *base, int count, sqlite3_value **values, sqlite3_int64 *made)
{
    struct table *table = (struct table *)base;
    const int result = write_row(table, count, values, made);
    table->store->doomed |= result != SQLITE_OK;
    return result;
}

/* SQLite calls these three for each table, and the tables share one transaction. */
static int begin(sqlite3_vtab *base)
{
    struct store *store = ((struct table *)base)->store;
    if (store->writing)
        return SQLITE_OK;
    const int result = store->backend->begin();
    store->writing = result == SQLITE_OK;
    store->doomed = false;
    return result;
}

/* This is xSync, since xCommit cannot report a failure. */
static int commit(sqlite3_vtab *base)
{
    struct store *store = ((struct table *)base)->store;
    if (!store->writing)
        return SQLITE_OK;
    if (store->doomed)
        return refuse((struct table *)base, SQLITE_ABORT, "a change in this transaction failed");
    store->writing = false;
    return store->backend->commit();
}

static int roll_back(sqlite3_vtab *base)
{
    struct store *store = ((struct table *)base)->store;
    if (store->writing)
        store->backend->abort();
    store->writing = false;
    return SQLITE_OK;
}

int ordered_register(sqlite3 *db, struct store *store)
{
    static const sqlite3_module module = {
        .xCreate = create_table,
        .xConnect = connect_table,
        .xBestIndex = choose_plan,
        .xDisconnect = disconnect_table,
        .xDestroy = disconnect_table,
        .xOpen = open_scan,
        .xClose = close_scan,
        .xFilter = start_scan,
        .xNext = advance,
        .xEof = at_end,
        .xColumn = give_column,
        .xRowid = give_key,
        .xUpdate = change,
        .xBegin = begin,
        .xSync = commit,
        .xRollback = roll_back,
    };
    return sqlite3_create_module(db, "ordered", &module, store);
}

static int collect_keys(sqlite3_stmt *sorted, int64_t **keys, size_t *count)
{
    size_t room = 0;
    int result = sqlite3_step(sorted);
    for (; result == SQLITE_ROW; result = sqlite3_step(sorted)) {
        const uint64_t value = sqlite3_column_int64(sorted, 0);
        const uint64_t key = sqlite3_column_int64(sorted, 1);
        if (value >= INDEX_VALUE_LIMIT || key >= INDEX_KEY_LIMIT)
            return SQLITE_RANGE;
        if (*count == room) {
            room = 2 * room + 1024;
            int64_t *grown = sqlite3_realloc64(*keys, room * sizeof *grown);
            if (grown == NULL)
                return SQLITE_NOMEM;
            *keys = grown;
        }
        (*keys)[(*count)++] = (int64_t)(value << INDEX_SHIFT | key);
    }
    return result == SQLITE_DONE ? SQLITE_OK : result;
}

static int fill(const struct backend *backend, int tree, const int64_t *keys, size_t count)
{
    int result = backend->begin();
    if (result != SQLITE_OK)
        return result;
    result = backend->fill(tree, keys, count);
    if (result == SQLITE_OK)
        return backend->commit();
    backend->abort();
    return result;
}

int ordered_index(struct store *store, int tree, sqlite3_stmt *sorted)
{
    if (store->writing || store->indexed[tree])
        return SQLITE_MISUSE;
    int64_t *keys = NULL;
    size_t count = 0;
    int result = collect_keys(sorted, &keys, &count);
    sqlite3_reset(sorted);
    if (result == SQLITE_OK && count > 0) {
        result = fill(store->backend, tree + 1, keys, count);
        store->indexed[tree] = result == SQLITE_OK;
    }
    sqlite3_free(keys);
    return result;
}
