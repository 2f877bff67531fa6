/* Numbers that look random, and are the same in every run with the same seeds. */
#ifndef KERNEL_RANDOM_H
#define KERNEL_RANDOM_H

#include "boot_image.h"

static inline uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 32) * 0xd6e8feb86659fd93;
    value = (value ^ value >> 32) * 0xd6e8feb86659fd93;
    return value ^ value >> 32;
}

/* For placing something. It is 0 without run.perturbation. */
static inline uint64_t perturbation(uint64_t subject)
{
    const uint64_t seed = boot_image()->perturbation;
    return seed == 0 ? 0 : mix(mix(seed) + subject);
}

static inline uint64_t stack_gap(void)
{
    return perturbation(0) % TWZ_PAGE_SIZE & -16UL;
}

#endif
