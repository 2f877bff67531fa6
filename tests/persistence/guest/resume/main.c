/* Set-up ends three protected calls deep, with data in DRAM, the caches and the write buffers. */
#include <twz/bench.h>

#include "../../../lib/client.h"

int main(void)
{
    uint64_t *nvm = twz_obj_new(TWZ_RW | TWZ_PERSISTENT);
    uint64_t *dram = twz_obj_new(TWZ_RW | TWZ_VOLATILE);
    TWZ_CHECK(twz_ptr_store(nvm, dram, TWZ_RW) == 0 && twz_ptr_lea_hardware(nvm, *nvm) == dram);
    twz_printf("before\n");
    uint64_t generation = twz_fotgen();
    uintptr_t counter = entry(ENTRY_COUNT);
    *dram = 42;
    nvm[8] = 43;
    twz_ntstore(&nvm[16], 44);
    uint64_t depths = serve(SET_UP_THEN_DEPTH, 3, 0);
    twz_printf("%lu %d %lu %lu %lu %lu\n", depths, twz_fotgen() == generation,
               serve(WAIT_FOR_TICK, 0, 0), *(uint64_t *)twz_ptr_lea_hardware(nvm, *nvm), nvm[8],
               nvm[16]);
    TWZ_CHECK(serve(READ_MSR, TWZ_MSR_FOT_BUCKETS, 0) == (uintptr_t)TWZ_VIEW->buckets);
    TWZ_CHECK(serve(READ_MSR, TWZ_MSR_FOT_SLOTS, 0) == (uintptr_t)TWZ_VIEW->entries);
    TWZ_MEASURE("calls", 3, , TWZ_REPEAT(64, twz_jmpp(counter, 0, 0, 0, 0)))
    twz_row_timed("resume", "call", "steady", "cycles", "calls", NULL, 64);
    return 0;
}
