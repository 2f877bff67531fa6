/* Run twice on one image. The second boot maps the objects in other slots, finds the context that
 * the first made, and meets the thread that the first left running. */
#include <twz/twz.h>

#include "../../lib/check.h"

struct root {
    twz_ptr pointer;
    uint64_t first_address;
    twz_id context, secret;
    uint32_t progress;
};

/* In the persistent copy of the program */
static struct root *mapped_before;
static uint64_t saved;

static int work(uint64_t value)
{
    mapped_before = twz_obj_open("root", TWZ_RW);
    saved = value;
    twz_persist(&mapped_before, sizeof(void *));
    twz_persist(&saved, sizeof saved);
    mapped_before->progress = 1;
    twz_wake(&mapped_before->progress, 1);
    return twz_wait(&mapped_before->progress, 1, TWZ_FOREVER);
}

static int resume(uint64_t value)
{
    TWZ_CHECK(twz_obj_open("root", TWZ_RW) == mapped_before);
    mapped_before->progress = saved + value;
    twz_wake(&mapped_before->progress, 1);
    return 0;
}

static void first_boot(struct root *root)
{
    uint64_t *target = twz_obj_new(TWZ_RW | TWZ_PRIVATE);
    *target = 42;
    OK(twz_ptr_store(&root->pointer, target, TWZ_RW));
    root->first_address = (uintptr_t)target;
    OK(twz_obj_id(target, &root->secret) | twz_context_create(&root->context, TWZ_PERSISTENT));
    OK(twz_context_grant(root->context, root->secret, TWZ_READ));
    twz_id state;
    OK(twz_view_spawn(work, resume, 21, TWZ_PERSISTENT, &state));
    while (root->progress == 0)
        twz_wait(&root->progress, 0, TWZ_FOREVER);
}

static void later_boot(struct root *root)
{
    for (uint64_t i = 1; i <= 5; i++)
        twz_obj_map((twz_id){i, i}, TWZ_READ);
    while (root->progress == 1)
        twz_wait(&root->progress, 1, TWZ_FOREVER);
    while (twz_info().threads > 1)
        twz_thread_yield();
    OK(twz_context_attach(root->context) | twz_context_switch(root->context));
    struct twz_object_info info;
    OK(twz_obj_info(root->secret, &info));
    const uint64_t *target = twz_ptr_load(&root->pointer);
    TWZ_CHECK((uintptr_t)target != root->first_address && info.rights == TWZ_READ);
    OK(twz_context_switch(TWZ_ROOT_CONTEXT));
    twz_printf("%lu %u %lu\n", *target, root->progress++, twz_info().objects);
}

int main(void)
{
    struct root *root = twz_obj_open("root", TWZ_RW);
    (root->pointer == 0 ? first_boot : later_boot)(root);
    return 0;
}
