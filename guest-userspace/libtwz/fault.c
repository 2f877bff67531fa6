#include <stddef.h>
#include <twz/fault.h>
#include <twz/system.h>

static twz_fault_handler *current_handler;

void twz_fault_entry(void);
bool twz_fault_dispatch(struct twz_fault *fault);

bool twz_fault_dispatch(struct twz_fault *fault)
{
    twz_reset_floating_point();
    return current_handler(fault);
}

/* The kernel leaves the x87 and SSE state alone, so it is saved here, before any C runs. */
__attribute__((naked)) void twz_fault_entry(void)
{
    __asm__("mov %%rdi, %%rbx\n"
            "sub $512, %%rsp\n"
            "fxsave64 (%%rsp)\n"
            "call twz_fault_dispatch\n"
            "fxrstor64 (%%rsp)\n"
            "mov %%rbx, %%rdi\n"
            "test %%al, %%al\n"
            "jz 1f\n"
            "mov %0, %%eax\n"
            "syscall\n"
            "1: mov %1, %%eax\n"
            "xor %%esi, %%esi\n"
            "syscall\n"
            :
            : "i"(TWZ_SYS_RESUME), "i"(TWZ_SYS_DIE));
}

void twz_on_fault(twz_fault_handler *handler)
{
    current_handler = handler;
    twz_syscall(TWZ_SYS_SET_FAULT_ENTRY, handler == NULL ? 0 : (uintptr_t)twz_fault_entry, 0, 0);
}
