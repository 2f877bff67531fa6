/* System calls from ring 3. */
#ifndef TWZ_SYSTEM_H
#define TWZ_SYSTEM_H

#include <stdint.h>
#include <twz/abi/syscall.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Why the last call in any thread that returned NULL failed: an enum twz_error */
extern int twz_errno;

static inline int64_t twz_syscall(int64_t number, uint64_t a, uint64_t b, uint64_t c)
{
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
    return number;
}

static inline _Noreturn void twz_exit(int status)
{
    twz_syscall(TWZ_SYS_EXIT, status, 0, 0);
    __builtin_unreachable();
}

static inline uint64_t twz_ticks(void)
{
    return twz_syscall(TWZ_SYS_TICKS, 0, 0, 0);
}

static inline struct twz_info twz_info(void)
{
    struct twz_info info;
    twz_syscall(TWZ_SYS_INFO, (uintptr_t)&info, 0, 0);
    return info;
}

#ifdef __cplusplus
}
#endif

#endif
