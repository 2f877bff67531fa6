/* Objects, views, faults, system calls and the persistence instructions */
#include "../../../lib/client.h"
#include "../../../lib/harness.h"

SNIPPET(load, "mov (%rax), %rcx")
SNIPPET(store, "mov %rsi, (%rax)")
SNIPPET(add, "lock add %rsi, (%rax)")
SNIPPET(flush, "clwb (%rax)")
SNIPPET(call, "call *%rax")
SNIPPET(disable_interrupts, "cli")
SNIPPET(read_cr3, "mov %cr3, %rcx")

#define FREE_SLOT 5000

CASE(objects_lie_in_dram_or_nvm)
{
    const char *regions[] = {"persistent", "volatile"};
    for (unsigned i = 0; i < 2; i++) {
        volatile uint64_t *data = new_object(TWZ_RW | (i == 0 ? TWZ_PERSISTENT : TWZ_VOLATILE));
        TWZ_CHECK(data[0] == 0);
        twz_region_begin(regions[i]);
        data[64] = 3;
        twz_persist(&data[64], sizeof *data);
        twz_region_end(regions[i]);
        TWZ_CHECK(data[64] == 3);
    }
}

CASE(the_view_is_read_on_a_fault)
{
    uint64_t *first = new_object(TWZ_RW | TWZ_VOLATILE);
    uint64_t *second = new_object(TWZ_RW | TWZ_VOLATILE);
    *first = 1;
    *second = 2;
    volatile uint64_t *place = twz_obj_base((void *)(FREE_SLOT * TWZ_SLOT_SIZE));
    struct twz_view_entry *slot = &TWZ_VIEW->entries[FREE_SLOT];
    TWZ_CHECK(refused((uintptr_t)place, load, PF, TWZ_PF_USER));
    TWZ_CHECK(caught.cause == TWZ_CAUSE_EMPTY_SLOT);
    twz_obj_id(first, &slot->id);
    __atomic_store_n(&slot->rights, TWZ_READ, __ATOMIC_SEQ_CST);
    TWZ_CHECK(*place == 1);
    twz_obj_id(second, &slot->id);
    TWZ_CHECK(twz_syscall(TWZ_SYS_INVALIDATE_VIEW, FREE_SLOT, 1, 0) == 0 && *place == 2);
    slot->id.low++;
    twz_syscall(TWZ_SYS_INVALIDATE_VIEW, FREE_SLOT, 1, 0);
    TWZ_CHECK(refused((uintptr_t)place, load, PF, TWZ_PF_USER));
    TWZ_CHECK(caught.cause == TWZ_CAUSE_NO_OBJECT);
}

CASE(rights_are_the_request_and_the_objects)
{
    const unsigned denied = TWZ_PF_PRESENT | TWZ_PF_USER | TWZ_PF_WRITE;
    twz_id id;
    TWZ_CHECK(twz_obj_create(&id, TWZ_READ | TWZ_VOLATILE) == 0);
    volatile uint64_t *data = twz_obj_map(id, TWZ_RW);
    TWZ_CHECK(*data == 0 && refused((uintptr_t)data, store, PF, denied));
    TWZ_CHECK(twz_obj_create(&id, TWZ_RW | TWZ_VOLATILE) == 0);
    data = twz_obj_map(id, TWZ_READ);
    TWZ_CHECK(*data == 0 && faults((uintptr_t)data, 1, add, PF, denied));
    TWZ_CHECK(faults((uintptr_t)data, 0, call, PF, TWZ_PF_PRESENT | TWZ_PF_USER | TWZ_PF_FETCH));
    TWZ_CHECK(refused((uintptr_t)load, store, PF, denied) && caught.cause == TWZ_CAUSE_DENIED);
}

CASE(null_pages_trap)
{
    TWZ_CHECK(refused(8, load, PF, TWZ_PF_USER) && caught.cause == TWZ_CAUSE_NULL_PAGE);
    char *base = new_object(TWZ_RW | TWZ_VOLATILE);
    TWZ_CHECK(refused((uintptr_t)base - 8, load, PF, TWZ_PF_USER));
    TWZ_CHECK(caught.cause == TWZ_CAUSE_NULL_PAGE && caught.address == (uintptr_t)base - 8);
}

CASE(an_untranslated_pointer_faults)
{
    TWZ_CHECK(refused(twz_ptr_make(1 << 10, 4096), load, GP, 0));
}

static bool map_on_demand(struct twz_fault *fault)
{
    struct twz_view_entry *slot = &TWZ_VIEW->entries[fault->address / TWZ_SLOT_SIZE];
    __asm__ volatile("xorps %%xmm3, %%xmm3" : : : "xmm3");
    slot->rights = TWZ_RW;
    return twz_obj_create(&slot->id, TWZ_RW | TWZ_VOLATILE) == 0;
}

CASE(a_handler_can_map_and_resume)
{
    twz_on_fault(map_on_demand);
    uint64_t *place = twz_obj_base((void *)((FREE_SLOT + 1) * TWZ_SLOT_SIZE));
    __asm__ volatile("movq %1, %%xmm3; movq %%xmm3, %0" : "=m"(*place) : "r"(77UL) : "xmm3");
    TWZ_CHECK(*(volatile uint64_t *)place == 77);
}

CASE(code_written_through_another_mapping_runs)
{
    twz_id id;
    TWZ_CHECK(twz_obj_create(&id, TWZ_RIGHTS | TWZ_VOLATILE) == 0);
    volatile uint64_t *code = twz_obj_map(id, TWZ_RW);
    int (*function)(void) = (int (*)(void))twz_obj_map(id, TWZ_READ | TWZ_EXEC);
    for (int answer = 1; answer <= 3; answer++) {
        *code = 0xc300000000b8 | answer << 8; /* mov $answer, %eax; ret */
        twz_clflush(code);
        twz_ticks();
        TWZ_CHECK(function() == answer);
    }
}

