/* The x87 and SSE state. The kernel and twix never compute with it, so in both it is the
 * program's. */
#ifndef TWZ_ABI_FLOATING_POINT_H
#define TWZ_ABI_FLOATING_POINT_H

#include <stdint.h>

/* The exceptions, as the x87's status and control words and MXCSR number them */
#define TWZ_FP_INVALID 0x01U
#define TWZ_FP_DENORMAL 0x02U
#define TWZ_FP_DIVIDE_BY_ZERO 0x04U
#define TWZ_FP_OVERFLOW 0x08U
#define TWZ_FP_UNDERFLOW 0x10U
#define TWZ_FP_INEXACT 0x20U
#define TWZ_FP_EXCEPTIONS 0x3fU

/* What programs and handlers start with: zeros, an empty x87 stack, rounding to nearest, and every
 * exception masked. The compiler is not told, so the caller must hold no value in those registers.
 * fninit would leave SSE alone, hence the FXSAVE area. */
static inline void twz_reset_floating_point(void)
{
    static const uint32_t initial[128]
        __attribute__((aligned(16))) = {0x37f, 0, 0, 0, 0, 0, 0x1f80};
    __asm__ volatile("fxrstor64 %0" : : "m"(initial) : "memory");
}

#endif
