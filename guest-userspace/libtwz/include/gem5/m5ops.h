/* For a program that was written for gem5's libm5, and is compiled here without it. Delays and
 * periods are in nanoseconds. docs/m5ops.md says what each call does. */
#ifndef TWZ_GEM5_M5OPS_H
#define TWZ_GEM5_M5OPS_H

#include <stdint.h>

#define TWZ_M5_CALL(function, first, second, third, fourth)                                        \
    __extension__({                                                                                \
        uint64_t twz_result;                                                                       \
        __asm__ volatile(".byte 0x0f, 0x04; .short " #function                                     \
                         : "=a"(twz_result)                                                        \
                         : "D"(first), "S"(second), "d"(third), "c"(fourth)                        \
                         : "memory");                                                              \
        twz_result;                                                                                \
    })

#define TWZ_M5_OF_TWO(name, function)                                                              \
    static inline void name(uint64_t first, uint64_t second)                                       \
    {                                                                                              \
        TWZ_M5_CALL(function, first, second, 0, 0);                                                \
    }

TWZ_M5_OF_TWO(m5_work_begin, 0x5a) /* the work's number, and a thread's */
TWZ_M5_OF_TWO(m5_work_end, 0x5b)
TWZ_M5_OF_TWO(m5_reset_stats, 0x40) /* a delay and a period */
TWZ_M5_OF_TWO(m5_dump_stats, 0x41)
TWZ_M5_OF_TWO(m5_dump_reset_stats, 0x42)
TWZ_M5_OF_TWO(m5_checkpoint, 0x43)
TWZ_M5_OF_TWO(m5_fail, 0x22) /* a delay and a code */

static inline void m5_exit(uint64_t delay)
{
    TWZ_M5_CALL(0x21, delay, 0, 0, 0);
}

static inline void m5_switch_cpu(void)
{
    TWZ_M5_CALL(0x52, 0, 0, 0, 0);
}

static inline uint64_t m5_rpns(void)
{
    return TWZ_M5_CALL(0x07, 0, 0, 0, 0);
}

static inline uint64_t m5_read_file(void *data, uint64_t size, uint64_t offset)
{
    return TWZ_M5_CALL(0x50, data, size, offset, 0);
}

static inline uint64_t m5_write_file(void *data, uint64_t size, uint64_t offset, const char *name)
{
    return TWZ_M5_CALL(0x4f, data, size, offset, name);
}

#endif
