/* Puts a state of one's own into the x87 and MXCSR, and reads it back. The compiler does not know,
 * so no floating-point code may run in between. */
#ifndef UNIT_STATE_H
#define UNIT_STATE_H

#include <stdint.h>

struct unit_state {
    uint16_t control, status, tags;
    uint32_t mxcsr;
    uint64_t stack; /* a digest of all 80 bits of each register in use */
};

static inline void set_modes(unsigned seed)
{
    const uint16_t control = 0x37f | seed % 4 << 10;
    const uint32_t mxcsr = 0x9f80 | seed % 4 << 13;
    __asm__ volatile("fldcw %0; ldmxcsr %1" : : "m"(control), "m"(mxcsr) : "memory");
}

/* Seven quotients, none of which fits a double */
static inline void fill_unit(unsigned seed)
{
    static const int32_t divisor = 1009;
    set_modes(seed);
    for (int32_t dividend = seed * 8; dividend % 8 < 7; dividend++)
        __asm__ volatile("fildl %0; fidivl %1" : : "m"(dividend), "m"(divisor) : "memory");
}

/* Leaves the initial state. */
static inline struct unit_state take_unit(void)
{
    static const uint32_t initial_mxcsr = 0x1f80;
    struct {
        _Alignas(16) uint16_t control;
        uint16_t status, tags, last_instruction[9];
        uint32_t mxcsr, mxcsr_mask;
        struct {
            uint64_t significand;
            uint16_t exponent;
        } stack[8];
        char rest[352];
    } saved;
    __asm__ volatile("fxsave64 %0; fninit; ldmxcsr %1"
                     : "=m"(saved)
                     : "m"(initial_mxcsr)
                     : "memory");
    /* Without the condition codes, which most instructions leave undefined */
    struct unit_state state = {saved.control, saved.status & 0xb8ff, saved.tags, saved.mxcsr, 0};
    const unsigned top = saved.status >> 11 & 7;
    for (unsigned n = 0; n < 8; n++)
        if (saved.tags >> (top + n) % 8 & 1)
            state.stack = state.stack * 31 + saved.stack[n].significand + saved.stack[n].exponent;
    return state;
}

#endif
