#ifndef KERNEL_HOST_H
#define KERNEL_HOST_H

#include <stdint.h>
#include <twz/abi/fault.h>

void host_console(const void *data, uint64_t size);
void host_record(const void *data, uint64_t size);
void host_note(const void *data, uint64_t size);
void host_thread_fault(const struct twz_fault *fault);
void host_module_loaded(const char *name, uint64_t base);
void host_restored(uint64_t version, uint64_t console_sent, uint64_t client_sent);
_Noreturn void host_exit(uint64_t status);
_Noreturn void host_fault(const char *kind, const struct twz_fault *fault);
_Noreturn void host_deadlock(uint64_t pc);
_Noreturn void panic(const char *reason);

#endif
