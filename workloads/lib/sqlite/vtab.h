/* The virtual table over a back end:
 *
 *     CREATE VIRTUAL TABLE t USING ordered(TREE, id INTEGER, a INTEGER, b BLOB(100))
 *
 * The first column is the key. The others have fixed sizes, and SQLite reads them in place. TREE is
 * even, and the next tree is the table's index. There is no DELETE, no NULL and no savepoint: a
 * refused change fails its whole transaction. */
#ifndef SQLITE_VTAB_H
#define SQLITE_VTAB_H

#include <sqlite3.h>

#include "backend.h"

/* One for each connection, zeroed but for `backend` */
struct store {
    const struct backend *backend;
    bool writing;
    bool doomed;
    bool indexed[TREES];
};

int ordered_register(sqlite3 *db, struct store *store);

/* What CREATE INDEX would do, which SQLite refuses for a virtual table. `sorted` selects the second
 * column and the key, in that order, which must be below 2^32 and 2^31 and not negative. The table
 * is read-only afterwards. */
int ordered_index(struct store *store, int tree, sqlite3_stmt *sorted);

#endif
