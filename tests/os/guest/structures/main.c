/* The studies' tree and store, against plain arrays */
#include "../../../../workloads/lib/kv.h"
#include "../../../../workloads/lib/rbtree.h"
#include "../../../lib/os.h"

#define KEYS 64
#define WRITERS 3

CASE(a_tree_agrees_with_a_set_in_every_form)
{
    struct rb_node *areas[] = {new_object(TWZ_RW | TWZ_VOLATILE),
                               new_object(TWZ_RW | TWZ_VOLATILE)};
    for (enum form form = FORM_SOFTWARE; form <= FORM_OFFSET; form++) {
        struct rb_tree tree = {.links = {form, (char *)areas[0]}, .root = areas[0]->child};
        *tree.root = 0;
        uint64_t set = 0;
        for (int step = 0; step < 250; step++) {
            int64_t key = (int64_t)random_below(KEYS);
            struct rb_node *node = &areas[form == FORM_OFFSET ? 0 : key % 2][1 + key];
            bool present = set >> key & 1;
            struct rb_node *next = rb_lower_bound(&tree, key);
            TWZ_CHECK(set >> key == 0 ? next == NULL
                                      : next->key == key + __builtin_ctzl(set >> key));
            TWZ_CHECK(rb_find(&tree, key) == (present ? node : NULL));
            node->key = key;
            if (!present || random_below(4) == 0) {
                TWZ_CHECK(rb_insert(&tree, node) == (present ? -TWZ_EEXIST : 0));
                set |= 1UL << key;
            } else {
                TWZ_CHECK(rb_erase(&tree, key) == node && rb_erase(&tree, key) == NULL);
                set &= ~(1UL << key);
            }
            TWZ_CHECK(step % 4 != 0 || rb_valid_count(&tree) == __builtin_popcountl(set));
        }
        rb_load(&tree, tree.root)->red = true;
        TWZ_CHECK(rb_valid_count(&tree) == -1);
    }
}

static struct kv new_store(enum form form)
{
    return (struct kv){{form, NULL, NULL}, new_object(TWZ_RW | TWZ_VOLATILE), 1 << 20, kv_twz_lock};
}

static struct kv_area new_area(void)
{
    return (struct kv_area){new_object(TWZ_RW | TWZ_VOLATILE), 1 << 20, 0};
}

static const char text[] =
    "a key or a value is the first so many bytes of this text, even none of it";

CASE(a_store_agrees_with_a_map_for_items_of_any_size)
{
    const struct kv kv = new_store(FORM_HARDWARE);
    const struct kv_area areas[] = {new_area(), new_area()};
    uint32_t sizes[KEYS] = {0}; /* plus one */
    for (int step = 0; step < 200; step++) {
        struct kv_item key = {text, random_below(KEYS)};
        struct kv_item value = kv_lookup(&kv, key);
        uint32_t *size = &sizes[key.size];
        TWZ_CHECK(*size == (value.bytes == NULL ? 0 : value.size + 1));
        TWZ_CHECK(value.bytes == NULL || memcmp(value.bytes, text, value.size) == 0);
        if (random_below(3) == 0) {
            TWZ_CHECK(kv_delete(&kv, key) == (*size != 0 ? 0 : -TWZ_ENOENT));
            *size = 0;
        } else {
            value = (struct kv_item){text, random_below(sizeof text)};
            int error = kv_insert(&kv, areas[0], key, areas[step % 2], value);
            TWZ_CHECK(error == (*size != 0 ? -TWZ_EEXIST : 0));
            *size = *size != 0 ? *size : value.size + 1;
        }
    }
    TWZ_CHECK(kv.index->growths > 0);
}

CASE(values_keep_their_objects_rights_in_every_index)
{
    const struct kv primary = new_store(FORM_SOFTWARE);
    const struct kv secondary = new_store(FORM_SOFTWARE);
    const struct kv_area open = new_area();
    const struct kv_area closed = new_area();
    const struct kv_item keys[] = {{"open", 4}, {"closed", 6}, {"alias", 5}};
    OK(kv_insert(&primary, open, keys[0], open, (struct kv_item){"12345678", 8}));
    OK(kv_insert(&primary, open, keys[1], closed, (struct kv_item){"87654321", 8}));
    OK(kv_link(&secondary, open, keys[2], kv_lookup(&primary, keys[1]), 0));
    twz_id context;
    OK(twz_context_create(&context, TWZ_VOLATILE) | twz_context_attach(context));
    OK(twz_context_grant(context, id_of(closed.data), 0) | twz_context_switch(context));
    const char *secret = kv_lookup(&secondary, keys[2]).bytes;
    TWZ_CHECK(secret == kv_lookup(&primary, keys[1]).bytes &&
              cause_of(secret, false) == TWZ_CAUSE_DENIED);
    const char *plain = kv_lookup(&primary, keys[0]).bytes;
    TWZ_CHECK(plain != NULL && *plain == '1');
    OK(twz_context_switch(TWZ_ROOT_CONTEXT));
    TWZ_CHECK(secret != NULL && *secret == '8');
}

static struct kv shared;
static struct kv_area shared_area;

/* Every writer tries every key, and reads it back while others grow the index. */
static int insert_all(uint64_t me)
{
    int won = 0;
    for (uint64_t i = 0; i < KEYS; i++) {
        uint64_t number = (i + me * 7) % KEYS;
        struct kv_item key = {&number, sizeof number};
        won += kv_insert(&shared, shared_area, key, shared_area, key) == 0;
        TWZ_CHECK(memcmp(kv_lookup(&shared, key).bytes, &number, sizeof number) == 0);
    }
    return won;
}

CASE(threads_share_a_store)
{
    shared = new_store(FORM_SOFTWARE);
    shared_area = new_area();
    struct twz_thread threads[WRITERS];
    for (int i = 0; i < WRITERS; i++)
        OK(twz_thread_spawn(&threads[i], insert_all, i, 0));
    int won = 0;
    for (int i = 0; i < WRITERS; i++)
        won += twz_thread_join(&threads[i]);
    TWZ_CHECK(won == KEYS);
}
