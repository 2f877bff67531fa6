/* SQLite with no file. A round reads, updates, deletes and inserts one random row each, and a plain
 * array checks every read. */
#include <sqlite3.h>

#include "../../lib/threads.h"

enum { READ, UPDATE, DELETE, INSERT, STATEMENTS };

static const char *const texts[STATEMENTS] = {
    [READ] = "SELECT value FROM items WHERE key = ?1 AND ?2 = 0",
    [UPDATE] = "UPDATE items SET value = ?2 WHERE key = ?1",
    [DELETE] = "DELETE FROM items WHERE key = ?1 AND ?2 = 0",
    [INSERT] = "INSERT INTO items VALUES (?1, ?2, zeroblob(100))",
};
static sqlite3_stmt *statements[STATEMENTS];

static uint64_t execute(int which, uint64_t key, uint64_t value)
{
    sqlite3_stmt *statement = statements[which];
    sqlite3_bind_int64(statement, 1, (int64_t)key);
    sqlite3_bind_int64(statement, 2, (int64_t)value);
    TWZ_CHECK(sqlite3_step(statement) == (which == READ ? SQLITE_ROW : SQLITE_DONE));
    value = which == READ ? sqlite3_column_int64(statement, 0) : 0;
    TWZ_CHECK(sqlite3_reset(statement) == SQLITE_OK);
    return value;
}

int main(int argc, char **argv)
{
    const uint64_t rounds = number_argument(argc, argv, 1, "the rounds", 500, UINT32_MAX);
    const uint64_t rows = number_argument(argc, argv, 2, "the rows", 2000, 1 << 22);
    sqlite3 *database;
    TWZ_CHECK(sqlite3_open(":memory:", &database) == SQLITE_OK);
    TWZ_CHECK(sqlite3_exec(database, "CREATE TABLE items (key INTEGER PRIMARY KEY, value, text)",
                           NULL, NULL, NULL) == SQLITE_OK);
    for (int n = 0; n < STATEMENTS; n++)
        TWZ_CHECK(sqlite3_prepare_v2(database, texts[n], -1, &statements[n], NULL) == SQLITE_OK);
    uint64_t *values = zeroed(rows, sizeof *values);
    for (uint64_t key = 0; key < rows; key++)
        execute(INSERT, key, 0);

    uint64_t random = 0, digest = 0;
    twz_setup_done();
    twz_region_begin("work");
    for (uint64_t round = 1; round <= rounds; round++) {
        uint64_t key = draw(&random, rows);
        TWZ_CHECK(execute(READ, key, 0) == values[key]);
        digest = fold(digest, values[key]);
        key = draw(&random, rows);
        execute(UPDATE, key, values[key] = round);
        key = draw(&random, rows);
        execute(DELETE, key, 0);
        execute(INSERT, key, values[key] = round);
    }
    twz_region_end("work");
    printf("%lu rounds on %lu rows: %016lx\n", rounds, rows, digest);
    free(values);
    return 0;
}
