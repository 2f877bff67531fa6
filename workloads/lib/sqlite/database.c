#include "database.h"

#include <stdio.h>
#include <stdlib.h>
#include <twz/print.h>

#ifdef TWZ_LINUX
#define POSIX(name) name
#else
#define POSIX(name) name "-twix"
#endif

#define NATIVE_BATCH 1000
#define EACH_FIELD(after)                                                                          \
    "f0" after ", f1" after ", f2" after ", f3" after ", f4" after ", f5" after ", f6" after       \
    ", f7" after ", f8" after ", f9" after

const struct variant variants[] = {
#ifndef TWZ_LINUX
    {"twz", true, &twz_backend, NULL},
#endif
    {POSIX("native"), true, NULL, "PRAGMA journal_mode = WAL"},
    {POSIX("native-journal"), false, NULL, "PRAGMA journal_mode = PERSIST"},
#ifdef PACKAGE_LMDB
    {POSIX("lmdb"), true, &lmdb_backend, NULL},
#endif
#ifdef PACKAGE_PMDK
    {POSIX("pmdk"), true, &pmdk_backend, NULL},
#endif
    {0},
};

static const char *const table_names[TABLES] = {"records", "numbers", "rehearsal"};
static const char *const texts[KINDS] = {
    [READ] = "SELECT * FROM %s WHERE id = ?",
    [INSERT] = "INSERT INTO %s VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    [SCAN] = "SELECT * FROM %s WHERE id >= ? ORDER BY id LIMIT ?",
    [ADD] = "INSERT INTO %s VALUES (?, ?, ?)",
    [MEAN] = "SELECT avg(value) FROM %s",
    [MEDIAN] = "SELECT value FROM %s ORDER BY value LIMIT 1 OFFSET ?",
    [SORT] = "SELECT value, id FROM %s ORDER BY value",
    [FIND] = "SELECT id, weight FROM %s WHERE +value = ?", /* the + rules out an index */
    [PROBE] = "SELECT id, weight FROM %s WHERE value = ?",
};

const struct variant *variant_named(const char *name)
{
    for (const struct variant *variant = variants; variant->name != NULL; variant++)
        if (strcmp(variant->name, name) == 0)
            return variant;
    fprintf(stderr, "there is no variant %s; choose from", name);
    for (const struct variant *variant = variants; variant->name != NULL; variant++)
        fprintf(stderr, " %s", variant->name);
    fputs("\n", stderr);
    exit(2);
}

static void require(const struct database *database, int result)
{
    if (result != SQLITE_OK) {
        fprintf(stderr, "%s: %s: %s\n", database->variant->name, sqlite3_errstr(result),
                sqlite3_errmsg(database->db));
        exit(1);
    }
}

static void execute(const struct database *database, const char *text)
{
    require(database, sqlite3_exec(database->db, text, NULL, NULL, NULL));
}

static void prepare(const struct database *database, sqlite3_stmt **statement, const char *text)
{
    sqlite3_finalize(*statement);
    require(database,
            sqlite3_prepare_v3(database->db, text, -1, SQLITE_PREPARE_PERSISTENT, statement, NULL));
}

#define TEXT(...) sqlite3_snprintf(512, (char[512]){0}, __VA_ARGS__)

static void prepare_table(struct database *database, int table)
{
    for (int kind = table == RECORDS ? 0 : ADD; kind < (table == RECORDS ? ADD : KINDS); kind++)
        if (texts[kind] != NULL)
            prepare(database, &database->statements[table][kind],
                    TEXT(texts[kind], table_names[table]));
    for (int n = 0; n < FIELDS && table == RECORDS; n++)
        prepare(database, &database->updates[n],
                TEXT("UPDATE records SET f%d = ?2 WHERE id = ?1", n));
}

