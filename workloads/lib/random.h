/* A repeatable stream for tests and generated inputs: Knuth's MMIX generator. A `state` starts as
 * any seed. It needs no library, so that programs built by the host's compiler can use it too. */
#ifndef LIB_RANDOM_H
#define LIB_RANDOM_H

#include <stdint.h>

/* Only its upper bits are any good. */
static inline uint64_t random_next(uint64_t *state)
{
    return *state = *state * 6364136223846793005 + 1442695040888963407;
}

static __attribute__((unused)) uint64_t random_state = 1; /* each source file has its own */

/* For a limit of up to 2^31 */
static inline uint64_t random_below(uint64_t limit)
{
    return (random_next(&random_state) >> 33) % limit;
}

#endif
