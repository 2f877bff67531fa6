/* The trees of twz.c in a libpmemobj pool, with its pointers, allocator and transactions. */
#ifdef PACKAGE_PMDK
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define RB_LINKS "sqlite/pmdk_links.h"
#include "tree_backend.h"

#define PATH "/nvm/sqlite.pmdk"
#define LAYOUT "sqlite"
#define NODE_TYPE 1
#define BLOCK_HEADER 16 /* POBJ_HEADER_COMPACT, the default */

static PMEMobjpool *pool;
static struct links links;
static link_t *roots;

static inline struct rb_tree tree_at(int tree)
{
    /* A transaction belongs to the thread, so `tx` only says that there is one. */
    return (struct rb_tree){.links = links, .root = &roots[tree], .tx = (void *)pool};
}

static void *allocate(size_t size)
{
    return pmemobj_direct(pmemobj_tx_xalloc(size, NODE_TYPE, POBJ_XALLOC_NO_ABORT));
}

static int record(const struct rb_tree *tree, const void *data, size_t size)
{
    (void)tree;
    return RB_RECORD(tree->tx, data, size);
}

static void open_pool(size_t room)
{
    /* Or a timed row might pay for zeroing a whole huge page. */
    TWZ_CHECK(pmemobj_ctl_set(NULL, "prefault.at_create", &(int){room > 0}) == 0);
    pool = access(PATH, F_OK) == 0 ? pmemobj_open(PATH, LAYOUT)
                                   : pmemobj_create(PATH, LAYOUT, PMEMOBJ_MIN_POOL + room, 0600);
    if (pool == NULL) {
        fprintf(stderr, "%s: %s. %s\n", PATH, strerror(errno), pmemobj_errormsg());
        exit(1);
    }
    const PMEMoid root = pmemobj_root(pool, TREES * sizeof *roots);
    roots = pmemobj_direct(root);
    TWZ_CHECK(roots != NULL);
    links = (struct links){.base = (char *)pool, .pool = root.pool_uuid_lo};
}

static int begin(void)
{
    return pmemobj_tx_begin(pool, NULL, TX_PARAM_NONE) == 0 ? SQLITE_OK : SQLITE_IOERR;
}

static int commit(void)
{
    pmemobj_tx_commit();
    return pmemobj_tx_end() == 0 ? SQLITE_OK : SQLITE_IOERR;
}

static void roll_back(void)
{
    pmemobj_tx_abort(0);
    pmemobj_tx_end();
}

static uint64_t check(void)
{
    uint64_t live = 0;
    uint64_t bytes = 0;
    for (PMEMoid each = pmemobj_first(pool); !OID_IS_NULL(each); each = pmemobj_next(each)) {
        live++;
        bytes += BLOCK_HEADER + pmemobj_alloc_usable_size(each);
    }
    TWZ_CHECK(tree_blocks() == live);
    return bytes;
}

const struct backend pmdk_backend = {
    .open = open_pool,
    .load_batch = 1000,
    .begin = begin,
    .commit = commit,
    .abort = roll_back,
    .check = check,
    TREE_BACKEND,
};
#endif
