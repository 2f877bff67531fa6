/* durable [STEPS [SEED]] makes seeded changes to persistent objects, ties, FOTs, names and a heap;
 * durable verify checks what a power cut left, then deletes it all and checks that no NVM leaked.
 *
 * Each step's intent is durable before it starts. So all that an earlier step did must be there,
 * and the last one must have happened wholly or not at all. */
#include <twz/twz.h>

#include "../../../lib/check.h"

#define OBJECTS 4
#define ACCOUNTS 4
#define NAMES 3
#define TOTAL 1000
#define FAR_WORD (70 * TWZ_PAGE_SIZE / 8) /* under another node of the page index */
#define HEAP_SIZE (1 << 20)

/* A word that is `before`, or `after` if a change was under way. They share a cache line. */
struct expected {
    _Alignas(16) uint64_t before;
    uint64_t after;
};

struct node {
    twz_ptr next;
    uint64_t size;
    unsigned char bytes[];
};

struct root {
    struct expected contents[OBJECTS]; /* 0 if there is no object, and 1 while it is being filled */
    struct expected filling;           /* the words of that object */
    struct expected target;            /* of `link` */
    struct expected names[NAMES];
    struct expected tied;  /* whether the deleted object `kept` is there */
    struct expected nodes; /* in the list */
    _Alignas(64) twz_ptr link;
    twz_ptr list;
    int64_t accounts[ACCOUNTS][8];
    struct twz_heap heap;
};

static struct root *root;

static twz_id object_id(uint64_t number)
{
    return (twz_id){number + 1, 0xd0};
}

#define KEPT object_id(OBJECTS)
#define LEDGER object_id(OBJECTS + 1)
#define ROOT object_id(OBJECTS + 2)
#define ERASING object_id(OBJECTS + 3)

/* Both halves change, so a torn ID shows. */
static twz_id numbered(uint64_t number)
{
    return (twz_id){number, ~number};
}

static bool exists(twz_id id)
{
    struct twz_object_info info;
    return twz_obj_info(id, &info) == 0;
}

static void *open_object(twz_id id)
{
    int error = twz_obj_create(&id, TWZ_RW | TWZ_CHOSEN_ID);
    TWZ_CHECK(error == 0 || error == -TWZ_EEXIST);
    return twz_obj_map(id, TWZ_RW);
}

static void intend(struct expected *word, uint64_t value)
{
    word->after = value;
    twz_persist(word, sizeof *word);
}

static void achieve(struct expected *word)
{
    word->before = word->after;
    twz_persist(word, sizeof *word);
}

static bool allows(const struct expected *word, uint64_t value)
{
    return value == word->before || value == word->after;
}

static void start_filling(uint64_t number, uint64_t value)
{
    root->filling.before = root->contents[number].before;
    intend(&root->filling, value);
    intend(&root->contents[number], 1);
}

static void fill(uint64_t number, uint64_t value)
{
    achieve(&root->contents[number]);
    uint64_t *words = twz_obj_map(object_id(number), TWZ_RW);
    words[0] = words[FAR_WORD] = value;
    twz_clwb(words);
    twz_persist(&words[FAR_WORD], sizeof *words);
    OK(twz_obj_unmap(words));
    intend(&root->contents[number], value);
    achieve(&root->contents[number]);
}

static void change_object(uint64_t value)
{
    uint64_t number = random_below(OBJECTS);
    uint64_t other = random_below(OBJECTS);
    struct expected *contents = &root->contents[number];
    uint64_t held = contents->before;
    twz_id id = object_id(number);
    if (held == 0 && root->contents[other].before != 0) {
        intend(contents, root->contents[other].before);
        OK(twz_obj_copy(&id, TWZ_RW | TWZ_CHOSEN_ID, object_id(other)));
    } else if (held == 0) {
        start_filling(number, value);
        OK(twz_obj_create(&id, TWZ_RW | TWZ_CHOSEN_ID));
        fill(number, value);
    } else if (other == 0) {
        intend(contents, 0);
        OK(twz_obj_move(id, TWZ_VOLATILE));
        achieve(contents);
        intend(contents, held);
        OK(twz_obj_move(id, TWZ_PERSISTENT));
    } else if (other == 1) {
        start_filling(number, value);
        fill(number, value);
    } else {
        intend(contents, 0);
        OK(twz_obj_delete(id, 0));
    }
    achieve(contents);
}

static void change_tie(void)
{
    twz_id id = KEPT;
    intend(&root->tied, !root->tied.before);
    if (root->tied.after) {
        OK(twz_obj_create(&id, TWZ_RW | TWZ_CHOSEN_ID | TWZ_DELETED));
        OK(twz_obj_hand_over(id, LEDGER));
    } else {
        OK(twz_obj_untie(id, LEDGER));
    }
    achieve(&root->tied);
}

static void change_pointer(uint64_t value)
{
    uint64_t old = root->link >> TWZ_PTR_INDEX_SHIFT;
    intend(&root->target, value);
    if (old != 0 && random_below(2) == 0) {
        OK(twz_fot_retarget(root, old, numbered(value), TWZ_READ));
    } else {
        long index = twz_fot_intern(root, numbered(value), TWZ_READ);
        TWZ_CHECK(index > 0);
        root->link = twz_ptr_make(index, TWZ_NULL_PAGE_SIZE);
        twz_persist(&root->link, sizeof root->link);
        if (old != 0 && random_below(2) == 0)
            OK(twz_fot_free(root, old));
    }
    achieve(&root->target);
}

