/* What the benchmark never does to the virtual table, and the shape of YCSB's streams */
#include <stdio.h>
#include <twz/print.h>

#include "../../../../workloads/lib/sqlite/vtab.h"
#include "../../../../workloads/lib/sqlite/ycsb.h"

#define RECORD_COUNT 100
#define DRAWS 2000

static sqlite3 *db;

static int run(const char *text)
{
    return sqlite3_exec(db, text, NULL, NULL, NULL);
}

static bool gives(const char *text, const char *expected)
{
    sqlite3_stmt *statement = NULL;
    TWZ_CHECK(sqlite3_prepare_v2(db, text, -1, &statement, NULL) == SQLITE_OK);
    TWZ_CHECK(sqlite3_step(statement) == SQLITE_ROW);
    const char *found = (const char *)sqlite3_column_text(statement, 0);
    const bool same = strcmp(found != NULL ? found : "", expected) == 0;
    sqlite3_finalize(statement);
    return same;
}

static int build_index(struct store *store, int tree, const char *text)
{
    sqlite3_stmt *sorted = NULL;
    TWZ_CHECK(sqlite3_prepare_v2(db, text, -1, &sorted, NULL) == SQLITE_OK);
    const int result = ordered_index(store, tree, sorted);
    sqlite3_finalize(sorted);
    return result;
}

static void refusals_change_nothing(struct store *store)
{
    TWZ_CHECK(run("CREATE VIRTUAL TABLE t USING ordered(1, id INTEGER)") == SQLITE_ERROR);
    TWZ_CHECK(run("CREATE VIRTUAL TABLE t USING ordered(0, id INTEGER, b BLOB(9999))") != 0);
    TWZ_CHECK(run("CREATE VIRTUAL TABLE t USING ordered(0, id INTEGER, v INTEGER, b BLOB(1));"
                  "INSERT INTO t VALUES (3, 30, x'63'), (-1, 10, x'61'), (2, 20, x'62');"
                  "UPDATE t SET v = v + 1 WHERE id >= 0") == SQLITE_OK);
    TWZ_CHECK(run("BEGIN; INSERT INTO t VALUES (9, 0, x'00'); UPDATE t SET v = 0; ROLLBACK") == 0);
    TWZ_CHECK(run("INSERT INTO t VALUES (7, 0, x'00'), (2, 0, x'00')") == SQLITE_CONSTRAINT);
    TWZ_CHECK(run("BEGIN; INSERT INTO t VALUES (7, 0, x'00'), (8, 0, x'0000')") == SQLITE_MISMATCH);
    TWZ_CHECK(run("COMMIT") != SQLITE_OK);
    TWZ_CHECK(run("UPDATE t SET id = 5 WHERE id = 2") == SQLITE_MISMATCH);
    TWZ_CHECK(run("DELETE FROM t") == SQLITE_READONLY);
    TWZ_CHECK(build_index(store, 0, "SELECT v, id FROM t ORDER BY 1, 2") == SQLITE_RANGE);
    TWZ_CHECK(gives("SELECT group_concat(id || b || v) FROM t", "-1a10,2b21,3c31"));
    TWZ_CHECK(gives("SELECT group_concat(v) FROM t WHERE id = 1", ""));
}

static void an_index_finds_equal_values(struct store *store)
{
    TWZ_CHECK(run("CREATE VIRTUAL TABLE u USING ordered(2, id INTEGER, v INTEGER);"
                  "INSERT INTO u VALUES (0, 5), (1, 6), (2, 5), (3, 4)") == SQLITE_OK);
    TWZ_CHECK(build_index(store, 2, "SELECT v, id FROM u ORDER BY 1, 2") == SQLITE_OK);
    TWZ_CHECK(gives("SELECT group_concat(id) FROM u WHERE v = 5", "0,2"));
    TWZ_CHECK(gives("SELECT group_concat(id) FROM u WHERE v = 5 + (1 << 32)", ""));
    TWZ_CHECK(run("UPDATE u SET v = 1") == SQLITE_READONLY);
}

static void try_backend(const char *name, const struct backend *backend)
{
    struct store store = {.backend = backend};
    backend->open(0);
    TWZ_CHECK(sqlite3_open(":memory:", &db) == SQLITE_OK && ordered_register(db, &store) == 0);
    refusals_change_nothing(&store);
    an_index_finds_equal_values(&store);
    if (backend == &twz_backend) {
        TWZ_CHECK(run("WITH n(i) AS (SELECT 10 UNION ALL SELECT i + 1 FROM n LIMIT 999)"
                      "INSERT INTO t SELECT i, i, x'00' FROM n") == SQLITE_FULL);
        TWZ_CHECK(gives("SELECT count(*) FROM t", "3"));
    }
    TWZ_CHECK(backend->check() > 0);
    TWZ_CHECK(sqlite3_close(db) == SQLITE_OK);
    printf("ok %s\n", name);
}

/* Prints how often each record is read, the oldest first, and then each mix's kinds. */
static void show_streams(void)
{
    struct ycsb ycsb = {.key_space = RECORD_COUNT};
    int64_t keys[RECORD_COUNT];
    for (int n = 0; n < RECORD_COUNT; n++)
        keys[n] = ycsb_operation(&ycsb, INSERT, false).key;
    for (int latest = 0; latest < 2; latest++) {
        int counts[RECORD_COUNT] = {0};
        for (int draw = 0; draw < DRAWS; draw++) {
            const int64_t key = ycsb_operation(&ycsb, READ, latest).key;
            for (int n = 0; n < RECORD_COUNT; n++)
                counts[n] += keys[n] == key;
        }
        printf("%s", latest ? "latest" : "zipfian");
        for (int n = 0; n < RECORD_COUNT; n++)
            printf(" %d", counts[n]);
        puts("");
    }
    for (const struct mix *mix = ycsb_mixes; mix < ycsb_mixes + YCSB_MIXES; mix++) {
        struct operation round[YCSB_ROUND];
        ycsb_round(&ycsb, mix, round);
        printf("%s", mix->name);
        for (int n = 0; n < YCSB_ROUND; n++)
            printf(" %c", "ruism"[round[n].kind]);
        puts("");
    }
}

int main(void)
{
    try_backend("twz", &twz_backend);
    try_backend("lmdb", &lmdb_backend);
#ifdef PACKAGE_PMDK
    try_backend("pmdk", &pmdk_backend);
#endif
    show_streams();
    return 0;
}
