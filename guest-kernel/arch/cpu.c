/* Descriptor tables, control registers and the floating-point unit. */
#include "cpu.h"

#include <twz/abi/fault.h>
#include <twz/abi/syscall.h>
#include <twz/abi/view.h>
#include <twz/intrinsics.h>

#include "core.h"

#define MSR_EFER 0xc0000080
#define MSR_STAR 0xc0000081
#define MSR_LSTAR 0xc0000082
#define MSR_SFMASK 0xc0000084
#define EFER_SYSCALL_AND_NX 0x801
#define SYSCALL_CLEARS 0x44700  /* TF, IF, DF, NT and AC */
#define CR0_WANTED 0x80010033UL /* PG, WP, NE, ET, MP and PE */
#define CR4_WANTED 0x6a0UL      /* OSXMMEXCPT, OSFXSR, PGE and PAE */
#define GATE_FOR_RING_0 0x8eUL
#define GATE_FOR_ANY_RING 0xeeUL
#define MXCSR_MASKS_SHIFT 7

extern char vector_stubs[], gate_entry[], syscall_stubs[];

struct __attribute__((packed)) table_register {
    uint16_t limit;
    const void *base;
};

struct __attribute__((packed)) task_state {
    uint32_t reserved;
    void *ring0_stack;
    uint64_t unused[3];
    void *interrupt_stack; /* IST 1 */
    uint64_t more_unused[7];
    uint16_t padding;
    uint16_t io_map;
};

static struct task_state task_states[TWZ_MAX_CORES];

/* The accessed bits are preset, so loading a selector writes nothing. */
static uint64_t gdt[SELECTOR_TSS / 8 + 2 * TWZ_MAX_CORES] = {
    [SELECTOR_KERNEL_CODE / 8] = 0x00af9b000000ffff,
    [SELECTOR_KERNEL_DATA / 8] = 0x00cf93000000ffff,
    [SELECTOR_USER_DATA / 8] = 0x00cff3000000ffff,
    [SELECTOR_USER_CODE / 8] = 0x00affb000000ffff,
};
static uint64_t idt[256][2];

static void load_gdt(unsigned core)
{
    struct task_state *tss = &task_states[core];
    tss->ring0_stack = tss->interrupt_stack = &cores[core] + 1;
    tss->io_map = sizeof *tss;
    uint64_t base = (uint64_t)tss;
    unsigned selector = SELECTOR_TSS + 16 * core;
    gdt[selector / 8] =
        (sizeof *tss - 1) | (base & 0xffffff) << 16 | 0x89UL << 40 | (base >> 24 & 0xff) << 56;
    gdt[selector / 8 + 1] = base >> 32;

    struct table_register table = {sizeof gdt - 1, gdt};
    __asm__ volatile("lgdt %0\n"
                     "mov %%rsp, %%rax\n"
                     "push %2; push %%rax; pushfq; push %1; push $1f; iretq\n"
                     "1: ltr %w3"
                     :
                     : "m"(table), "i"(SELECTOR_KERNEL_CODE), "i"(SELECTOR_KERNEL_DATA),
                       "r"(selector)
                     : "rax", "memory");
}

/* Every gate moves to the core's stack, even from protected code, whose own stack may have
 * overflowed, and may be in use on another core as soon as the thread is suspended. */
static void set_gate(unsigned vector, const char *handler)
{
    uint64_t address = (uint64_t)handler;
    uint64_t kind = vector == TWZ_VECTOR_BREAKPOINT ? GATE_FOR_ANY_RING : GATE_FOR_RING_0;
    idt[vector][0] = (address & 0xffff) | SELECTOR_KERNEL_CODE << 16 | 1UL << 32 | kind << 40 |
                     (address >> 16 & 0xffff) << 48;
    idt[vector][1] = address >> 32;
}

static void load_idt(void)
{
    for (uint64_t vector = 0; vector < VECTOR_STUBS; vector++)
        set_gate(vector, vector_stubs + vector * VECTOR_STUB_SIZE);
    set_gate(TWZ_GATE_VECTOR, gate_entry);
    struct table_register table = {sizeof idt - 1, idt};
    __asm__ volatile("lidt %0" : : "m"(table) : "memory");
}

unsigned unmasked_x87_exceptions(void)
{
    uint16_t status, control;
    __asm__ volatile("fnstsw %0; fnstcw %1" : "=m"(status), "=m"(control));
    return status & ~control & TWZ_FP_EXCEPTIONS;
}

unsigned unmasked_sse_exceptions(void)
{
    uint32_t mxcsr;
    __asm__ volatile("stmxcsr %0" : "=m"(mxcsr));
    return mxcsr & ~(mxcsr >> MXCSR_MASKS_SHIFT) & TWZ_FP_EXCEPTIONS;
}

void cpu_init(unsigned core)
{
    cores[core].number = core;
    load_gdt(core);
    load_idt();
    __asm__ volatile("mov %0, %%cr0; mov %1, %%cr4" : : "r"(CR0_WANTED), "r"(CR4_WANTED));
    twz_reset_floating_point();
    twz_wrmsr(MSR_EFER, twz_rdmsr(MSR_EFER) | EFER_SYSCALL_AND_NX);
    twz_wrmsr(MSR_STAR, (SELECTOR_USER_DATA - 8UL) << 48 | (uint64_t)SELECTOR_KERNEL_CODE << 32);
    twz_wrmsr(MSR_LSTAR, (uint64_t)syscall_stubs + (uint64_t)core * SYSCALL_STUB_SIZE);
    twz_wrmsr(MSR_SFMASK, SYSCALL_CLEARS);
    twz_wrmsr(TWZ_MSR_CONTROL, TWZ_CONTROL_PROTECTED | TWZ_CONTROL_FOT);
    twz_wrmsr(TWZ_MSR_FOT_BUCKETS, (uint64_t)TWZ_VIEW->buckets);
    twz_wrmsr(TWZ_MSR_FOT_SLOTS, (uint64_t)TWZ_VIEW->entries);
}
