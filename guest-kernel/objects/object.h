/* All of the kernel's lasting state is one tree: the table of objects, and below an object its
 * pages, the ties that it holds, a view's address spaces and a state object's thread. The run
 * queue, the sleepers and the upper page tables follow from it. */
#ifndef KERNEL_OBJECT_H
#define KERNEL_OBJECT_H

#include <stddef.h>
#include <twz/abi/store.h>

#include "../arch/list.h"
#include "../arch/locks.h"
#include "../arch/random.h"
#include "../checkpoint/hooks.h"

#define KERNEL_WRITTEN (TWZ_CONTEXT | TWZ_THREAD) /* programs can only read their pages */

/* What a checkpoint saves as one */
struct node {
    struct link changed;
    volatile struct twz_root *root; /* once it has been saved */
    bool is_table;
};

struct object {
    twz_id id;
    twz_id owner;
    uint64_t serial;
    uint32_t flags;
    uint32_t references;              /* links, ties and the kernel's own uses */
    struct twz_object_record *record; /* if persistent */
    uint64_t directory;               /* its own page tables, which one entry links into a slot */
    uint64_t set_aside;               /* the directory's entries that large pages have replaced */
    uint64_t promised, promise_end;   /* pages, and the offset that they lie below */
    uint64_t stored_at; /* the cycle of a store through a map, until it is asked for; or 0 */
    bool lent; /* a window: its leaves are the file system's NVM, and only that fills them */
    bool checkpointed;
    bool is_arena;  /* of a map, from whose regions its pages get their protection */
    bool rewritten; /* its data has been opened for writing in this boot */
    struct link *lent_to, *borrowed; /* its loans */
    struct tie *ties;
    struct thread *thread;
    struct space *spaces;
    uint32_t users; /* a view's threads, or a context's spaces */

    uint32_t links;
    const struct space *sole_linker; /* NULL if there may be several */
    struct object *next;             /* in its bucket */
    struct object *work;             /* for walks that must not recurse */
    uint64_t visited;
    struct node node;
    struct lock pages_lock, regions_lock;
};

void objects_init(uint64_t seed);
uint64_t objects_count(void);
/* Never a hidden one */
struct object *object_find(twz_id id);
/* The next hidden one with the ID; start with NULL */
struct object *object_find_hidden(twz_id id, const struct object *after);
struct object *object_of_record(const struct twz_object_record *record);

/* Creating takes three steps, so that a failure or a power cut leaves nothing. This gives a held,
 * hidden object, with *id if TWZ_CHOSEN_ID is set. The caller fills it, publishes it if all went
 * well, and releases it. Returns 0 or a negative error. */
int object_prepare(const twz_id *id, uint32_t flags, const struct object *context,
                   struct object **result);
void object_publish(struct object *object, uint32_t flags);
/* Indexes and holds an object from the store or a checkpoint. NULL if DRAM is full. */
struct object *object_add(twz_id id, twz_id owner, uint32_t flags, uint64_t serial);

void object_delete(struct object *object, uint32_t flags);
int object_move(struct object *object, bool to_dram);

static inline void object_hold(struct object *object)
{
    count_add(&object->references, 1);
}

/* Frees a deleted object with its last reference, and then whatever only it held. For that
 * it takes the kernel alone. */
void object_release(struct object *object);

/* The next checkpoint must save the object's own state, ties, address spaces or thread. */
static inline void object_changed(struct object *object)
{
    if (checkpointing)
        note_change(&object->node);
}

#endif
