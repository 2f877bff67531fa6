/* twzrbt and unixrbt: a red-black tree of nodes that the caller allocates, anywhere that the form
 * can point. It flushes nothing, so it is crash-consistent only when given an open transaction. */
#ifndef LIB_RBTREE_H
#define LIB_RBTREE_H

#include <twz/tx.h>

/* Another library's pointers and log can stand in for ours. */
#ifdef RB_LINKS
#include RB_LINKS
#else
#include "links.h"
#define RB_RECORD twz_tx_record
#endif

#define RB_DEPTH 96 /* twice the logarithm of any count that fits in memory */

/* A payload may follow it. */
struct rb_node {
    link_t child[2];
    int64_t key;
    uint64_t red;
};

/* A handle, not itself persistent. After an error the caller aborts the transaction; without one
 * the tree is then unusable. */
struct rb_tree {
    struct links links;
    link_t *root;
    struct twz_tx *tx; /* or NULL */
    int error;
};

/* The way down: link N leads to node N. */
struct rb_path {
    link_t *links[RB_DEPTH];
    struct rb_node *nodes[RB_DEPTH];
};

INLINE struct rb_node *rb_load(const struct rb_tree *tree, const link_t *place)
{
    return link_load(tree->links, place);
}

INLINE bool rb_may_change(struct rb_tree *tree, const void *data, size_t size)
{
    if (tree->tx != NULL && tree->error == 0)
        tree->error = RB_RECORD(tree->tx, data, size);
    return tree->tx == NULL || tree->error == 0;
}

INLINE void rb_link(struct rb_tree *tree, link_t *place, const struct rb_node *node)
{
    int error =
        rb_may_change(tree, place, sizeof *place) ? link_store(tree->links, place, node, 0) : 0;
    if (error != 0)
        tree->error = error;
}

INLINE void rb_paint(struct rb_tree *tree, struct rb_node *node, bool red)
{
    if (node->red != red && rb_may_change(tree, &node->red, sizeof node->red))
        node->red = red;
}

INLINE bool rb_is_red(const struct rb_node *node)
{
    return node != NULL && node->red;
}

INLINE struct rb_node *rb_find(const struct rb_tree *tree, int64_t key)
{
    struct rb_node *node = rb_load(tree, tree->root);
    while (node != NULL && node->key != key)
        node = rb_load(tree, &node->child[key > node->key]);
    return node;
}

/* The node with the least key that is not below `key`, or NULL */
INLINE struct rb_node *rb_lower_bound(const struct rb_tree *tree, int64_t key)
{
    struct rb_node *best = NULL;
    for (struct rb_node *node = rb_load(tree, tree->root); node != NULL;
         node = rb_load(tree, &node->child[key > node->key]))
        best = node->key >= key ? node : best;
    return best;
}

/* The depth of the key's node, or of the null link where it would go */
INLINE int rb_descend(const struct rb_tree *tree, int64_t key, struct rb_path *path)
{
    link_t *place = tree->root;
    for (int depth = 0;; depth++) {
        struct rb_node *node = rb_load(tree, place);
        path->links[depth] = place;
        path->nodes[depth] = node;
        if (node == NULL || node->key == key)
            return depth;
        place = &node->child[key > node->key];
    }
}

/* Lifts `child`, which is on that side of `node`, into the node's place. */
INLINE void rb_rotate(struct rb_tree *tree, link_t *place, struct rb_node *node, int side,
                      struct rb_node *child)
{
    rb_link(tree, &node->child[side], rb_load(tree, &child->child[!side]));
    rb_link(tree, &child->child[!side], node);
    rb_link(tree, place, child);
}

INLINE int rb_side(const struct rb_path *path, int depth)
{
    return path->links[depth] == &path->nodes[depth - 1]->child[1];
}

/* Adds a node with its key set. Returns 0, -TWZ_EEXIST or the tree's error. */
INLINE int rb_insert(struct rb_tree *tree, struct rb_node *node)
{
    struct rb_path path;
    int depth = rb_descend(tree, node->key, &path);
    if (path.nodes[depth] != NULL)
        return -TWZ_EEXIST;
    node->child[0] = node->child[1] = 0;
    node->red = depth != 0;
    rb_link(tree, path.links[depth], node);
    for (; depth >= 2 && path.nodes[depth - 1]->red && tree->error == 0; depth -= 2) {
        struct rb_node *parent = path.nodes[depth - 1];
        struct rb_node *grandparent = path.nodes[depth - 2];
        int side = rb_side(&path, depth - 1);
        struct rb_node *uncle = rb_load(tree, &grandparent->child[!side]);
        if (rb_is_red(uncle)) {
            rb_paint(tree, parent, false);
            rb_paint(tree, uncle, false);
            rb_paint(tree, grandparent, depth != 2);
            node = grandparent;
            continue;
        }
        if (rb_side(&path, depth) != side) {
            rb_rotate(tree, path.links[depth - 1], parent, !side, node);
            parent = node;
        }
        rb_rotate(tree, path.links[depth - 2], grandparent, side, parent);
        rb_paint(tree, parent, false);
        rb_paint(tree, grandparent, true);
        break;
    }
    return tree->error;
}