CASE(ring_3_is_unprivileged)
{
    TWZ_CHECK(faults(0, 0, disable_interrupts, GP, 0) && faults(0, 0, read_cr3, GP, 0));
    TWZ_CHECK(refused(TWZ_DIRECT_MAP, load, PF, TWZ_PF_PRESENT | TWZ_PF_USER));
}

CASE(the_timer_interrupts_ring_3)
{
    uint64_t start = twz_ticks();
    volatile double sum = 0;
    unsigned rounds = 0;
    for (; twz_ticks() < start + 3; rounds++)
        for (int i = 0; i < 500; i++)
            sum += 0.5;
    TWZ_CHECK(rounds > 0 && sum == 250.0 * rounds);
}

CASE(system_calls_check_their_arguments)
{
    twz_id id = twz_id_from_name("taken");
    const uintptr_t bad[] = {0, TWZ_DIRECT_MAP, 1UL << 60, ~0UL - 3};
    for (unsigned i = 0; i < 4; i++) {
        TWZ_CHECK(twz_syscall(TWZ_SYS_CONSOLE_WRITE, bad[i], 8, 0) == -TWZ_EFAULT);
        TWZ_CHECK(twz_obj_create((twz_id *)bad[i], TWZ_RW) == -TWZ_EFAULT);
        TWZ_CHECK(twz_syscall(TWZ_SYS_RESUME, bad[i], 0, 0) == -TWZ_EFAULT);
        TWZ_CHECK(twz_load_protected("service", (twz_module *)bad[i]) == -TWZ_EFAULT);
    }
    TWZ_CHECK(twz_obj_create((twz_id *)load, TWZ_RW) == -TWZ_EFAULT);
    TWZ_CHECK(twz_obj_create(&id, TWZ_WRITE) == -TWZ_EINVAL);
    TWZ_CHECK(twz_obj_create(&id, TWZ_RW | 0x8000) == -TWZ_EINVAL);
    TWZ_CHECK(twz_obj_create(&id, TWZ_RW | TWZ_CHOSEN_ID) == 0);
    TWZ_CHECK(twz_obj_create(&id, TWZ_RW | TWZ_CHOSEN_ID) == -TWZ_EEXIST);
    TWZ_CHECK(twz_syscall(TWZ_SYS_INVALIDATE_VIEW, 1, ~0UL, 0) == -TWZ_EINVAL);
    TWZ_CHECK(twz_syscall(TWZ_SYS_SET_FAULT_ENTRY, TWZ_DIRECT_MAP, 0, 0) == -TWZ_EINVAL);
    TWZ_CHECK(twz_syscall(TWZ_SYS_END, 0, 0, 0) == -TWZ_ENOSYS);
    TWZ_CHECK(twz_syscall(39, 0, 0, 0) == -TWZ_ENOSYS);
}

CASE(only_trusted_modules_load)
{
    twz_module again = 0;
    TWZ_CHECK(twz_load_protected("untrusted", &again) == -TWZ_EPERM && again == 0);
    TWZ_CHECK(twz_load_protected("absent", &again) == -TWZ_ENOENT);
    TWZ_CHECK(twz_load_protected("", &again) == -TWZ_EPERM); /* the program itself */
    TWZ_CHECK(twz_load_protected("service", &again) == 0 && again == module());
}

CASE(flushes_work_on_read_only_pages)
{
    twz_id id;
    TWZ_CHECK(twz_obj_create(&id, TWZ_RW | TWZ_PERSISTENT) == 0);
    volatile uint64_t *writable = twz_obj_map(id, TWZ_RW);
    volatile uint64_t *readable = twz_obj_map(id, TWZ_READ);
    TWZ_CHECK(readable[0] == 0);
    twz_region_begin("read-only-flushes");
    writable[0] = writable[8] = writable[16] = 5;
    twz_clwb(&readable[0]);
    twz_clflushopt(&readable[8]);
    twz_clflush(&readable[16]);
    twz_sfence();
    twz_region_end("read-only-flushes");
    TWZ_CHECK(readable[0] == 5 && readable[8] == 5 && readable[16] == 5);
    TWZ_CHECK(faults(8, 0, flush, PF, TWZ_PF_USER));
}

CASE(non_temporal_stores_combine_and_stay_coherent)
{
    volatile uint64_t *data = new_object(TWZ_RW | TWZ_PERSISTENT);
    TWZ_CHECK(data[256] == 0);
    twz_region_begin("combine");
    for (unsigned i = 0; i < 64; i++)
        twz_ntstore(&data[i], i);
    twz_sfence();
    twz_region_end("combine");
    twz_region_begin("read-back");
    for (unsigned i = 0; i < 64; i++)
        TWZ_CHECK(data[i] == i);
    twz_region_end("read-back");

    data[1] = 100; /* dirty in the cache, beside the next store */
    twz_ntstore(&data[2], 200);
    data[3] = 300;
    __asm__ volatile("movq %1, %%xmm0; punpcklqdq %%xmm0, %%xmm0; movntdq %%xmm0, 16(%0, %2, 8)\n"
                     "movnti %k1, 62(%0)"
                     :
                     : "r"(data), "r"(0x11223344UL), "r"(2UL)
                     : "xmm0", "memory");
    TWZ_CHECK(data[0] == 0 && data[1] == 100 && data[2] == 200 && data[3] == 300);
    TWZ_CHECK(data[4] == 0x11223344 && data[5] == 0x11223344);
    TWZ_CHECK(data[7] == 0x3344000000000007 && data[8] == 0x1122);
}
