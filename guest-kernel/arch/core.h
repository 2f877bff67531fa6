#ifndef KERNEL_CORE_H
#define KERNEL_CORE_H

#include <stdbool.h>
#include <stdint.h>

#include "layout.h"
#include "lock_order.h"

/* At the bottom of the core's stack. Threads have no kernel stacks: all that one needs in order to
 * go on is in its struct thread. */
struct core {
    _Alignas(KERNEL_STACK_SIZE) struct thread *thread; /* NULL while idle */
    const struct space *space;
    uint64_t protected_stack; /* the top of its thread's */
    unsigned number;
    _Alignas(64) struct holdings holdings;
};
_Static_assert(__builtin_offsetof(struct core, protected_stack) == CORE_PROTECTED_STACK, "entry.S");

extern struct core cores[TWZ_MAX_CORES];
extern unsigned core_count;

static inline struct core *this_core(void)
{
    uintptr_t stack;
    __asm__("mov %%rsp, %0" : "=r"(stack));
    return (struct core *)((stack - 1) & -KERNEL_STACK_SIZE);
}

void flush_tlb(void);
/* Flushes the TLB and FOT cache of each core that runs in the space, or with NULL in any. */
void shootdown(const struct space *space);
/* The same for other cores only */
void shootdown_others(const struct space *space);
void shootdown_serve(void);
void poke(const struct core *core);

/* One turn of a loop that waits for another core */
static inline void relax(void)
{
    shootdown_serve();
    __builtin_ia32_pause();
}

#endif
