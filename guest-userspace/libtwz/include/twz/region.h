/* Measuring. Regions may nest or overlap, and a name may be used many times. */
#ifndef TWZ_REGION_H
#define TWZ_REGION_H

#include <stdint.h>
#include <twz/m5ops.h>

#ifdef __cplusplus
extern "C" {
#endif

static inline __attribute__((always_inline)) void twz_region_begin(const char *name)
{
    twz_m5_named_mark(TWZ_M5_BEGIN, TWZ_WORK_REGION, name);
}

static inline __attribute__((always_inline)) void twz_region_end(const char *name)
{
    twz_m5_named_mark(TWZ_M5_END, TWZ_WORK_REGION, name);
}

/* With run.fast_forward, the quick engine runs without timing up to here, and leaves the caches,
 * TLBs and predictors warm. Protected code may call it too. */
static inline void twz_setup_done(void)
{
    __asm__(".pushsection .twz.setup; .byte 1; .popsection"); /* a sweep looks for this */
    twz_m5_mark(TWZ_M5_BEGIN, TWZ_WORK_SETUP_DONE);
}

/* A row whose value the program knows */
void twz_row(const char *table, const char *row, const char *variant, double value,
             const char *unit, uint64_t samples);

/* A row that the host works out, in "ns" or "cycles": the median pass through `region`, less the
 * median pass through `baseline` (or NULL), over the operations in one pass. */
void twz_row_timed(const char *table, const char *row, const char *variant, const char *unit,
                   const char *region, const char *baseline, uint64_t operations);

#ifdef __cplusplus
}
#endif

#endif
