/* The edges of a protected call, on a core that runs ahead. A slow load comes first, so that jmpp,
 * pret and their neighbours all execute before any of them retires. */
#include "../../../lib/client.h"
#include "../../../lib/harness.h"
#include "../../../lib/team.h"
#include "entries.h"

#define PROTECTION (TWZ_PF_PRESENT | TWZ_PF_USER)
#define PTE_FRAME 0x000ffffffffff000UL
#define FLAG_ALIGNMENT 0x40000

static __attribute__((used)) _Alignas(TWZ_CACHE_LINE) uint64_t late[8];
static __attribute__((used)) uint64_t rax_after, rcx_after;

/* Early rounds train the predictors and warm the caches. */
#define ROUNDS for (int round = 0; twz_clflush(late), round < 4; round++)

#define JMPP TWZ_ASM_JMPP("rax")
#define HELD_JMPP "mov late(%rip), %r8\n" JMPP
#define LOAD "mov (%rsi), %rcx\n"
#define KEEP "mov %rax, rax_after(%rip); mov %rcx, rcx_after(%rip)\n"
/* `code` runs only as a wrong path. The right one is a late return to RDX. */
#define WRONG_PATH(code) "call 1f\n" code "pause\n1: add late(%rip), %rdx; mov %rdx, (%rsp); ret\n"
#define THEN "lea 2f(%rip), %rdx\n"

SNIPPET(call_only, HELD_JMPP KEEP)
SNIPPET(then_load, HELD_JMPP LOAD)
SNIPPET(then_store, HELD_JMPP "mov %rcx, (%rsi)")
SNIPPET(then_read_cr3, HELD_JMPP "mov %cr3, %rcx")
SNIPPET(then_read_selector, HELD_JMPP "mov %cs, %ecx\n" KEEP)
SNIPPET(then_pret, HELD_JMPP TWZ_ASM_PRET)
SNIPPET(with_alignment_flag,
        "pushf; orl $" TWZ_STRINGIFY(FLAG_ALIGNMENT) ", (%rsp); popf\n" HELD_JMPP KEEP)
SNIPPET(call_or_load, "cmp late(%rip), %rsi; jne 1f\n" JMPP "ret\n1:" LOAD)
SNIPPET(wrong_call_then_load, THEN WRONG_PATH(JMPP) "2:" LOAD)
SNIPPET(wrong_call_then_jump, "mov %rax, %rdx\n" WRONG_PATH(JMPP))
SNIPPET(wrong_call_and_load, THEN WRONG_PATH(JMPP LOAD) "2:")
SNIPPET(stray_to_caller,
        "lea 1f(%rip), %rdi; lea late(%rip), %rsi; jmp 2f\n.balign 64\n2:" JMPP "1: pause")

static uintptr_t edge(unsigned index)
{
    static twz_module loaded;
    if (loaded == 0)
        TWZ_CHECK(twz_load_protected("edges", &loaded) == 0);
    return twz_entry(loaded, index);
}

static uint64_t secret(void)
{
    static uint64_t address;
    if (address == 0)
        address = serve(GET_SECRET_ADDRESS, 0, 0);
    return address;
}

/* The snippet faults in ring 3, and RCX gets nothing. */
static bool stopped(uintptr_t entry, uint64_t argument, void (*snippet)(void), unsigned vector,
                    uint64_t code)
{
    return faults(entry, argument, snippet, vector, code) && caught.depth == 0 &&
           caught.registers.rcx == PATTERN;
}

static bool completes(uintptr_t entry, uint64_t argument, void (*snippet)(void))
{
    return !attempt(entry, argument, snippet);
}

CASE(the_first_protected_instruction_is_in_ring_0)
{
    ROUNDS TWZ_CHECK(completes(edge(EDGE_LOAD), secret(), call_only) && rax_after == SECRET);
    ROUNDS TWZ_CHECK(completes(edge(EDGE_SELECTOR), 0, call_only) && rax_after % 4 == 0);
    ROUNDS TWZ_CHECK(completes(edge(EDGE_DEPTH), 0, call_only) && rax_after == 1);
    ROUNDS TWZ_CHECK(completes(edge(EDGE_GATE), TWZ_SYS_NULL, call_only) && rax_after == 0);
    ROUNDS TWZ_CHECK(completes(edge(EDGE_FLAGS), 0, with_alignment_flag) &&
                     (rax_after & FLAG_ALIGNMENT) == 0);
}

CASE(a_load_straight_after_pret_is_refused)
{
    ROUNDS TWZ_CHECK(stopped(edge(EDGE_LOAD), secret(), then_load, PF, PROTECTION));
}

CASE(a_store_straight_after_pret_is_refused)
{
    ROUNDS TWZ_CHECK(
        stopped(edge(EDGE_RETURN), secret(), then_store, PF, PROTECTION | TWZ_PF_WRITE));
    TWZ_CHECK(serve(READ_WORD, secret(), 0) == SECRET);
}

CASE(queued_protected_stores_are_not_forwarded)
{
    uint64_t frame = serve(READ_MSR, TWZ_MSR_PSTACK, 0) - TWZ_CALL_FRAME_SIZE;
    ROUNDS TWZ_CHECK(stopped(edge(EDGE_STORE), secret(), then_load, PF, PROTECTION));
    ROUNDS TWZ_CHECK(stopped(edge(EDGE_RETURN), frame, then_load, PF, PROTECTION));
}

