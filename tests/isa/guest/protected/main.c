/* ep, jmpp and pret */
#include "../../../lib/client.h"
#include "../../../lib/harness.h"

#define PTE_WRITE 2
#define PTE_USER 4
#define PTE_NO_EXECUTE (1UL << 63)
#define FLAG_DIRECTION 0x400
#define PROTECTION (TWZ_PF_PRESENT | TWZ_PF_USER)

SNIPPET(jmpp, TWZ_ASM_JMPP("rax"))
SNIPPET(pret, TWZ_ASM_PRET)
SNIPPET(load, "mov (%rax), %rcx")
SNIPPET(store, "mov %rsi, (%rax)")
SNIPPET(plain_call, "call *%rax")
SNIPPET(jmpp_with_argument, "mov %rsi, %rdi\n" TWZ_ASM_JMPP("rax"))
SNIPPET(prefixed_jmpp, ".byte 0x66\n" TWZ_ASM_JMPP("rax"))
SNIPPET(unassigned, ".byte 0x0f, 0xb4, 0xf8")
SNIPPET(write_depth, "mov $" TWZ_STRINGIFY(TWZ_MSR_DEPTH) ", %ecx; wrmsr")

static uint64_t call(unsigned index)
{
    return twz_jmpp(entry(index), 0, 0, 0, 0);
}

static void change_page(uintptr_t address, uint64_t set, uint64_t clear)
{
    serve(SET_PAGE_BITS, address, set);
    serve(CLEAR_PAGE_BITS, address, clear);
    serve(FLUSH_TLB, 0, 0);
}

/* A fault inside a protected call abandons it, and shows ring 3 none of its registers. */
static bool abandoned(void)
{
    return caught.depth > 0 && caught.registers.rbx == 0 && caught.registers.r12 == 0 &&
           ring() == 3 && serve(READ_MSR, TWZ_MSR_DEPTH, 0) == 1;
}

CASE(enters_ring_0_and_returns)
{
    TWZ_CHECK(ring() == 3);
    TWZ_CHECK(serve(GET_RING, 0, 0) == 0 && serve(READ_MSR, TWZ_MSR_DEPTH, 0) == 1);
    TWZ_CHECK(ring() == 3);
}

CASE(return_state_stays_out_of_user_memory)
{
    uint64_t top = serve(READ_MSR, TWZ_MSR_PSTACK, 0);
    TWZ_CHECK(top - serve(GET_STACK, 0, 0) < 256);
    uint64_t below;
    uint64_t stack;
    __asm__ volatile("sub $256, %%rsp; movq $7, -8(%%rsp); mov %%rsp, %1\n" TWZ_ASM_JMPP(
                         "%V2") "mov -8(%%rsp), %0; sub %%rsp, %1; add $256, %%rsp"
                     : "=&r"(below), "=&r"(stack)
                     : "r"(entry(ENTRY_COUNT))
                     : "cc", "memory");
    TWZ_CHECK(below == 7 && stack == 0);
    TWZ_CHECK(refused(top - 8, load, PF, PROTECTION));
}

CASE(target_in_a_high_register)
{
    uint64_t before = serve(GET_CALLS, 0, 0);
    __asm__ volatile("mov %0, %%r13\n" TWZ_ASM_JMPP("r13")
                     :
                     : "r"(entry(ENTRY_COUNT))
                     : "r13", "cc", "memory");
    TWZ_CHECK(serve(GET_CALLS, 0, 0) == before + 1);
}

CASE(direction_flag_is_cleared)
{
    twz_module loaded = module();
    __asm__ volatile("std");
    uint64_t flags = serve_at(loaded, GET_FLAGS, 0, 0);
    __asm__ volatile("cld");
    TWZ_CHECK((flags & FLAG_DIRECTION) == 0);
}

CASE(refuses_a_page_without_ep)
{
    TWZ_CHECK(refused((uintptr_t)jmpp & -TWZ_PAGE_SIZE, jmpp, GP, TWZ_GP_NOT_EP));
    TWZ_CHECK(refused(serve(GET_BODY_PAGE, 0, 0), jmpp, GP, TWZ_GP_NOT_EP));
    TWZ_CHECK(refused(TWZ_DIRECT_MAP, jmpp, GP, TWZ_GP_NOT_EP));
}

CASE(refuses_an_ep_page_that_cannot_execute)
{
    change_page(entry(ENTRY_SECOND_PAGE), PTE_NO_EXECUTE, 0);
    TWZ_CHECK(refused(entry(ENTRY_SECOND_PAGE), jmpp, GP, TWZ_GP_NOT_EP));
    change_page(entry(ENTRY_SECOND_PAGE), 0, PTE_NO_EXECUTE);
}

CASE(refuses_a_bad_offset)
{
    const unsigned offsets[] = {1, 7, 256, 512, 1023};
    for (unsigned i = 0; i < 5; i++)
        TWZ_CHECK(refused(entry(ENTRY_COUNT) + offsets[i], jmpp, GP, TWZ_GP_BAD_OFFSET));
}

