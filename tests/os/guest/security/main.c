/* Security contexts */
#include "../../../lib/os.h"

static twz_id new_context(void)
{
    twz_id context;
    OK(twz_context_create(&context, TWZ_VOLATILE));
    OK(twz_context_attach(context));
    return context;
}

static void leave(twz_id context)
{
    OK(twz_context_switch(TWZ_ROOT_CONTEXT));
    OK(twz_context_detach(context));
}

CASE(rights_bind_at_the_access)
{
    volatile uint64_t *data = new_object(TWZ_RW | TWZ_VOLATILE);
    *data = 7;
    twz_id context = new_context();
    OK(twz_context_grant(context, id_of(data), TWZ_READ));
    OK(twz_context_switch(context));
    TWZ_CHECK(*data == 7 && cause_of(data, true) == TWZ_CAUSE_DENIED);
    OK(twz_context_switch(TWZ_ROOT_CONTEXT));
    *data = 8;
    OK(twz_context_grant(context, id_of(data), TWZ_RW));
    OK(twz_context_switch(context));
    *data += 1;
    leave(context);
    TWZ_CHECK(*data == 9);
}

static void check_unreachable(const twz_ptr *pointer, volatile uint64_t *secret, twz_id context)
{
    twz_id id = id_of(secret);
    twz_id other;
    TWZ_CHECK(cause_of(secret, false) == TWZ_CAUSE_DENIED);
    TWZ_CHECK(cause_of(twz_ptr_lea_software(pointer, *pointer), false) == TWZ_CAUSE_DENIED);
    for (int round = 0; round < 2; round++) /* a miss, and a hit */
        TWZ_CHECK(cause_of(twz_ptr_lea_hardware(pointer, *pointer), false) == TWZ_CAUSE_DENIED);

    TWZ_CHECK(twz_syscall(TWZ_SYS_CONSOLE_WRITE, (uintptr_t)secret, 8, 0) == -TWZ_EFAULT);
    TWZ_CHECK(twz_syscall(TWZ_SYS_INFO, (uintptr_t)secret, 0, 0) == -TWZ_EFAULT);
    TWZ_CHECK(twz_wait((volatile uint32_t *)secret, 0, 1) == -TWZ_EFAULT);
    TWZ_CHECK(twz_obj_copy(&other, TWZ_RW | TWZ_VOLATILE, id) == -TWZ_EACCES);
    TWZ_CHECK(twz_obj_copy_range(pages(pointer, 1, 1), id, TWZ_PAGE_SIZE) == -TWZ_EACCES);
    TWZ_CHECK(twz_obj_discard(pages(secret, 0, 1)) == -TWZ_EACCES);
    TWZ_CHECK(twz_obj_protect(pages(secret, 0, 1), 0) == -TWZ_EACCES);
    TWZ_CHECK(twz_obj_delete(id, 0) == -TWZ_EACCES && twz_obj_move(id, 0) == -TWZ_EACCES);
    TWZ_CHECK(twz_obj_tie(id, id_of(pointer)) == -TWZ_EACCES && !exists(id));
    TWZ_CHECK(twz_context_grant(context, id, TWZ_READ) == -TWZ_EACCES);
}

CASE(nothing_reaches_a_denied_or_private_object)
{
    twz_ptr *pointer = new_object(TWZ_RW | TWZ_VOLATILE);
    for (int is_private = 0; is_private < 2; is_private++) {
        volatile uint64_t *secret =
            new_object(TWZ_RW | TWZ_VOLATILE | (is_private ? TWZ_PRIVATE : 0));
        *secret = 42;
        OK(twz_ptr_store(pointer, (void *)secret, TWZ_RW));
        TWZ_CHECK(twz_ptr_lea_hardware(pointer, *pointer) == secret &&
                  twz_ptr_load(pointer) == secret);
        twz_id context = new_context();
        if (!is_private)
            OK(twz_context_grant(context, id_of(secret), 0));
        OK(twz_context_switch(context));
        check_unreachable(pointer, secret, context);
        leave(context);
        TWZ_CHECK(*secret == 42);
    }
}

