/* What cores do to each other. Several may shoot down at once. */
#include "core.h"

#include <stddef.h>

#include "apic.h"

struct core cores[TWZ_MAX_CORES];
unsigned core_count = 1;

static struct {
    _Alignas(64) uint64_t asked, done;
} flushes[TWZ_MAX_CORES];

void flush_tlb(void)
{
    uint64_t root;
    __asm__ volatile("mov %%cr3, %0; mov %0, %%cr3" : "=r"(root) : : "memory");
}

void shootdown_serve(void)
{
    const unsigned self = this_core()->number;
    const uint64_t asked = __atomic_load_n(&flushes[self].asked, __ATOMIC_ACQUIRE);
    if (asked != flushes[self].done) {
        flush_tlb();
        __atomic_store_n(&flushes[self].done, asked, __ATOMIC_RELEASE);
    }
}

static bool runs_in(const struct core *core, const struct space *space)
{
    const struct space *own = __atomic_load_n(&core->space, __ATOMIC_RELAXED);
    return own != NULL && (space == NULL || own == space);
}

void shootdown_others(const struct space *space)
{
    const unsigned count = core_count;
    if (count == 1)
        return;
    uint64_t awaited[TWZ_MAX_CORES];
    /* A core that enters the space unseen must then find the changed tables. */
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    for (unsigned core = 0; core < count; core++) {
        awaited[core] = 0;
        if (&cores[core] != this_core() && runs_in(&cores[core], space)) {
            awaited[core] = __atomic_add_fetch(&flushes[core].asked, 1, __ATOMIC_SEQ_CST);
            apic_send(core, VECTOR_SHOOTDOWN);
        }
    }
    for (unsigned core = 0; core < count; core++)
        while (awaited[core] != 0 &&
               __atomic_load_n(&flushes[core].done, __ATOMIC_ACQUIRE) < awaited[core])
            relax();
}

void shootdown(const struct space *space)
{
    shootdown_others(space);
    if (runs_in(this_core(), space))
        flush_tlb();
}

void poke(const struct core *core)
{
    apic_send(core->number, VECTOR_POKE);
}
