/* The half of a back end that Twizzler and PMDK share: red-black trees, with each row behind its
 * node. A file includes it once, and defines the three functions below. */
#ifndef SQLITE_TREE_BACKEND_H
#define SQLITE_TREE_BACKEND_H

#include <sqlite3.h>
#include <string.h>
#include <twz/print.h>

#include "../rbtree.h"
#include "backend.h"

/* Its changes join the open transaction. */
static inline struct rb_tree tree_at(int tree);
/* In the open transaction, whose commit makes the contents durable. NULL if there is no room. */
static void *allocate(size_t size);
static int record(const struct rb_tree *tree, const void *data, size_t size);

static int tree_insert(int number, int64_t key, const void *row, size_t size)
{
    struct rb_tree tree = tree_at(number);
    struct rb_node *node = allocate(sizeof *node + size);
    if (node == NULL)
        return SQLITE_FULL;
    node->key = key;
    memcpy(node + 1, row, size);
    const int error = rb_insert(&tree, node);
    return error == 0 ? SQLITE_OK : tree.error == 0 ? SQLITE_CONSTRAINT : SQLITE_FULL;
}

static int tree_overwrite(int number, int64_t key, size_t offset, const void *data, size_t size)
{
    const struct rb_tree tree = tree_at(number);
    struct rb_node *node = rb_find(&tree, key);
    if (node == NULL)
        return SQLITE_NOTFOUND;
    char *place = (char *)(node + 1) + offset;
    if (record(&tree, place, size) != 0)
        return SQLITE_FULL;
    memcpy(place, data, size);
    return SQLITE_OK;
}

/* Only the root is recorded: all else is new, so a roll-back frees it. */
static int tree_fill(int number, const int64_t *keys, size_t count)
{
    struct rb_tree tree = tree_at(number);
    struct rb_node *nodes = allocate(count * sizeof *nodes);
    if (nodes == NULL || record(&tree, tree.root, sizeof *tree.root) != 0)
        return SQLITE_FULL;
    tree.tx = NULL;
    for (size_t n = 0; n < count; n++) {
        nodes[n].key = keys[n];
        if (rb_insert(&tree, &nodes[n]) != 0)
            return SQLITE_CONSTRAINT;
    }
    return SQLITE_OK;
}

static void tree_find(struct cursor *cursor, int number, int64_t key)
{
    const struct rb_tree tree = tree_at(number);
    const struct rb_node *node = rb_find(&tree, key);
    cursor->key = key;
    cursor->row = node == NULL ? NULL : (const char *)(node + 1);
}

/* Nodes have no parent links, so a cursor keeps the ancestors that are still to come. */
INLINE void descend(struct cursor *cursor, const link_t *place, int64_t key)
{
    const struct rb_tree tree = tree_at(0);
    int depth = cursor->depth;
    const struct rb_node *node = NULL;
    for (; *place != 0; place = &node->child[key > node->key]) {
        node = rb_load(&tree, place);
        if (node->key >= key)
            cursor->pending[depth++] = node;
    }
    cursor->row = NULL;
    if (depth > 0) {
        node = cursor->pending[--depth];
        cursor->key = node->key;
        cursor->row = (const char *)(node + 1);
    }
    cursor->depth = depth;
}

static void tree_seek(struct cursor *cursor, int number, int64_t key)
{
    cursor->depth = 0;
    descend(cursor, tree_at(number).root, key);
}

static void tree_next(struct cursor *cursor)
{
    descend(cursor, &((const struct rb_node *)cursor->row - 1)->child[1], INT64_MIN);
}

/* Checks the invariants, and gives the number of allocations. Odd trees are filled, in one each. */
static uint64_t tree_blocks(void)
{
    uint64_t blocks = 0;
    for (int number = 0; number < TREES; number++) {
        const struct rb_tree tree = tree_at(number);
        const int64_t count = rb_valid_count(&tree);
        TWZ_CHECK(count >= 0);
        blocks += number % 2 == 0 ? count : count > 0;
    }
    return blocks;
}

#define TREE_BACKEND                                                                               \
    .insert = tree_insert, .overwrite = tree_overwrite, .fill = tree_fill, .find = tree_find,      \
    .seek = tree_seek, .next = tree_next

#endif
