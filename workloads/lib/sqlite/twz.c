/* One persistent object: the roots, then a heap, whose undo log covers every change. */
#ifndef TWZ_LINUX
#include <twz/alloc.h>
#include <twz/object.h>

#include "tree_backend.h"

#ifdef TWZ_HARDWARE_POINTERS
#define FORM FORM_HARDWARE
#else
#define FORM FORM_SOFTWARE
#endif

static struct header {
    link_t roots[TREES];
    __attribute__((aligned(64))) struct twz_heap heap;
} *header;

static inline struct rb_tree tree_at(int tree)
{
    return (struct rb_tree){
        .links = {.form = FORM}, .root = &header->roots[tree], .tx = &header->heap.tx};
}

static void *allocate(size_t size)
{
    return twz_alloc(&header->heap, size);
}

static int record(const struct rb_tree *tree, const void *data, size_t size)
{
    return twz_tx_record(tree->tx, data, size);
}

static void open_object(size_t room)
{
    (void)room;
    header = twz_obj_open("sqlite.twz", TWZ_RW | TWZ_PERSISTENT);
    TWZ_CHECK(header != NULL);
    const size_t size = TWZ_OBJECT_DATA_SIZE - offsetof(struct header, heap);
    TWZ_CHECK(twz_heap_open(&header->heap, size) == 0);
}

static int begin(void)
{
    twz_tx_begin(&header->heap.tx);
    return SQLITE_OK;
}

static int commit(void)
{
    twz_tx_commit(&header->heap.tx);
    return SQLITE_OK;
}

static void roll_back(void)
{
    twz_tx_abort(&header->heap.tx);
}

static uint64_t check(void)
{
    TWZ_CHECK(tree_blocks() == header->heap.live);
    return sizeof *header + header->heap.top;
}

const struct backend twz_backend = {
    .open = open_object,
    .load_batch = 8,
    .begin = begin,
    .commit = commit,
    .abort = roll_back,
    .check = check,
    TREE_BACKEND,
};
#endif