CASE(a_new_context_is_no_way_out)
{
    volatile uint64_t *secret = new_object(TWZ_RW | TWZ_VOLATILE);
    twz_id outer = new_context();
    OK(twz_context_grant(outer, id_of(secret), 0));
    OK(twz_context_switch(outer));
    twz_id inner = new_context();
    TWZ_CHECK(twz_context_grant(inner, id_of(secret), TWZ_READ) == -TWZ_EACCES);
    OK(twz_context_grant(inner, TWZ_VIEW->entries[TWZ_SLOT_PROGRAM].id, TWZ_RIGHTS));
    OK(twz_context_grant(inner, TWZ_VIEW->entries[TWZ_SLOT_STACK].id, TWZ_RW));
    TWZ_CHECK(cause_of(twz_obj_map(inner, TWZ_RW), true) == TWZ_CAUSE_DENIED);
    OK(twz_context_switch(inner));
    TWZ_CHECK(cause_of(secret, false) == TWZ_CAUSE_DENIED);
    leave(inner);
    OK(twz_context_detach(outer));
}

CASE(a_grant_does_not_pass_to_a_later_object_with_the_id)
{
    volatile uint64_t *data = twz_obj_open("reused", TWZ_RW | TWZ_VOLATILE);
    twz_id context = new_context();
    OK(twz_context_grant(context, id_of(data), TWZ_RW));
    destroy(data);
    data = twz_obj_open("reused", TWZ_RW | TWZ_VOLATILE | TWZ_PRIVATE);
    OK(twz_context_switch(context));
    TWZ_CHECK(cause_of(data, false) == TWZ_CAUSE_DENIED);
    leave(context);
}

CASE(hiding_an_object_does_not_prevent_revocation)
{
    volatile uint64_t *data = new_object(TWZ_RW | TWZ_VOLATILE);
    twz_id context = new_context();
    OK(twz_context_switch(context));
    *data = 1;
    OK(twz_obj_delete(id_of(data), TWZ_HIDDEN) | twz_context_switch(TWZ_ROOT_CONTEXT));
    OK(twz_context_grant(context, id_of(data), 0) | twz_context_switch(context));
    TWZ_CHECK(cause_of(data, false) == TWZ_CAUSE_DENIED);
    leave(context);
}

static twz_id sandbox;
static twz_id parent;
static volatile uint32_t reads;

static int read_until_denied(uint64_t address)
{
    twz_on_fault(NULL);
    OK(twz_context_switch(sandbox));
    TWZ_CHECK(twz_context_detach(sandbox) == -TWZ_EBUSY);
    OK(twz_context_detach(TWZ_ROOT_CONTEXT));
    TWZ_CHECK(twz_context_switch(TWZ_ROOT_CONTEXT) == -TWZ_ENOENT);
    TWZ_CHECK(twz_context_attach(TWZ_ROOT_CONTEXT) == -TWZ_ENOENT);
    TWZ_CHECK(twz_thread_signal(parent, TWZ_SIGNAL_KILL) == -TWZ_EACCES);
    for (;;)
        reads += 1 + *(volatile uint32_t *)address;
}

CASE(a_revocation_reaches_a_running_thread)
{
    void *data = new_object(TWZ_RW | TWZ_VOLATILE);
    sandbox = new_context();
    parent = twz_thread_self();
    struct twz_thread thread;
    OK(twz_thread_spawn(&thread, read_until_denied, (uintptr_t)data, 0));
    while (reads < 10)
        twz_thread_yield();
    OK(twz_context_grant(sandbox, id_of(data), 0));
    TWZ_CHECK(twz_thread_join(&thread) == (TWZ_STATUS_FAULTED | PF));
    OK(twz_context_detach(sandbox));
}

CASE(become_needs_a_view_that_the_context_may_execute)
{
    struct twz_start start = {.view = id_of(new_object(TWZ_RIGHTS | TWZ_VOLATILE))};
    TWZ_CHECK(twz_become(&start) == -TWZ_EINVAL);
    start.view = id_of(twz_view_new(TWZ_VOLATILE));
    twz_id context = new_context();
    OK(twz_context_grant(context, start.view, TWZ_RW));
    OK(twz_context_switch(context));
    TWZ_CHECK(twz_become(&start) == -TWZ_EACCES);
    leave(context);
}