void database_open(struct database *database, const struct variant *variant, size_t room)
{
    *database = (struct database){.variant = variant, .store.backend = variant->backend};
    const char *path =
        variant->backend != NULL ? ":memory:" : TEXT("/nvm/sqlite.%s", variant->name);
    require(database, sqlite3_open(path, &database->db));
    if (variant->backend != NULL) {
        variant->backend->open(room);
        require(database, ordered_register(database->db, &database->store));
    } else {
        execute(database, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA mmap_size = 1000000000");
        execute(database, variant->journal);
        execute(database, "PRAGMA synchronous = FULL");
    }
    execute(database, "BEGIN");
    for (int table = 0; table < TABLES; table++) {
        const char *name = table_names[table];
        const char *columns =
            table == RECORDS ? EACH_FIELD(" BLOB(100)") : "value INTEGER, weight INTEGER";
        if (variant->backend != NULL)
            execute(database, TEXT("CREATE VIRTUAL TABLE %s USING ordered(%d, id INTEGER, %s)",
                                   name, 2 * table, columns));
        else
            execute(database, TEXT("CREATE TABLE IF NOT EXISTS %s (id INTEGER PRIMARY KEY, %s)",
                                   name, columns));
    }
    execute(database, "COMMIT");
    for (int table = 0; table < TABLES; table++)
        prepare_table(database, table);
}

void database_settle(struct database *database)
{
    if (database->variant->backend == NULL)
        execute(database, "PRAGMA wal_checkpoint(RESTART)");
    for (int table = 0; table < TABLES; table++) {
        if (database->stale[table])
            prepare_table(database, table);
        database->stale[table] = false;
    }
}

static uint64_t fold_column(uint64_t digest, sqlite3_stmt *statement, int column)
{
    sqlite3_value *value = sqlite3_column_value(statement, column);
    const int type = sqlite3_value_type(value);
    if (type == SQLITE_INTEGER)
        return fold(digest, sqlite3_value_int64(value));
    if (type == SQLITE_BLOB) {
        TWZ_CHECK(sqlite3_value_bytes(value) == FIELD_SIZE);
        return fold_field(digest, sqlite3_value_blob(value));
    }
    TWZ_CHECK(type == SQLITE_FLOAT);
    uint64_t bits;
    memcpy(&bits, &(double){sqlite3_value_double(value)}, sizeof bits);
    return fold(digest, bits);
}

/* Folds in the rows, or the number of rows changed. */
static uint64_t finish(const struct database *database, sqlite3_stmt *statement, uint64_t digest)
{
    const int columns = sqlite3_column_count(statement);
    while (sqlite3_step(statement) == SQLITE_ROW)
        for (int column = 0; column < columns; column++)
            digest = fold_column(digest, statement, column);
    require(database, sqlite3_reset(statement));
    return columns > 0 ? digest : fold(digest, sqlite3_changes(database->db));
}

static uint64_t update(struct database *database, const struct operation *operation,
                       uint64_t digest)
{
    static char field[FIELD_SIZE];
    sqlite3_stmt *statement = database->updates[operation->field];
    make_field(field, operation->number, operation->field);
    sqlite3_bind_int64(statement, 1, operation->key);
    sqlite3_bind_blob(statement, 2, field, FIELD_SIZE, SQLITE_STATIC);
    return finish(database, statement, digest);
}

static void build_index(struct database *database, int table)
{
    const char *name = table_names[table];
    if (database->variant->backend == NULL) {
        execute(database, TEXT("CREATE INDEX %s_index ON %s (value)", name, name));
    } else {
        sqlite3_stmt *sorted = NULL;
        prepare(database, &sorted, TEXT("SELECT value, id FROM %s ORDER BY value, id", name));
        require(database, ordered_index(&database->store, 2 * table, sorted));
        sqlite3_finalize(sorted);
    }
    /* A change of schema expires every statement. */
    for (int n = 0; n < TABLES; n++)
        database->stale[n] = true;
}

uint64_t database_apply(struct database *database, const struct operation *operation)
{
    static char fields[FIELDS][FIELD_SIZE];
    const enum kind kind = operation->kind;
    if (kind == UPDATE)
        return update(database, operation, 0);
    if (kind == INDEX) {
        build_index(database, operation->table);
        return 0;
    }
    sqlite3_stmt *statement = database->statements[operation->table][kind == MODIFY ? READ : kind];
    if (kind != MEAN && kind != SORT)
        sqlite3_bind_int64(statement, 1, operation->key);
    if (kind == SCAN || kind == ADD)
        sqlite3_bind_int64(statement, 2, operation->number);
    if (kind == ADD)
        sqlite3_bind_int64(statement, 3, weight_of(operation->number));
    for (int n = 0; n < FIELDS && kind == INSERT; n++) {
        make_field(fields[n], operation->number, n);
        sqlite3_bind_blob(statement, 2 + n, fields[n], FIELD_SIZE, SQLITE_STATIC);
    }
    const uint64_t digest = finish(database, statement, 0);
    return kind == MODIFY ? update(database, operation, digest) : digest;
}

uint64_t database_run(struct database *database, const struct operation *operations, size_t count)
{
    uint64_t digest = 0;
    for (const struct operation *each = operations; each < operations + count; each++) {
        const uint64_t answer = database_apply(database, each);
        if (answer != each->answer) {
            fprintf(stderr, "%s: an operation of kind %d on %s at %ld disagrees with the model\n",
                    database->variant->name, each->kind, table_names[each->table], each->key);
            exit(1);
        }
        digest = fold(digest, answer);
    }
    return digest;
}

void database_load(struct database *database, const struct operation *operations, size_t count)
{
    const struct backend *backend = database->variant->backend;
    const size_t batch = backend != NULL ? backend->load_batch : NATIVE_BATCH;
    for (size_t done = 0; done < count; done += batch) {
        execute(database, "BEGIN");
        database_run(database, operations + done, count - done < batch ? count - done : batch);
        execute(database, "COMMIT");
    }
}

bool database_has_index(struct database *database)
{
    if (database->variant->backend != NULL)
        return database->store.indexed[2 * (size_t)NUMBERS];
    sqlite3_stmt *statement = NULL;
    prepare(database, &statement, "SELECT 1 FROM sqlite_schema WHERE name = 'numbers_index'");
    const bool found = finish(database, statement, 0) != 0;
    sqlite3_finalize(statement);
    return found;
}

uint64_t database_check(struct database *database)
{
    if (database->variant->backend != NULL)
        return database->variant->backend->check();
    sqlite3_stmt *statement = NULL;
    prepare(database, &statement,
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size,"
            " pragma_quick_check WHERE quick_check = 'ok'");
    TWZ_CHECK(sqlite3_step(statement) == SQLITE_ROW);
    const uint64_t bytes = sqlite3_column_int64(statement, 0);
    sqlite3_finalize(statement);
    return bytes;
}
