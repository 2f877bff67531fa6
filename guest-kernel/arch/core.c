/* What cores do to each other. The kernel runs with interrupts off, so a core that waits for the
 * lock must serve the shootdowns of the core that holds it. */
#include "core.h"

#include <stddef.h>

#include "apic.h"

struct core cores[TWZ_MAX_CORES];
unsigned core_count = 1;

static _Alignas(64) uint32_t next_ticket;
static _Alignas(64) uint32_t serving;

void flush_tlb(void)
{
    uint64_t root;
    __asm__ volatile("mov %%cr3, %0; mov %0, %%cr3" : "=r"(root) : : "memory");
}

void kernel_lock(void)
{
    if (core_count == 1)
        return;
    uint32_t ticket = __atomic_fetch_add(&next_ticket, 1, __ATOMIC_RELAXED);
    while (__atomic_load_n(&serving, __ATOMIC_ACQUIRE) != ticket) {
        shootdown_serve();
        __builtin_ia32_pause();
    }
}

void kernel_unlock(void)
{
    if (core_count > 1)
        __atomic_store_n(&serving, serving + 1, __ATOMIC_RELEASE);
}

void shootdown_serve(void)
{
    struct core *self = this_core();
    if (__atomic_load_n(&self->must_flush, __ATOMIC_ACQUIRE)) {
        flush_tlb();
        __atomic_store_n(&self->must_flush, false, __ATOMIC_RELEASE);
    }
}

static bool runs_in(const struct core *core, const struct space *space)
{
    return core->space != NULL && (space == NULL || core->space == space);
}

void shootdown_others(const struct space *space)
{
    for (struct core *core = cores; core < cores + core_count; core++) {
        if (core != this_core() && runs_in(core, space)) {
            __atomic_store_n(&core->must_flush, true, __ATOMIC_SEQ_CST);
            apic_send(core->number, VECTOR_SHOOTDOWN);
        }
    }
    for (const struct core *core = cores; core < cores + core_count; core++)
        while (__atomic_load_n(&core->must_flush, __ATOMIC_ACQUIRE))
            __builtin_ia32_pause();
}

void shootdown(const struct space *space)
{
    shootdown_others(space);
    if (runs_in(this_core(), space))
        flush_tlb();
}

void poke(struct core *core)
{
    if (!core->poked) {
        core->poked = true;
        apic_send(core->number, VECTOR_POKE);
    }
}