CASE(refuses_a_nop_entry)
{
    TWZ_CHECK(refused(entry(ENTRY_HOLE), jmpp, GP, TWZ_GP_NOP_ENTRY));
    TWZ_CHECK(refused(entry(ENTRY_LONG_NOP), jmpp, GP, TWZ_GP_NOP_ENTRY));
    TWZ_CHECK(refused(entry(ENTRY_PREFIXED_NOP), jmpp, GP, TWZ_GP_NOP_ENTRY));
    TWZ_CHECK(refused(entry(ENTRY_PREFIXED_NOP + 1), jmpp, GP, TWZ_GP_NOP_ENTRY));
}

CASE(refuses_an_unmapped_target)
{
    uintptr_t nowhere = module() + (1 << 20);
    TWZ_CHECK(refused(nowhere, jmpp, PF, TWZ_PF_USER | TWZ_PF_FETCH) && caught.address == nowhere);
    TWZ_CHECK(refused(0, jmpp, PF, TWZ_PF_USER | TWZ_PF_FETCH));
    TWZ_CHECK(refused(1UL << 50, jmpp, GP, 0));
}

CASE(refuses_an_unmapped_protected_stack)
{
    uint64_t top = serve(READ_MSR, TWZ_MSR_PSTACK, 0);
    uint64_t *holder = new_object(TWZ_RW | TWZ_VOLATILE);
    /* The stack goes with the object, and comes back when it is mapped in the same slot again. */
    twz_id id;
    TWZ_CHECK(twz_obj_id(holder, &id) == 0);
    memset(holder, 0, 2 * TWZ_PAGE_SIZE);
    serve(WRITE_MSR, TWZ_MSR_PSTACK, (uintptr_t)holder + 2 * TWZ_PAGE_SIZE);
    TWZ_CHECK(twz_obj_unmap(holder) == 0);
    TWZ_CHECK(refused(entry(ENTRY_COUNT), jmpp, PF, TWZ_PF_WRITE));
    TWZ_CHECK(twz_obj_map(id, TWZ_RW) == holder && *(volatile uint64_t *)holder == 0);
    serve(WRITE_MSR, TWZ_MSR_PSTACK, top);
}

CASE(a_cold_tlb_walks)
{
    serve(FLUSH_TLB, 0, 0);
    twz_region_begin("cold");
    uint64_t answer = call(ENTRY_SECOND_PAGE);
    twz_region_end("cold");
    TWZ_CHECK(answer == 44);
    uint64_t body = serve(GET_BODY_PAGE, 0, 0);
    serve(FLUSH_TLB, 0, 0);
    TWZ_CHECK(faults(body, 0, jmpp, GP, TWZ_GP_NOT_EP));
}

CASE(ep_is_cached_in_the_tlb)
{
    TWZ_CHECK(call(ENTRY_SECOND_PAGE) == 44);
    serve(CLEAR_PAGE_BITS, entry(ENTRY_SECOND_PAGE), TWZ_PTE_EP);
    TWZ_CHECK(call(ENTRY_SECOND_PAGE) == 44);
    serve(FLUSH_TLB, 0, 0);
    TWZ_CHECK(refused(entry(ENTRY_SECOND_PAGE), jmpp, GP, TWZ_GP_NOT_EP));
    change_page(entry(ENTRY_SECOND_PAGE), TWZ_PTE_EP, 0);
    TWZ_CHECK(call(ENTRY_SECOND_PAGE) == 44);
}

CASE(refuses_pret_outside_a_call)
{
    TWZ_CHECK(refused(0, pret, GP, TWZ_GP_NOT_IN_CALL));
}

CASE(refuses_other_encodings)
{
    TWZ_CHECK(refused(entry(ENTRY_COUNT), prefixed_jmpp, UD, 0));
    TWZ_CHECK(refused(0, unassigned, UD, 0));
}

CASE(protected_code_cannot_run_user_pages)
{
    /* The second time, the engines have seen the target run. */
    for (int round = 0; round < 2; round++) {
        TWZ_CHECK(faults(entry(ENTRY_JUMP), (uintptr_t)load, jmpp_with_argument, PF,
                         TWZ_PF_PRESENT | TWZ_PF_FETCH));
        TWZ_CHECK(caught.pc == (uintptr_t)load && abandoned());
        TWZ_CHECK(!attempt((uintptr_t)&caught, 0, load));
    }
}

CASE(ring_3_cannot_touch_protected_data)
{
    uint64_t secret = serve(GET_SECRET_ADDRESS, 0, 0);
    TWZ_CHECK(serve(READ_WORD, secret, 0) == SECRET); /* so that the TLB holds it */
    TWZ_CHECK(refused(secret, load, PF, PROTECTION));
    TWZ_CHECK(refused(secret, store, PF, PROTECTION | TWZ_PF_WRITE));
    TWZ_CHECK(serve(READ_WORD, secret, 0) == SECRET);
    TWZ_CHECK(faults(0, 0, write_depth, GP, 0));
}

