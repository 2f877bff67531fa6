/* Every core increments the same words, one with a lock prefix and one without. */
#include "../../lib/team.h"

#define ROUNDS 500

static _Alignas(TWZ_CACHE_LINE) uint64_t unlocked;
static _Alignas(TWZ_CACHE_LINE) uint64_t locked;
static unsigned size;

static int increment(uint64_t member)
{
    (void)member;
    meet(size);
    for (int round = 0; round < ROUNDS; round++)
        __asm__ volatile("incq %0" : "+m"(unlocked) : : "cc");
    meet(size);
    for (int round = 0; round < ROUNDS; round++)
        __asm__ volatile("lock incq %0" : "+m"(locked) : : "cc");
    return 0;
}

int main(void)
{
    size = core_count();
    run_team(size, increment);
    twz_printf("%u %lu %lu\n", size * ROUNDS, locked, unlocked);
    return 0;
}
