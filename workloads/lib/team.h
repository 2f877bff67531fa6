/* Threads that spin between kernels, so that they start each one together. Each needs a core. */
#ifndef LIB_TEAM_H
#define LIB_TEAM_H

#include <pthread.h>
#include <stdatomic.h>

#include "kernels.h"

#define OWN_LINE _Alignas(64)

typedef void work(int thread);

static struct {
    OWN_LINE work *task;
    atomic_int round;
    int helpers;
    OWN_LINE atomic_int busy;
    atomic_int numbered;
} team;

static inline void *team_member(void *unused)
{
    int thread = ++team.numbered;
    for (int round = 0;; round++) {
        while (team.round == round)
            __builtin_ia32_pause();
        team.task(thread);
        team.busy--;
    }
    return unused;
}

/* The caller is thread 0. */
static inline void team_start(int threads)
{
    for (pthread_t thread = 0; team.helpers < threads - 1; team.helpers++)
        TWZ_CHECK(pthread_create(&thread, NULL, team_member, NULL) == 0);
}

static inline void team_run(work *task)
{
    team.task = task;
    team.busy = team.helpers;
    team.round++;
    task(0);
    while (team.busy != 0)
        __builtin_ia32_pause();
}

/* Work that shares nothing */
static inline uint32_t think(uint32_t value, int steps)
{
    while (steps-- > 0)
        value = scattered(value);
    return value;
}

#endif
