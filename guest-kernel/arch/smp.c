#include "smp.h"

#include <stdatomic.h>

#include "apic.h"
#include "page_table.h"
#include "string.h"

#define TABLE_ENTRIES 512
#define POLLS_BETWEEN_STARTUPS 200

/* trampoline.S */
extern const char trampoline[], trampoline_end[];
uint64_t smp_cr3;
uint64_t smp_stack;
void smp_arrived(void);

static unsigned next_core;
static void (*next_entry)(unsigned core);
static atomic_bool arrived;

void smp_arrived(void)
{
    unsigned core = next_core;
    void (*entry)(unsigned) = next_entry;
    atomic_store(&arrived, true);
    entry(core);
}

/* The kernel's half of the caller's tables, and the first 2 MiB at their own addresses */
static void build_tables(void)
{
    uint64_t (*tables)[TABLE_ENTRIES] = direct(SMP_TABLES);
    uint64_t rights = pte_rights(TWZ_RIGHTS);
    memcpy(tables[0], direct(smp_cr3 & PTE_FRAME), sizeof tables[0]);
    tables[0][0] = (SMP_TABLES + TWZ_PAGE_SIZE) | rights;
    tables[1][0] = (SMP_TABLES + 2 * TWZ_PAGE_SIZE) | rights;
    tables[2][0] = rights | PTE_LARGE;
}

void smp_start(unsigned core, uint64_t stack_top, void (*entry)(unsigned core))
{
    __asm__ volatile("mov %%cr3, %0" : "=r"(smp_cr3));
    smp_stack = stack_top;
    next_core = core;
    next_entry = entry;
    atomic_store(&arrived, false);
    memcpy(direct(SMP_TRAMPOLINE), trampoline, trampoline_end - trampoline);
    build_tables();

    apic_send_init(core);
    /* A core misses a start-up that comes while it still handles the INIT. */
    for (unsigned polls = 1; !atomic_load(&arrived); polls++) {
        if (polls % POLLS_BETWEEN_STARTUPS == 0)
            apic_send_startup(core, SMP_TRAMPOLINE);
        __asm__ volatile("pause");
    }
}