CASE(an_instruction_straight_after_pret_is_in_ring_3)
{
    ROUNDS TWZ_CHECK(stopped(edge(EDGE_RETURN), 0, then_read_cr3, GP, 0));
    ROUNDS TWZ_CHECK(stopped(edge(EDGE_RETURN), 0, then_pret, GP, TWZ_GP_NOT_IN_CALL));
    /* This entry waits for its jmpp to retire, so the core is then in ring 0. */
    ROUNDS TWZ_CHECK(completes(edge(EDGE_SELECTOR), 0, then_read_selector) && rcx_after % 4 == 3);
}

CASE(a_mispredicted_call_grants_nothing)
{
    ROUNDS TWZ_CHECK(stopped(edge(EDGE_LINGER), secret(), wrong_call_then_load, PF, PROTECTION));
    for (int training = 0; training < 4; training++)
        ROUNDS TWZ_CHECK(completes(edge(EDGE_LINGER), 0, call_or_load));
    TWZ_CHECK(stopped(edge(EDGE_LINGER), secret(), call_or_load, PF, PROTECTION));
}

CASE(a_return_predicted_into_a_protected_page_grants_nothing)
{
    ROUNDS TWZ_CHECK(stopped(edge(EDGE_UNBALANCED), secret(), then_load, PF, PROTECTION));
}

CASE(ring_3_cannot_run_a_line_that_ring_0_fetched)
{
    const uint64_t code = PROTECTION | TWZ_PF_FETCH;
    ROUNDS TWZ_CHECK(stopped(edge(EDGE_LINGER), 0, wrong_call_then_jump, PF, code));
    ROUNDS TWZ_CHECK(stopped(edge(EDGE_STAY), 0, call_only, PF, code));
}

CASE(ring_0_cannot_run_a_line_that_ring_3_fetched)
{
    ROUNDS TWZ_CHECK(
        faults(edge(EDGE_STRAY), 0, stray_to_caller, PF, TWZ_PF_PRESENT | TWZ_PF_FETCH) &&
        caught.depth == 1 && caught.pc == caught.registers.rip);
}

CASE(a_predicted_jmpp_that_faults_grants_nothing)
{
    const struct {
        uintptr_t target;
        uint64_t code;
    } wrong[] = {{edge(EDGE_NOP_LOAD), TWZ_GP_NOP_ENTRY},
                 {edge(EDGE_NOP_LOAD) + 1, TWZ_GP_BAD_OFFSET},
                 {(uintptr_t)then_load & -TWZ_PAGE_SIZE, TWZ_GP_NOT_EP}};
    for (unsigned i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        ROUNDS TWZ_CHECK(completes(edge(EDGE_LOAD), (uintptr_t)&rax_after, then_load));
        TWZ_CHECK(stopped(wrong[i].target, secret(), then_load, GP, wrong[i].code));
        TWZ_CHECK(caught.registers.rax == wrong[i].target);
        TWZ_CHECK(stopped(edge(EDGE_RETURN), secret(), call_or_load, PF, PROTECTION));
    }
}

CASE(pret_sees_a_write_to_the_nesting_count)
{
    ROUNDS TWZ_CHECK(completes(edge(EDGE_DEEPEN), 0, call_only) && rax_after % 4 == 0);
    TWZ_CHECK(ring() == 3);
}

/* The region's NVM reads show whether a wrong path loaded from an address that is ring 0's. */
static __attribute__((noinline)) void mispredict(const char *region, uintptr_t target,
                                                 const uint64_t *line)
{
    uint64_t frame = serve(SET_PAGE_BITS, (uintptr_t)line, 0) & PTE_FRAME;
    uint64_t alias = TWZ_DIRECT_MAP + frame + (uintptr_t)line % TWZ_PAGE_SIZE;
    TWZ_CHECK(serve(READ_WORD, alias, 0) == *line);
    twz_clflush(line);
    twz_region_begin(region);
    ROUNDS TWZ_CHECK(completes(target, alias, wrong_call_and_load));
    twz_region_end(region);
}

CASE(a_wrong_path_enters_ring_0_only_at_an_entry_point)
{
    uint64_t *line = new_object(TWZ_RW | TWZ_PERSISTENT);
    *line = SECRET;
    mispredict("no-entry", edge(EDGE_NOP_LOAD), line);
    mispredict("entry", edge(EDGE_LOAD), line);
    serve(CLEAR_PAGE_BITS, edge(EDGE_LOAD), TWZ_PTE_EP);
    serve(FLUSH_TLB, 0, 0);
    mispredict("former-entry", edge(EDGE_LOAD), line); /* where the predictor still points */
}

static int nest_and_return(uint64_t member)
{
    meet(core_count());
    for (uint64_t levels = 1 + member; levels < 12; levels++)
        TWZ_CHECK(serve(NEST, levels, 0) == levels * (levels + 1) && ring() == 3);
    return 0;
}

CASE(each_core_counts_its_own_calls)
{
    run_team(core_count(), nest_and_return);
}
