/* Fills DRAM or NVM. Everything then gives an error, nothing is lost, and all of it comes back. */
#include <twz/twz.h>

#include "../../lib/check.h"

#define PAGE_WORDS (TWZ_PAGE_SIZE / sizeof(uint64_t))

static void *escape[5];
static volatile uint64_t cause;

static bool leave(struct twz_fault *fault)
{
    cause = fault->cause;
    __builtin_longjmp(escape, 1);
}

static __attribute__((noinline)) bool write_fails(volatile uint64_t *word, uint64_t value)
{
    if (__builtin_setjmp(escape))
        return cause == TWZ_CAUSE_NO_MEMORY;
    *word = value;
    return false;
}

static int nothing(uint64_t unused)
{
    return (int)unused;
}

static bool is_full(int error)
{
    return error == -TWZ_ENOMEM || error == -TWZ_ENOSPC;
}

static uint64_t fill_and_free(unsigned memory)
{
    twz_id id;
    twz_id copy;
    twz_id other;
    volatile uint64_t *data = twz_obj_new(TWZ_RW | memory);
    volatile uint64_t *elsewhere = twz_obj_new(TWZ_RW | (memory ^ TWZ_VOLATILE));
    OK(twz_obj_id((void *)data, &id));
    OK(twz_obj_id((void *)elsewhere, &other));
    *data = *elsewhere = 1;
    OK(twz_obj_copy(&copy, TWZ_RW | memory, id));
    uint64_t pages = 1;
    while (!write_fails(&data[pages * PAGE_WORDS], pages + 1))
        pages++;

    TWZ_CHECK(write_fails(data, 99)); /* it is shared */
    TWZ_CHECK(is_full(twz_obj_move(other, memory)) && *elsewhere == 1);
    uint64_t objects = twz_info().objects;
    twz_id failed;
    TWZ_CHECK(is_full(twz_obj_copy(&failed, TWZ_RW | memory, other)));
    struct twz_thread thread;
    TWZ_CHECK(memory != TWZ_VOLATILE || is_full(twz_thread_spawn(&thread, nothing, 0, 0)));
    TWZ_CHECK(twz_info().objects == objects);
    for (uint64_t page = 0; page < pages; page++)
        TWZ_CHECK(data[page * PAGE_WORDS] == page + 1);

    OK(twz_obj_delete(copy, 0));
    TWZ_CHECK(!write_fails(data, 99));
    OK(twz_obj_delete(id, 0) | twz_obj_unmap((void *)data));
    OK(twz_obj_delete(other, 0) | twz_obj_unmap((void *)elsewhere));
    return pages;
}

int main(int argc, char **argv)
{
    unsigned memory = argc > 1 && strcmp(argv[1], "dram") == 0 ? TWZ_VOLATILE : TWZ_PERSISTENT;
    /* The view's pages and the stack must not need memory later. */
    memset(TWZ_VIEW->buckets, 0, sizeof TWZ_VIEW->buckets);
    memset(__builtin_alloca(8192), 0, 8192);
    cause = 0;
    twz_on_fault(leave);
    uint64_t first = fill_and_free(memory);
    TWZ_CHECK(twz_info().nvm_pages_free == twz_info().nvm_pages);
    twz_printf("%lu %lu\n", first, fill_and_free(memory));
    return 0;
}
