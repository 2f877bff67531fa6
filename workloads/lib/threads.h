/* What the multi-threaded POSIX workloads share: arguments, threads and random numbers */
#ifndef LIB_THREADS_H
#define LIB_THREADS_H

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <twz/print.h>
#include <twz/region.h>
#include <unistd.h>

#include "fold.h"
#include "random.h"

#define MAX_THREADS 64

/* argv[place], a number from 1 to `most`, or `usual` if there is none */
static inline uint64_t number_argument(int argc, char **argv, int place, const char *name,
                                       uint64_t usual, uint64_t most)
{
    if (place >= argc)
        return usual;
    char *end;
    const long long value = strtoll(argv[place], &end, 10);
    if (*end != '\0' || value < 1 || (uint64_t)value > most) {
        twz_printf("argument %d, %s, must be from 1 to %lu\n", place, name, most);
        exit(2);
    }
    return value;
}

static inline unsigned core_count(void)
{
    return sysconf(_SC_NPROCESSORS_ONLN);
}

static inline unsigned threads_argument(int argc, char **argv, int place)
{
    return number_argument(argc, argv, place, "the threads", core_count(), MAX_THREADS);
}

static inline void *zeroed(size_t count, size_t size)
{
    void *block = calloc(count, size);
    TWZ_CHECK(block != NULL);
    return block;
}

struct worker {
    pthread_t handle;
    void (*work)(unsigned thread);
    unsigned thread;
};

static inline void *start_worker(void *given)
{
    const struct worker *worker = given;
    worker->work(worker->thread);
    return NULL;
}

/* Runs work(0) to work(count - 1) at once, the first on this thread. */
static inline void run_threads(unsigned count, void (*work)(unsigned thread))
{
    struct worker workers[MAX_THREADS];
    for (unsigned n = 1; n < count; n++) {
        workers[n] = (struct worker){.work = work, .thread = n};
        TWZ_CHECK(pthread_create(&workers[n].handle, NULL, start_worker, &workers[n]) == 0);
    }
    work(0);
    for (unsigned n = 1; n < count; n++)
        TWZ_CHECK(pthread_join(workers[n].handle, NULL) == 0);
}

/* From a thread's own stream, for a limit of up to 2^32 */
static inline uint64_t draw(uint64_t *state, uint64_t limit)
{
    return (random_next(state) >> 32) * limit >> 32;
}

static inline void run_in_region(const char *region, unsigned count, void (*work)(unsigned thread))
{
    twz_region_begin(region);
    run_threads(count, work);
    twz_region_end(region);
}

#endif
