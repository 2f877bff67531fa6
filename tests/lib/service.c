#include "service.h"

#include <twz/module.h>
#include <twz/region.h>

#define PTE_FRAME 0x000ffffffffff000UL

uint64_t calls;
static uint64_t secret = SECRET;
static uint64_t *volatile secret_address = &secret; /* needs a relocation */

uint64_t serve(enum service what, uint64_t a, uint64_t b, twz_module self);

static uint64_t *leaf_of(uint64_t address)
{
    uint64_t table;
    __asm__ volatile("mov %%cr3, %0" : "=r"(table));
    uint64_t *entry = &table;
    for (int shift = 39; shift >= 12; shift -= 9)
        entry = (uint64_t *)(TWZ_DIRECT_MAP + (*entry & PTE_FRAME)) + (address >> shift & 511);
    return entry;
}

/* Sums the depths on the way down and again on the way back. */
static uint64_t nest(uint64_t levels, twz_module self)
{
    uint64_t sum = twz_rdmsr(TWZ_MSR_DEPTH);
    if (levels > 1)
        sum += serve_at(self, NEST, levels - 1, 0);
    return sum + twz_rdmsr(TWZ_MSR_DEPTH) + serve_at(self, GET_RING, 0, 0);
}

static uint64_t wait_for_tick(void)
{
    int64_t start = twz_gate(TWZ_SYS_TICKS, 0, 0, 0);
    while (twz_gate(TWZ_SYS_TICKS, 0, 0, 0) < start + 2)
        for (volatile int spin = 0; spin < 200; spin++)
            continue;
    return twz_rdmsr(TWZ_MSR_DEPTH);
}

/* Sleeps until a signal comes, and some ticks later gives the word that its handler would store. */
static uint64_t sleep_on(uint64_t wait, uint64_t stored)
{
    if (twz_gate(TWZ_SYS_THREAD_SYNC, wait, 1, 0) != -TWZ_EINTR || wait_for_tick() != 1)
        return ~0UL;
    return *(volatile uint64_t *)stored;
}

uint64_t serve(enum service what, uint64_t a, uint64_t b, twz_module self)
{
    uint64_t value = 0;
    switch (what) {
    case GET_RING:
        __asm__ volatile("mov %%cs, %k0" : "=r"(value));
        return value & 3;
    case GET_STACK:
        return (uint64_t)__builtin_frame_address(0);
    case GET_FLAGS:
        return __builtin_ia32_readeflags_u64();
    case GET_CALLS:
        return calls;
    case GET_SECRET_ADDRESS:
        return (uint64_t)secret_address;
    case GET_BODY_PAGE:
        return (uint64_t)serve & -TWZ_PAGE_SIZE;
    case READ_WORD:
        return *(volatile uint64_t *)a;
    case WRITE_WORD:
        return *(volatile uint64_t *)a = b;
    case READ_MSR:
        return twz_rdmsr(a);
    case WRITE_MSR:
        twz_wrmsr(a, b);
        return 0;
    case SET_PAGE_BITS:
        return *leaf_of(a) |= b;
    case CLEAR_PAGE_BITS:
        return *leaf_of(a) &= ~b;
    case FLUSH_TLB:
        __asm__ volatile("mov %%cr3, %0; mov %0, %%cr3" : "=r"(value) : : "memory");
        return 0;
    case NEST:
        return nest(a, self);
    case OVERFLOW_STACK:
        return serve_at(self, OVERFLOW_STACK, 0, 0) + 1;
    case WAIT_FOR_TICK:
        return wait_for_tick();
    case TRANSLATE:
        return twz_fotlea(&b, (void *)a) ? b : ~0UL;
    case FILL:
        twz_fotfill((void *)a, b, (void *)a, twz_fotgen());
        return 0;
    case SLEEP_ON:
        return sleep_on(a, b);
    case SET_UP_THEN_DEPTH:
        if (a > 1)
            return serve_at(self, SET_UP_THEN_DEPTH, a - 1, 0) * 10 + twz_rdmsr(TWZ_MSR_DEPTH);
        twz_setup_done();
        return twz_rdmsr(TWZ_MSR_DEPTH);
    }
    return ~0UL;
}

TWZ_RAW_ENTRY(ENTRY_COUNT, "incq calls(%rip)\n" TWZ_ASM_PRET);
TWZ_ENTRY(ENTRY_SERVE, serve);
TWZ_RAW_ENTRY(ENTRY_LONG_NOP, "nopl 8(%rax)\n" TWZ_ASM_PRET);
TWZ_RAW_ENTRY(ENTRY_SECOND_PAGE, "mov $44, %eax\n" TWZ_ASM_PRET);
TWZ_RAW_ENTRY(ENTRY_JUMP, "jmp *%rdi");
TWZ_RAW_ENTRY(ENTRY_PREFIXED_NOP, "nopw %cs:512(%rax, %rax)\n" TWZ_ASM_PRET);