static void change_name(uint64_t value)
{
    uint64_t number = random_below(NAMES);
    const char path[] = {'/', (char)('a' + number), 0};
    bool remove = root->names[number].before != 0 && random_below(2) == 0;
    intend(&root->names[number], remove ? 0 : value);
    OK(remove ? twz_name_unbind(path) : twz_name_bind(path, numbered(value)));
    achieve(&root->names[number]);
}

/* Between the root and another object */
static void transfer(void)
{
    int64_t *from = root->accounts[random_below(ACCOUNTS)];
    int64_t *to = twz_obj_map(LEDGER, TWZ_RW);
    int64_t amount = (int64_t)random_below(TOTAL);
    bool gives_up = random_below(4) == 0;
    TXSTART(&root->heap.tx)
    {
        TXRECORD(from);
        *from -= amount;
        if (gives_up)
            TXABORT(-TWZ_EPERM);
        TXRECORD(to);
        *to += amount;
    }
    TXEND;
}

static void change_list(void)
{
    struct node *first = twz_ptr_load(&root->list);
    bool pop = first != NULL && random_below(5) < 2;
    intend(&root->nodes, root->nodes.before + (pop ? -1 : 1));
    OK(TXSTART(&root->heap.tx) {
        TXRECORD(&root->list);
        if (pop) {
            root->list = first->next;
            OK(twz_free(&root->heap, first));
        } else {
            uint64_t size = 40 + random_below(3) * 100;
            struct node *node = twz_alloc(&root->heap, sizeof *node + size);
            TWZ_CHECK(node != NULL);
            node->next = root->list;
            node->size = size;
            memset(node->bytes, (int)size, size);
            OK(twz_ptr_store(&root->list, node, TWZ_RW));
        }
    } TXEND);
    achieve(&root->nodes);
}

static void verify_objects(void)
{
    for (uint64_t number = 0; number < OBJECTS; number++) {
        const struct expected *contents = &root->contents[number];
        if (!exists(object_id(number))) {
            TWZ_CHECK(allows(contents, 0));
        } else {
            const uint64_t *words = twz_obj_map(object_id(number), TWZ_READ);
            if (allows(contents, 1))
                TWZ_CHECK(allows(&root->filling, words[0]) &&
                          allows(&root->filling, words[FAR_WORD]));
            else
                TWZ_CHECK(words[0] > 1 && allows(contents, words[0]) &&
                          words[FAR_WORD] == words[0]);
            OK(twz_obj_unmap(words));
        }
    }
    TWZ_CHECK(allows(&root->tied, exists(KEPT)));
}

static void verify_references(void)
{
    twz_id id = numbered(0);
    unsigned rights;
    if (root->link != 0)
        OK(twz_fot_get(root, root->link >> TWZ_PTR_INDEX_SHIFT, &id, &rights));
    TWZ_CHECK(twz_id_equal(id, numbered(id.low)) && allows(&root->target, id.low));
    /* A directory that has lost count of its entries gives this the place of another name. */
    OK(twz_name_bind("/spare", numbered(1)));
    for (uint64_t number = 0; number < NAMES; number++) {
        id = numbered(0);
        int error = twz_name_resolve((const char[]){(char)('a' + number), 0}, &id);
        TWZ_CHECK(error == 0 || error == -TWZ_ENOENT);
        TWZ_CHECK(twz_id_equal(id, numbered(id.low)) && allows(&root->names[number], id.low));
    }
}

static void verify_transactions(const int64_t *ledger)
{
    int64_t sum = *ledger;
    for (int i = 0; i < ACCOUNTS; i++)
        sum += *root->accounts[i];
    TWZ_CHECK(sum == 0);
    uint64_t count = 0;
    for (struct node *node = twz_ptr_load(&root->list); node; node = twz_ptr_load(&node->next)) {
        TWZ_CHECK(++count <= root->heap.live && node->size % 100 == 40);
        for (uint64_t i = 0; i < node->size; i++)
            TWZ_CHECK(node->bytes[i] == node->size);
    }
    TWZ_CHECK(count == root->heap.live && allows(&root->nodes, count));
}

/* ERASING tells a verification that is cut itself from a loss. The root goes just before it. */
static void erase_all(void)
{
    open_object(ERASING);
    for (uint32_t slot = TWZ_SLOT_FIRST_FREE; slot < TWZ_SLOT_FIRST_FREE + 16; slot++)
        twz_obj_unmap((void *)(slot * TWZ_SLOT_SIZE));
    twz_obj_delete(twz_id_from_name("/"), 0);
    for (uint64_t number = 0; number <= ERASING.low - 1; number++)
        twz_obj_delete(object_id(number), 0);
    TWZ_CHECK(twz_info().nvm_pages_free == twz_info().nvm_pages);
}

int main(int argc, char **argv)
{
    bool verify = argc > 1 && strcmp(argv[1], "verify") == 0;
    if (verify && (exists(ERASING) || !exists(ROOT))) {
        erase_all();
        return 0;
    }
    root = open_object(ROOT);
    const int64_t *ledger = open_object(LEDGER);
    OK(twz_heap_open(&root->heap, HEAP_SIZE));
    long steps = verify ? 0 : argc > 1 ? atol(argv[1]) : 40;
    random_state = argc > 2 ? atol(argv[2]) : 1;
    for (long step = 0; step < steps; step++) {
        uint64_t choice = random_below(8);
        if (choice < 3)
            change_object(step + 2);
        else if (choice == 3)
            random_below(2) == 0 ? change_tie() : change_name(step + 2);
        else if (choice == 4)
            change_pointer(step + 2);
        else if (choice == 5)
            transfer();
        else
            change_list();
    }
    verify_objects();
    verify_references();
    verify_transactions(ledger);
    if (verify)
        erase_all();
    return 0;
}
