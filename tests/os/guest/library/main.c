/* Names, transactions and the heap */
#include "../../../lib/os.h"

struct named {
    twz_ptr pointer;
    char name[32];
};

static uint64_t *holding(uint64_t value)
{
    uint64_t *data = new_object(TWZ_RW | TWZ_VOLATILE);
    *data = value;
    return data;
}

static struct named *pointing_to(const char *name, unsigned resolver)
{
    struct named *holder = new_object(TWZ_RW | TWZ_VOLATILE);
    twz_format(holder->name, sizeof holder->name, "%s", name);
    long index = twz_fot_add_name(holder, holder->name, resolver, TWZ_READ);
    TWZ_CHECK(index > 0);
    holder->pointer = twz_ptr_make(index, TWZ_NULL_PAGE_SIZE);
    return holder;
}

/* Twice in each form, so that the second comes from a cache */
static bool leads_to(const struct named *holder, uint64_t value)
{
    for (int i = 0; i < 4; i++) {
        const uint64_t *target = i % 2 == 0 ? twz_ptr_lea_software(holder, holder->pointer)
                                            : twz_ptr_lea_hardware(holder, holder->pointer);
        if ((target == NULL ? 0 : *target) != value)
            return false;
    }
    return true;
}

CASE(a_named_pointer_follows_its_path)
{
    struct named *holder = pointing_to("/usr//lib/x", 0);
    TWZ_CHECK(leads_to(holder, 0) && twz_errno == TWZ_ENOENT);
    OK(twz_name_bind("/usr/lib/x", id_of(holding(1))));
    TWZ_CHECK(leads_to(holder, 1));
    TWZ_CHECK(cause_of(twz_ptr_load(&holder->pointer), true) == TWZ_CAUSE_DENIED);
    OK(twz_name_bind("usr/lib/x/", id_of(holding(2))));
    TWZ_CHECK(leads_to(holder, 2));
    TWZ_CHECK(twz_name_bind("/usr/lib/x/y", id_of(holder)) == -TWZ_ENOTDIR);
    OK(twz_name_unbind("/usr/lib/x"));
    TWZ_CHECK(leads_to(holder, 0) && twz_name_unbind("/") == -TWZ_EINVAL);
    OK(twz_fot_retarget(holder, 1, id_of(holding(3)), TWZ_READ));
    TWZ_CHECK(leads_to(holder, 3));
}

static int by_number(const char *name, twz_id *id)
{
    *id = id_of(holding(atol(name)));
    return 0;
}

CASE(a_resolver_can_be_plugged_in)
{
    struct named *holder = pointing_to("12", 3);
    TWZ_CHECK(leads_to(holder, 0) && twz_errno == TWZ_ENOSYS);
    OK(twz_resolver_set(3, by_number));
    TWZ_CHECK(leads_to(holder, 12));
    TWZ_CHECK(twz_fot_add_name(holder, "elsewhere", 0, TWZ_READ) == -TWZ_EINVAL);
}

CASE(a_directory_lists_its_names)
{
    struct twz_directory *directory = new_object(TWZ_RW | TWZ_VOLATILE);
    struct twz_name name = {.kind = 5};
    for (name.id.low = 0; name.id.low < 6; name.id.low++) {
        twz_format(name.text, sizeof name.text, "file%lu", name.id.low);
        OK(twz_dir_add(directory, &name, false));
        if (name.id.low % 2 == 1)
            OK(twz_dir_remove(directory, name.text, 5));
        else
            TWZ_CHECK(twz_dir_add(directory, &name, false) == -TWZ_EEXIST);
    }
    uint64_t found = 0;
    for (uint64_t cursor = 0; twz_dir_next(directory, &cursor, &name); found += 1UL << name.id.low)
        TWZ_CHECK(name.kind == 5 && name.text[4] == '0' + (char)name.id.low && name.text[5] == 0);
    TWZ_CHECK(found == 0x15);
}

CASE(an_fot_has_no_duplicates_and_reuses_freed_entries)
{
    void *holder = new_object(TWZ_RW | TWZ_VOLATILE);
    for (int round = 0; round < 2; round++)
        for (long i = 1; i <= 20; i++)
            TWZ_CHECK(twz_fot_intern(holder, (twz_id){i, 1}, TWZ_READ) == i);
    OK(twz_fot_retarget(holder, 15, (twz_id){99, 1}, TWZ_RW));
    TWZ_CHECK(twz_fot_intern(holder, (twz_id){99, 1}, TWZ_RW) == 15);
    OK(twz_fot_free(holder, 12));
    TWZ_CHECK(twz_fot_intern(holder, (twz_id){15, 1}, TWZ_READ) == 12);
}

static struct twz_tx tx;
static uint64_t big[TWZ_TX_LOG_SIZE / 8];

CASE(a_transaction_commits_or_rolls_back)
{
    uint64_t *here = &big[0];
    uint64_t *there = holding(10);
    for (int ending = 0; ending < 3; ending++) {
        int error = TXSTART(&tx)
        {
            TXRECORD(here);
            ++*here;
            TXRECORD(there);
            --*there;
            TXRECORD(here);
            ++*here;
            if (ending == 1)
                TXABORT(-TWZ_EPERM);
            if (ending == 2)
                TXRECORD(&big);
        }
        TXEND;
        TWZ_CHECK(error == (ending == 0 ? 0 : ending == 1 ? -TWZ_EPERM : -TWZ_ENOSPC));
        TWZ_CHECK(*here == 2 && *there == 9);
    }
}

static void *allocated(struct twz_heap *heap, size_t size)
{
    twz_tx_begin(&heap->tx);
    void *memory = twz_alloc(heap, size);
    twz_tx_commit(&heap->tx);
    return memory;
}

CASE(a_heap_reuses_blocks_and_reports_when_it_is_full)
{
    struct twz_heap *heap = new_object(TWZ_RW | TWZ_VOLATILE);
    OK(twz_heap_open(heap, sizeof *heap + 4096));
    const size_t sizes[] = {1, 16, 17, 256, 257, 321, 1000};
    char *blocks[7];
    for (int i = 0; i < 7; i++) {
        blocks[i] = allocated(heap, sizes[i]);
        TWZ_CHECK(blocks[i] != NULL && (uintptr_t)blocks[i] % 16 == 0);
        TWZ_CHECK(i == 0 || blocks[i] >= blocks[i - 1] + sizes[i - 1] + 16);
    }
    *blocks[6] = 'x';
    twz_tx_begin(&heap->tx);
    OK(twz_free(heap, blocks[6]));
    TWZ_CHECK(twz_free(heap, blocks[6]) == -TWZ_EINVAL && twz_alloc(heap, 1000) != blocks[6]);
    twz_tx_abort(&heap->tx);
    TWZ_CHECK(heap->live == 7 && *blocks[6] == 'x');
    twz_tx_begin(&heap->tx);
    OK(twz_free(heap, blocks[6]));
    twz_tx_commit(&heap->tx);
    TWZ_CHECK(allocated(heap, 900) == blocks[6]);
    TWZ_CHECK(allocated(heap, 3000) == NULL && twz_errno == TWZ_ENOMEM && heap->live == 7);
}
