/* Records a fault's signal, and prints it without the addresses that differ between builds. */
#include <ucontext.h>

#include "parts.h"

#define PAGE_FAULT 14
#define WRITE_ACCESS 2

sigjmp_buf escape;
static siginfo_t caught;
static mcontext_t machine;

static void record(int number, siginfo_t *info, void *context)
{
    caught = *info;
    machine = ((ucontext_t *)context)->uc_mcontext;
    siglongjmp(escape, number);
}

void catch_faults(void)
{
    static const int numbers[] = {SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
    const struct sigaction action = {.sa_sigaction = record, .sa_flags = SA_SIGINFO};
    for (size_t n = 0; n < COUNT(numbers); n++)
        sigaction(numbers[n], &action, NULL);
}

void show_caught(const char *label, const volatile void *base)
{
    const uintptr_t address = (uintptr_t)caught.si_addr;
    const int vector = (int)machine.gregs[REG_TRAPNO];
    const int error = (int)machine.gregs[REG_ERR];
    printf("%s: signal %d, code %d, vector %d, ", label, caught.si_signo, caught.si_code, vector);
    if (vector == PAGE_FAULT)
        printf("%s at %lu\n", error & WRITE_ACCESS ? "write" : "read", address - (uintptr_t)base);
    else if (address == (uintptr_t)machine.gregs[REG_RIP])
        printf("error %#x at RIP\n", error);
    else
        printf("error %#x at %#lx\n", error, address);
}
