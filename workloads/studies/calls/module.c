#include <twz/module.h>

#include "entries.h"

#define MSR_LSTAR 0xc0000082

uint64_t empty(void);
void bypass_kernel(bool bypass);

uint64_t empty(void)
{
    return 0;
}

static __attribute__((naked)) void return_at_once(void)
{
    __asm__("sysretq");
}

void bypass_kernel(bool bypass)
{
    static uint64_t kernel_entry;
    if (kernel_entry == 0)
        kernel_entry = twz_rdmsr(MSR_LSTAR);
    twz_wrmsr(MSR_LSTAR, bypass ? (uint64_t)return_at_once : kernel_entry);
}

TWZ_RAW_ENTRY(ENTRY_BARE, TWZ_ASM_PRET);
TWZ_ENTRY(ENTRY_EMPTY, empty);
TWZ_ENTRY(ENTRY_BYPASS_KERNEL, bypass_kernel);
