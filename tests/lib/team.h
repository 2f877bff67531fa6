/* One thread for each core. */
#ifndef TEAM_H
#define TEAM_H

#include <twz/abi/limits.h>
#include <twz/twz.h>

static inline unsigned core_count(void)
{
    struct twz_info info = {0};
    TWZ_CHECK(twz_syscall(TWZ_SYS_INFO, (uintptr_t)&info, 0, 0) == 0);
    TWZ_CHECK(info.cores >= 1 && info.cores <= TWZ_MAX_CORES);
    return info.cores;
}

/* Runs work(0) to work(size - 1) at once. Each must return 0. */
static inline void run_team(unsigned size, int (*work)(uint64_t member))
{
    struct twz_thread threads[TWZ_MAX_CORES];
    for (unsigned member = 1; member < size; member++)
        TWZ_CHECK(twz_thread_spawn(&threads[member], work, member, 0) == 0);
    TWZ_CHECK(work(0) == 0);
    for (unsigned member = 1; member < size; member++)
        TWZ_CHECK(twz_thread_join(&threads[member]) == 0);
}

/* Spins until all `size` members have come. */
static inline void meet(unsigned size)
{
    static _Alignas(TWZ_CACHE_LINE) unsigned arrivals;
    unsigned round = __atomic_fetch_add(&arrivals, 1, __ATOMIC_SEQ_CST) / size;
    while (__atomic_load_n(&arrivals, __ATOMIC_ACQUIRE) / size == round)
        __builtin_ia32_pause();
}

#endif
