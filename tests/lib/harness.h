/* For conformance programs. Each case prints "ok NAME"; a failed check ends the program. */
#ifndef HARNESS_H
#define HARNESS_H

#include <twz/twz.h>

#include "check.h"

#define CASE(name)                                                                                 \
    static void name(void);                                                                        \
    static __attribute__((constructor)) void run_##name(void)                                      \
    {                                                                                              \
        twz_on_fault(catch_fault);                                                                 \
        name();                                                                                    \
        twz_printf("ok %s\n", #name);                                                              \
    }                                                                                              \
    static void name(void)

/* A few instructions to `attempt`. They get its arguments in RAX and RDI, and in RSI. */
#define SNIPPET(name, assembly)                                                                    \
    static __attribute__((naked)) void name(void)                                                  \
    {                                                                                              \
        __asm__(assembly "\nret");                                                                 \
    }

#define PATTERN 0x5a5a

static struct twz_fault caught;
static __attribute__((used)) uint64_t stack_before;
extern char attempt_faulted[];

/* Whether the snippet faulted, as `caught` then describes */
static __attribute__((naked, noinline, used)) bool
attempt(__attribute__((unused)) uintptr_t first, __attribute__((unused)) uintptr_t second,
        __attribute__((unused)) void (*snippet)(void))
{
    __asm__(".irp name, rbx, rbp, r12, r13, r14, r15\n"
            "push %\\name\n"
            ".endr\n"
            ".irp name, rcx, rbx, rbp, r8, r9, r10, r11, r12, r13, r14, r15\n"
            "mov $" TWZ_STRINGIFY(PATTERN) ", %\\name\n"
                                           ".endr\n"
                                           "mov %rsp, stack_before(%rip)\n"
                                           "mov %rdi, %rax\n"
                                           "stc\n"
                                           "call *%rdx\n"
                                           "xor %eax, %eax\n"
                                           "jmp 1f\n"
                                           "attempt_faulted: mov $1, %eax\n"
                                           "1: mov stack_before(%rip), %rsp\n"
                                           "cld\n"
                                           ".irp name, r15, r14, r13, r12, rbp, rbx\n"
                                           "pop %\\name\n"
                                           ".endr\n"
                                           "ret");
}

static inline bool catch_fault(struct twz_fault *fault)
{
    if (stack_before == 0 || fault->registers.rsp > stack_before)
        return false;
    caught = *fault;
    fault->registers.rip = (uintptr_t)attempt_faulted;
    return true;
}

static inline bool faults(uintptr_t first, uintptr_t second, void (*snippet)(void), unsigned vector,
                          uint64_t code)
{
    bool faulted = attempt(first, second, snippet);
    stack_before = 0;
    if (faulted && (caught.vector != vector || caught.code != code))
        twz_printf("got vector %lu with code %lx\n", caught.vector, caught.code);
    return faulted && caught.vector == vector && caught.code == code;
}

/* The snippet's first instruction faults in ring 3, with every register as it was. */
static inline bool refused(uintptr_t first, void (*snippet)(void), unsigned vector, uint64_t code)
{
    const struct twz_registers *r = &caught.registers;
    if (!attempt(first, 1, snippet))
        return false;
    bool precise = r->rip == (uintptr_t)snippet && r->rsp == stack_before - 8 && r->rflags & 1 &&
                   caught.depth == 0 && r->rax == first && r->rdi == first && r->rsi == 1;
    const uint64_t rest[] = {r->rcx, r->rbx, r->rbp, r->r8,  r->r9, r->r10,
                             r->r11, r->r12, r->r13, r->r14, r->r15};
    for (unsigned i = 0; i < sizeof rest / sizeof *rest; i++)
        precise &= rest[i] == PATTERN;
    return faults(first, 1, snippet, vector, code) && precise;
}

#define UD TWZ_VECTOR_INVALID_OPCODE
#define GP TWZ_VECTOR_GENERAL_PROTECTION
#define PF TWZ_VECTOR_PAGE_FAULT

static inline void *new_object(unsigned flags)
{
    void *base = twz_obj_new(flags);
    TWZ_CHECK(base != NULL);
    return base;
}

/* A zero that takes long to load, so that a branch on it resolves late */
static inline const uint64_t *slow_zero(void)
{
    static _Alignas(TWZ_CACHE_LINE) uint64_t zero[8];
    twz_clflush(zero);
    return zero;
}

int main(void)
{
    return 0;
}

#endif
