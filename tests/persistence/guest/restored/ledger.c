/* A protected call that is half done for a long time, and sleeps in the middle of it */
#include <twz/abi/thread.h>
#include <twz/module.h>

uint64_t slow_double(uint64_t value, uint64_t spins);

uint64_t slow_double(uint64_t value, uint64_t spins)
{
    static volatile uint64_t half; /* a restore loads the module afresh, and so would lose it */
    half = value;
    for (volatile uint64_t n = 0; n < spins; n++)
        continue;
    twz_gate(TWZ_SYS_THREAD_YIELD, 0, 0, 0);
    return half + value;
}

TWZ_ENTRY(0, slow_double);
