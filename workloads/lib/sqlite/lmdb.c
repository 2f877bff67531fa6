/* A named LMDB database for each tree. Commits are LMDB's default, which syncs data and meta page.
 */
#ifdef PACKAGE_LMDB
#include <lmdb.h>
#include <sqlite3.h>
#include <string.h>
#include <twz/print.h>

#include "backend.h"

#define MAP_SIZE (960UL << 20)
#define SIGN (1UL << 63) /* LMDB orders keys as unsigned */

static MDB_env *environment;
static MDB_txn *writer, *reader;
static MDB_dbi trees[TREES];
static int attached;

static int result_of(int error)
{
    switch (error) {
    case MDB_SUCCESS:
        return SQLITE_OK;
    case MDB_KEYEXIST:
        return SQLITE_CONSTRAINT;
    case MDB_MAP_FULL:
        return SQLITE_FULL;
    default:
        return SQLITE_IOERR;
    }
}

#define KEY(key) (&(MDB_val){sizeof(uint64_t), &(uint64_t){(key) ^ SIGN}})

static int begin(void)
{
    /* Without its lock table, LMDB would reuse pages under a reader. */
    return attached > 0 ? SQLITE_LOCKED : result_of(mdb_txn_begin(environment, NULL, 0, &writer));
}

static int commit(void)
{
    const int error = mdb_txn_commit(writer);
    writer = NULL;
    return result_of(error);
}

static void roll_back(void)
{
    mdb_txn_abort(writer);
    writer = NULL;
}

static void open_environment(size_t room)
{
    (void)room;
    TWZ_CHECK(mdb_env_create(&environment) == 0);
    TWZ_CHECK(mdb_env_set_mapsize(environment, MAP_SIZE) == 0);
    TWZ_CHECK(mdb_env_set_maxdbs(environment, TREES) == 0);
    TWZ_CHECK(mdb_env_open(environment, "/nvm/sqlite.lmdb", MDB_NOSUBDIR | MDB_NOLOCK, 0600) == 0);
    TWZ_CHECK(begin() == SQLITE_OK);
    for (int tree = 0; tree < TREES; tree++) {
        const char name[] = {(char)('0' + tree), 0};
        TWZ_CHECK(mdb_dbi_open(writer, name, MDB_CREATE | MDB_INTEGERKEY, &trees[tree]) == 0);
    }
    TWZ_CHECK(commit() == SQLITE_OK);
    TWZ_CHECK(mdb_txn_begin(environment, NULL, MDB_RDONLY, &reader) == 0);
    mdb_txn_reset(reader);
}

static int insert(int tree, int64_t key, const void *row, size_t size)
{
    MDB_val value = {size, (void *)row};
    return result_of(mdb_put(writer, trees[tree], KEY(key), &value, MDB_NOOVERWRITE));
}

static int overwrite(int tree, int64_t key, size_t offset, const void *data, size_t size)
{
    char row[ROW_LIMIT];
    MDB_val value;
    const int error = mdb_get(writer, trees[tree], KEY(key), &value);
    if (error != 0)
        return result_of(error);
    value.mv_data = memcpy(row, value.mv_data, value.mv_size);
    memcpy(row + offset, data, size);
    return result_of(mdb_put(writer, trees[tree], KEY(key), &value, 0));
}

static int fill(int tree, const int64_t *keys, size_t count)
{
    MDB_cursor *end = NULL;
    int error = mdb_cursor_open(writer, trees[tree], &end);
    for (size_t n = 0; n < count && error == 0; n++)
        error = mdb_cursor_put(end, KEY(keys[n]), &(MDB_val){0, ""}, MDB_APPEND);
    mdb_cursor_close(end);
    return result_of(error);
}

static MDB_txn *current(void)
{
    return writer != NULL ? writer : reader;
}

static void attach(struct cursor *cursor)
{
    cursor->handle = NULL;
    if (attached++ == 0 && writer == NULL)
        TWZ_CHECK(mdb_txn_renew(reader) == 0);
}

static void detach(struct cursor *cursor)
{
    mdb_cursor_close(cursor->handle);
    if (--attached == 0 && writer == NULL)
        mdb_txn_reset(reader);
}

static void arrive(struct cursor *cursor, int error, const MDB_val *key, const MDB_val *value)
{
    TWZ_CHECK(error == 0 || error == MDB_NOTFOUND);
    cursor->row = error == 0 ? value->mv_data : NULL;
    if (error == 0) {
        memcpy(&cursor->key, key->mv_data, sizeof cursor->key);
        cursor->key ^= INT64_MIN;
    }
}

static void find(struct cursor *cursor, int tree, int64_t key)
{
    MDB_val *wanted = KEY(key);
    MDB_val value;
    arrive(cursor, mdb_get(current(), trees[tree], wanted, &value), wanted, &value);
}

static void seek(struct cursor *cursor, int tree, int64_t key)
{
    MDB_cursor *handle = NULL;
    mdb_cursor_close(cursor->handle);
    TWZ_CHECK(mdb_cursor_open(current(), trees[tree], &handle) == 0);
    cursor->handle = handle;
    MDB_val *found = KEY(key);
    MDB_val value;
    arrive(cursor, mdb_cursor_get(handle, found, &value, MDB_SET_RANGE), found, &value);
}

static void next(struct cursor *cursor)
{
    MDB_val key;
    MDB_val value;
    arrive(cursor, mdb_cursor_get(cursor->handle, &key, &value, MDB_NEXT), &key, &value);
}

/* LMDB has no check of its own. */
static uint64_t check(void)
{
    uint64_t bytes = 0;
    TWZ_CHECK(begin() == SQLITE_OK);
    for (int tree = 0; tree < TREES; tree++) {
        MDB_stat size;
        TWZ_CHECK(mdb_stat(writer, trees[tree], &size) == 0);
        bytes +=
            size.ms_psize * (size.ms_branch_pages + size.ms_leaf_pages + size.ms_overflow_pages);
    }
    roll_back();
    return bytes;
}

const struct backend lmdb_backend = {
    .open = open_environment,
    .load_batch = 1000,
    .begin = begin,
    .commit = commit,
    .abort = roll_back,
    .insert = insert,
    .overwrite = overwrite,
    .fill = fill,
    .attach = attach,
    .detach = detach,
    .find = find,
    .seek = seek,
    .next = next,
    .check = check,
};
#endif
