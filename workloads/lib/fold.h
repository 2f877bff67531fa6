#ifndef LIB_FOLD_H
#define LIB_FOLD_H

#include <stdint.h>

/* Adds a word to a digest. */
static inline uint64_t fold(uint64_t digest, uint64_t word)
{
    digest = (digest + word + 1) * 0x9e3779b97f4a7c15;
    return digest ^ digest >> 32;
}

#endif
