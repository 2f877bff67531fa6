/* Timing short operations: unrolled loops, warm-up, and several passes for a median. */
#ifndef TWZ_BENCH_H
#define TWZ_BENCH_H

#include <twz/region.h>

#define TWZ_UNROLL 16
#define TWZ_WARM_UP_PASSES 4

/* Makes the compiler forget a value, so that it cannot hoist work on it out of a loop. */
#define TWZ_HIDE(value) __asm__ volatile("" : "+r"(value))
/* Makes the compiler compute a value. */
#define TWZ_USE(value) __asm__ volatile("" : : "r"(value))

#ifdef __clang__
#define TWZ_ROLLED _Pragma("nounroll")
#define TWZ_UNROLLED _Pragma("unroll")
#else
#define TWZ_ROLLED _Pragma("GCC unroll 1")
#define TWZ_UNROLLED _Pragma("GCC unroll 65534")
#endif

/* Runs the statements `count` times, a multiple of TWZ_UNROLL. They see the count so far as `n`. */
#define TWZ_REPEAT(count, ...)                                                                     \
    TWZ_ROLLED for (uint64_t twz_done = 0; twz_done < (count); twz_done += TWZ_UNROLL)             \
    {                                                                                              \
        __asm__ volatile("");                                                                      \
        TWZ_UNROLLED for (uint64_t twz_step = 0; twz_step < TWZ_UNROLL; twz_step++)                \
        {                                                                                          \
            __attribute__((unused)) const uint64_t n = twz_done + twz_step;                        \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    }

/* Runs the statements as region `name`, `passes` times after the warm-up. `before` is not timed. */
#define TWZ_MEASURE(name, passes, before, ...)                                                     \
    for (long twz_pass = -TWZ_WARM_UP_PASSES; twz_pass < (passes); twz_pass++) {                   \
        const char *twz_name = twz_pass < 0 ? "warm-up" : (name);                                  \
        before;                                                                                    \
        twz_region_begin(twz_name);                                                                \
        __VA_ARGS__;                                                                               \
        twz_region_end(twz_name);                                                                  \
    }

#endif
