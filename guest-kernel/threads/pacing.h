/* Keeps the timer from starving threads on a machine so slow that a tick outlasts its period. */
#ifndef KERNEL_PACING_H
#define KERNEL_PACING_H

#include <stdbool.h>

#include "trap.h"

/* Whether the frame has the registers that `last` describes, which then describes the frame */
static inline bool stood_still(uint64_t *last, const struct trap_frame *frame)
{
    uint64_t sum = frame->rip;
    for (unsigned i = 0; i < sizeof frame->general / sizeof *frame->general; i++)
        sum = 3 * sum + frame->general[i];
    bool same = sum == *last;
    *last = sum;
    return same;
}

/* Starts this core's timer. `period` is in the APIC's ticks. */
void pacing_start(uint32_t period);
/* At each of its interrupts */
void pacing_tick(const struct trap_frame *frame);

#endif
