/* A thread whose registers never change either spins or never gets to run. Only in the second case
 * is the kernel so busy that ticks are lost. The period then doubles until the thread moves. */
#include "pacing.h"

#include "../arch/apic.h"
#include "thread.h"

static struct pace {
    _Alignas(64) uint32_t usual, period;
    uint64_t due; /* the cycle by which the next tick has come unless one is lost, or 0 */
} paces[TWZ_MAX_CORES];

void pacing_start(uint32_t period)
{
    paces[this_core()->number] = (struct pace){.usual = period, .period = period};
    apic_start(period);
}

static void set_period(struct pace *pace, uint32_t period)
{
    pace->due = 0;
    if (pace->period != period)
        apic_start(period);
    pace->period = period;
}

void pacing_tick(const struct trap_frame *frame)
{
    struct pace *pace = &paces[this_core()->number];
    if (current() == NULL || !stood_still(&current()->at_tick, frame)) {
        set_period(pace, pace->usual);
        return;
    }
    const uint64_t now = __builtin_ia32_rdtsc();
    const uint64_t cycles = (uint64_t)pace->period * APIC_DIVIDER;
    if (pace->due == 0)
        pace->due = now + 2 * cycles;
    else if (now <= pace->due)
        pace->due += cycles;
    else if (pace->period <= UINT32_MAX / 2)
        set_period(pace, 2 * pace->period);
}
