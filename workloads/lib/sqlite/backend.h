/* What the virtual table needs of its storage: a few ordered trees from integers to rows, changed
 * in transactions that are atomic, and durable once committed. Results are SQLite's codes. */
#ifndef SQLITE_BACKEND_H
#define SQLITE_BACKEND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TREES 6
#define ROW_LIMIT 2048
#define CURSOR_DEPTH 64

struct cursor {
    int64_t key;
    const char *row; /* in the storage itself; NULL past the end */
    /* The back end's own */
    void *handle;
    int depth;
    const void *pending[CURSOR_DEPTH];
};

struct backend {
    /* Creates the storage, with room for about that many bytes, or recovers it. */
    void (*open)(size_t room);
    size_t load_batch; /* inserts that one transaction can take */

    int (*begin)(void);
    int (*commit)(void);
    void (*abort)(void);
    int (*insert)(int tree, int64_t key, const void *row, size_t size);
    int (*overwrite)(int tree, int64_t key, size_t offset, const void *data, size_t size);
    /* Gives an empty tree any number of rising keys, with empty rows. */
    int (*fill)(int tree, const int64_t *keys, size_t count);

    /* Rows stay valid from attach to detach, or until a change. Either may be NULL. */
    void (*attach)(struct cursor *cursor);
    void (*detach)(struct cursor *cursor);
    void (*find)(struct cursor *cursor, int tree, int64_t key);
    /* To the least key that is not below `key`. Only this may be followed by `next`. */
    void (*seek)(struct cursor *cursor, int tree, int64_t key);
    void (*next)(struct cursor *cursor);

    /* Ends the program if the structures are damaged. Gives the bytes that they take. */
    uint64_t (*check)(void);
};

extern const struct backend twz_backend, lmdb_backend, pmdk_backend;

#endif