/* The subtree at that depth has lost a black node. */
INLINE void rb_rebalance(struct rb_tree *tree, struct rb_path *path, int depth)
{
    for (; depth > 0 && tree->error == 0; depth--) {
        struct rb_node *parent = path->nodes[depth - 1];
        link_t *place = path->links[depth - 1];
        int far = !rb_side(path, depth);
        struct rb_node *sibling = rb_load(tree, &parent->child[far]);
        if (sibling->red) {
            rb_rotate(tree, place, parent, far, sibling);
            rb_paint(tree, sibling, false);
            rb_paint(tree, parent, true);
            if (tree->error != 0)
                return;
            place = &sibling->child[!far];
            sibling = rb_load(tree, &parent->child[far]);
        }
        struct rb_node *outer = rb_load(tree, &sibling->child[far]);
        struct rb_node *inner = rb_load(tree, &sibling->child[!far]);
        if (!rb_is_red(outer) && rb_is_red(inner)) {
            rb_rotate(tree, &parent->child[far], sibling, !far, inner);
            outer = sibling;
            sibling = inner;
        } else if (!rb_is_red(outer)) {
            rb_paint(tree, sibling, true);
            if (!parent->red)
                continue;
            rb_paint(tree, parent, false);
            return;
        }
        rb_rotate(tree, place, parent, far, sibling);
        rb_paint(tree, sibling, parent->red);
        rb_paint(tree, parent, false);
        rb_paint(tree, outer, false);
        return;
    }
}

/* Unlinks the key's node and gives it, or NULL. Check the tree's error. */
INLINE struct rb_node *rb_erase(struct rb_tree *tree, int64_t key)
{
    struct rb_path path;
    const int top = rb_descend(tree, key, &path);
    struct rb_node *node = path.nodes[top];
    if (node == NULL)
        return NULL;
    /* A node with two children is replaced by its successor, which is what really leaves its place.
     */
    int depth = top;
    if (node->child[0] != 0 && node->child[1] != 0) {
        for (link_t *place = &node->child[1]; *place != 0; place = &path.nodes[depth]->child[0]) {
            path.links[++depth] = place;
            path.nodes[depth] = rb_load(tree, place);
        }
    }
    struct rb_node *leaving = path.nodes[depth];
    struct rb_node *orphan = rb_load(tree, &leaving->child[leaving->child[0] == 0]);
    bool was_red = leaving->red;
    rb_link(tree, path.links[depth], orphan);
    if (leaving != node) {
        for (int side = 0; side < 2; side++)
            rb_link(tree, &leaving->child[side], rb_load(tree, &node->child[side]));
        rb_paint(tree, leaving, node->red);
        rb_link(tree, path.links[top], leaving);
        path.nodes[top] = leaving;
        path.links[top + 1] = &leaving->child[1];
    }
    if (rb_is_red(orphan))
        rb_paint(tree, orphan, false);
    else if (!was_red)
        rb_rebalance(tree, &path, depth);
    return node;
}

/* The black height of a valid subtree with keys from `least` to `most`, or -1. It counts the nodes.
 */
static inline int rb_check(const struct rb_tree *tree, const link_t *place, int64_t least,
                           int64_t most, bool under_red, uint64_t *count)
{
    const struct rb_node *node = rb_load(tree, place);
    if (node == NULL)
        return *place == 0 ? 0 : -1;
    if (node->key < least || node->key > most || (under_red && node->red) ||
        (node->key == least && node->child[0] != 0) || (node->key == most && node->child[1] != 0))
        return -1;
    ++*count;
    int left =
        rb_check(tree, &node->child[0], least, node->key - (node->key > least), node->red, count);
    int right =
        rb_check(tree, &node->child[1], node->key + (node->key < most), most, node->red, count);
    return left < 0 || left != right ? -1 : left + !node->red;
}

/* The number of nodes, or -1 if an invariant is broken */
INLINE int64_t rb_valid_count(const struct rb_tree *tree)
{
    /* If the caller's handle escaped, its form would no longer be a constant in timed code. */
    const struct rb_tree copy = *tree;
    uint64_t count = 0;
    return rb_check(&copy, copy.root, INT64_MIN, INT64_MAX, true, &count) < 0 ? -1 : (int64_t)count;
}

#endif
