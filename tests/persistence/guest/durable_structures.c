/* Puts the same keys into every form of the store and of the transactional tree, and takes some out
 * again. After a power cut each must hold what it did after the last finished step, or after the
 * next, and must take another key. */
#include <twz/twz.h>

#include "../../../workloads/lib/kv.h"
#include "../../../workloads/lib/rbtree.h"
#include "../../../workloads/lib/study.h"
#include "../../lib/check.h"

#define STEPS 70
#define ROOM (1 << 20)
#define STORES 4
#define TREES 2 /* of the first stores' forms */

static struct root {
    uint64_t finished;
    link_t trees[TREES];
    _Alignas(16) struct twz_heap heap;
} *root;
static struct kv stores[STORES];
static struct kv_area keys[STORES], values[STORES];

static void open_stores(void)
{
    static char *files[3];
    for (int n = 0; n < TREES; n++) {
        char name[16];
        void *index = twz_obj_open(twz_format(name, sizeof name, "index%d", n), TWZ_RW);
        void *data = twz_obj_open(twz_format(name, sizeof name, "data%d", n), TWZ_RW);
        const enum form form = n == 0 ? FORM_SOFTWARE : FORM_HARDWARE;
        stores[n] = (struct kv){{form, NULL, NULL}, index, ROOM, kv_twz_lock};
        keys[n] = values[n] = (struct kv_area){data, ROOM, 0};
    }
    for (int n = 0; n < 3; n++)
        files[n] = map_file(n, ROOM, 0);
    for (int n = TREES; n < STORES; n++) {
        const struct links links = {n == TREES ? FORM_OFFSET : FORM_FILES, files[0], files};
        stores[n] = (struct kv){links, (void *)map_file(1 + n, ROOM, 0), ROOM, kv_unix_lock};
    }
    keys[2] = values[2] = (struct kv_area){(void *)files[0], ROOM, 0};
    keys[3] = (struct kv_area){(void *)files[1], ROOM, 1};
    values[3] = (struct kv_area){(void *)files[2], ROOM, 2};
}

static struct rb_tree tree_at(int n)
{
    return (struct rb_tree){stores[n].links, &root->trees[n], &root->heap.tx, 0};
}

/* Every fourth step removes the key of the step two before it. */
static bool is_there(uint64_t number, uint64_t steps)
{
    return number < steps && number % 4 != 3 && !(number % 4 == 1 && number + 2 < steps);
}

static int64_t key_of(uint64_t number)
{
    return (int64_t)(number * 37 % 101);
}

static void change(int64_t key, bool removes)
{
    const struct kv_item item = {&key, sizeof key};
    for (int n = 0; n < STORES; n++)
        OK(removes ? kv_delete(&stores[n], item)
                   : kv_insert(&stores[n], keys[n], item, values[n], item));
    for (int n = 0; n < TREES; n++) {
        struct rb_tree tree = tree_at(n);
        twz_tx_begin(tree.tx);
        if (removes) {
            TWZ_CHECK(twz_free(&root->heap, rb_erase(&tree, key)) == 0 && tree.error == 0);
        } else {
            struct rb_node *node = twz_alloc(&root->heap, sizeof *node);
            node->key = key;
            OK(rb_insert(&tree, node));
        }
        twz_tx_commit(tree.tx);
    }
}

static bool allowed(uint64_t number, bool found)
{
    return found == is_there(number, root->finished) ||
           found == is_there(number, root->finished + 1);
}

static void check(void)
{
    int64_t nodes = 0;
    for (int n = 0; n < TREES; n++) {
        const struct rb_tree tree = tree_at(n);
        const int64_t count = rb_valid_count(&tree);
        TWZ_CHECK(count >= 0);
        nodes += count;
        for (uint64_t number = 0; number < STEPS; number++)
            TWZ_CHECK(allowed(number, rb_find(&tree, key_of(number)) != NULL));
    }
    TWZ_CHECK(nodes == (int64_t)root->heap.live);
    for (int n = 0; n < STORES; n++) {
        for (uint64_t number = 0; number < STEPS; number++) {
            const int64_t key = key_of(number);
            const char *value = kv_lookup(&stores[n], (struct kv_item){&key, sizeof key}).bytes;
            TWZ_CHECK(allowed(number, value != NULL));
            TWZ_CHECK(value == NULL || (memcmp(value, &key, sizeof key) == 0 &&
                                        value < values[n].data->bytes + values[n].data->used));
        }
    }
}

int main(int argc, char **argv)
{
    root = twz_obj_open("root", TWZ_RW);
    open_stores();
    OK(twz_heap_open(&root->heap, ROOM));
    if (argc > 1 && strcmp(argv[1], "verify") == 0) {
        change(key_of(STEPS), false);
    } else {
        for (uint64_t step = 0; step < STEPS; step++) {
            change(key_of(step % 4 == 3 ? step - 2 : step), step % 4 == 3);
            root->finished++;
            twz_persist(&root->finished, sizeof root->finished);
        }
    }
    check();
    return 0;
}
