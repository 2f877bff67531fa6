/* One variant's connection, which runs operations as prepared statements. An error ends the run. */
#ifndef SQLITE_DATABASE_H
#define SQLITE_DATABASE_H

#include "operation.h"
#include "vtab.h"

struct variant {
    const char *name;
    bool by_default;
    const struct backend *backend; /* NULL for SQLite's own B-tree */
    const char *journal;           /* which then has these pragmas */
};

struct database {
    const struct variant *variant;
    sqlite3 *db;
    struct store store;
    sqlite3_stmt *statements[TABLES][KINDS];
    sqlite3_stmt *updates[FIELDS];
    bool stale[TABLES]; /* its statements need preparing again */
};

/* Ends with one that has no name */
extern const struct variant variants[];
const struct variant *variant_named(const char *name);

/* Creates it, with room for about that many bytes, or recovers it. */
void database_open(struct database *database, const struct variant *variant, size_t room);
/* Runs inserts in as few transactions as the variant allows. */
void database_load(struct database *database, const struct operation *operations, size_t count);
/* Does what a region should not pay for: prepares statements, and empties a write-ahead log. */
void database_settle(struct database *database);
/* As one transaction, or two for MODIFY. Gives the digest of the answer. */
uint64_t database_apply(struct database *database, const struct operation *operation);
/* Ends the run if an answer is not the model's. Gives a digest of them all. */
uint64_t database_run(struct database *database, const struct operation *operations, size_t count);
bool database_has_index(struct database *database);
/* Ends the run if it is damaged. Gives the bytes that it takes. */
uint64_t database_check(struct database *database);

#endif