static void check_code_is_closed(uintptr_t code)
{
    TWZ_CHECK(refused(code, store, PF, PROTECTION | TWZ_PF_WRITE));
    TWZ_CHECK(faults(code, 0, plain_call, PF, PROTECTION | TWZ_PF_FETCH) && caught.pc == code);
    TWZ_CHECK(call(ENTRY_SECOND_PAGE) == 44);
}

CASE(ring_3_cannot_write_or_call_protected_code)
{
    check_code_is_closed(entry(ENTRY_SECOND_PAGE));
    TWZ_CHECK(refused(entry(ENTRY_SECOND_PAGE), load, PF, PROTECTION));
}

CASE(ep_overrides_the_user_and_write_bits)
{
    uintptr_t code = entry(ENTRY_SECOND_PAGE);
    change_page(code, PTE_USER | PTE_WRITE, 0);
    TWZ_CHECK(*(volatile uint8_t *)code == 0xb8);
    check_code_is_closed(code);
    change_page(code, 0, PTE_USER | PTE_WRITE);
}

CASE(calls_nest)
{
    TWZ_CHECK(serve(NEST, 10, 0) == 2 * 55 && ring() == 3);
}

SNIPPET(serve_snippet, "mov %rsi, %rdi; lea -1024(%rax), %rcx; mov $8, %esi\n" TWZ_ASM_JMPP("rax"))

CASE(overflowing_the_protected_stack_ends_the_call)
{
    TWZ_CHECK(attempt(entry(ENTRY_SERVE), OVERFLOW_STACK, serve_snippet));
    TWZ_CHECK(caught.vector == PF && caught.depth > 100 && abandoned());
}

CASE(an_interrupt_resumes_the_call)
{
    TWZ_CHECK(serve(WAIT_FOR_TICK, 0, 0) == 1 && ring() == 3);
}

CASE(interrupts_land_anywhere_in_a_call)
{
    uint64_t calls = serve(GET_CALLS, 0, 0);
    for (uint64_t until = twz_ticks() + 6; twz_ticks() < until; calls += 50)
        for (int i = 0; i < 50; i++)
            call(ENTRY_COUNT);
    TWZ_CHECK(serve(GET_CALLS, 0, 0) == calls);
}

CASE(a_page_fault_resumes_the_call)
{
    uint64_t *untouched = new_object(TWZ_RW | TWZ_VOLATILE);
    TWZ_CHECK(serve(WRITE_WORD, (uintptr_t)untouched, 9) == 9 && *untouched == 9 && ring() == 3);
}

CASE(an_unresolved_page_fault_ends_the_call)
{
    TWZ_CHECK(faults(entry(ENTRY_SERVE), READ_WORD, serve_snippet, PF, 0));
    TWZ_CHECK(caught.address == 8 && caught.cause == TWZ_CAUSE_NULL_PAGE && abandoned());
}

/* A branch that was never taken is predicted to fall through. */
static __attribute__((noinline)) void jmpp_unless_zero(const uint64_t *condition, uintptr_t target)
{
    __asm__ volatile("cmpq $0, (%0); je 1f\n" TWZ_ASM_JMPP("%V1") "1:"
                     :
                     : "r"(condition), "r"(target)
                     : "cc", "memory");
}

CASE(a_wrong_path_jmpp_leaves_no_trace)
{
    static _Alignas(16) uint64_t stack[512]; /* stands in, so that ring 3 can look at it */
    static const uint64_t one = 1;
    memset(stack, 0, sizeof stack);
    uint64_t top = serve(READ_MSR, TWZ_MSR_PSTACK, 0);
    uint64_t calls = serve(GET_CALLS, 0, 0);
    serve(WRITE_MSR, TWZ_MSR_PSTACK, (uintptr_t)&stack[512]);
    jmpp_unless_zero(&one, entry(ENTRY_COUNT));
    TWZ_CHECK(stack[511] != 0);
    stack[510] = stack[511] = 0;

    uintptr_t target = entry(ENTRY_COUNT);
    const uint64_t *zero = slow_zero();
    twz_region_begin("wrong-path");
    jmpp_unless_zero(zero, target);
    twz_region_end("wrong-path");
    TWZ_CHECK(stack[510] == 0 && stack[511] == 0 && ring() == 3);
    serve(WRITE_MSR, TWZ_MSR_PSTACK, top);
    TWZ_CHECK(serve(GET_CALLS, 0, 0) == calls + 1 && serve(READ_MSR, TWZ_MSR_DEPTH, 0) == 1);
}

SNIPPET(switch_off, "mov %rsi, %rdi; mov $" TWZ_STRINGIFY(
                        TWZ_MSR_CONTROL) ", %esi; xor %edx, %edx\n" TWZ_ASM_JMPP("rax"))

/* Last, because nothing can switch it on again. */
CASE(switched_off_it_is_undefined)
{
    TWZ_CHECK(faults(entry(ENTRY_SERVE), WRITE_MSR, switch_off, UD, 0) && caught.depth == 1);
    TWZ_CHECK(refused(entry(ENTRY_COUNT), jmpp, UD, 0) && refused(0, pret, UD, 0));
}
