/* How our guests talk to the host: gem5's pseudo-instruction, 0F 04 and a 16-bit function.
 * gem5's own functions have 8 bits, so none of these can be taken for one. Arguments follow the C
 * convention, and RAX is overwritten. A page that is absent faults, as for any instruction. */
#ifndef TWZ_M5OPS_H
#define TWZ_M5OPS_H

#include <stdint.h>

#define TWZ_M5_BEGIN 0x7400
#define TWZ_M5_END 0x7401
#define TWZ_M5_APPEND 0x7402
#define TWZ_M5_READ 0x7403
#define TWZ_M5_EXCHANGE 0x7404
#define TWZ_M5_DEADLINE 0x7405
#define TWZ_M5_STOP 0x7406

/* What a mark begins or ends */
#define TWZ_WORK_PROGRAM 1
#define TWZ_WORK_REGION 2
#define TWZ_WORK_SETUP_DONE 3
#define TWZ_WORK_INPUT 5 /* the engine waits until the input file has grown or ended */

/* The files of the run's folder that a guest appends to */
#define TWZ_STREAM_CONSOLE 0
#define TWZ_STREAM_RECORDS 1
#define TWZ_STREAM_NOTES 2
#define TWZ_STREAM_KERNEL_LOG 3
#define TWZ_STREAM_CHECKPOINTS 4

/* gem5's m5_exit and m5_fail reach our kernel as a #GP with these codes. */
#define TWZ_GP_M5_EXIT 0x8100
#define TWZ_GP_M5_FAIL 0x8101

/* An m5op waits for older instructions but not for younger ones, so cpuid holds those back. */
#define twz_m5_named_mark(function, item, name)                                                    \
    __asm__ volatile(".byte 0x0f, 0x04; .short %c0; xor %%eax, %%eax; cpuid"                       \
                     :                                                                             \
                     : "i"(function), "D"((uint64_t)(item)), "S"((const char *)(name))             \
                     : "rax", "rbx", "rcx", "rdx", "cc", "memory")
#define twz_m5_mark(function, item) twz_m5_named_mark(function, item, 0)

static inline void twz_m5_append(uint64_t stream, const void *data, uint64_t size)
{
    __asm__ volatile(".byte 0x0f, 0x04; .short %c0"
                     :
                     : "i"(TWZ_M5_APPEND), "D"(data), "S"(size), "d"(stream)
                     : "rax", "memory");
}

/* Says that a thread sleeps until this cycle of the boot. Others that spin meanwhile are no hang.
 */
static inline void twz_m5_deadline(uint64_t cycle)
{
    __asm__ volatile(".byte 0x0f, 0x04; .short %c0" : : "i"(TWZ_M5_DEADLINE), "D"(cycle) : "rax");
}

/* From the run's input file */
static inline uint64_t twz_m5_read(void *data, uint64_t size, uint64_t offset)
{
    uint64_t count;
    __asm__ volatile(".byte 0x0f, 0x04; .short %c2; mov %%rax, %0; xor %%eax, %%eax; cpuid"
                     : "=r"(count), "+d"(offset)
                     : "i"(TWZ_M5_READ), "D"(data), "S"(size)
                     : "rax", "rbx", "rcx", "cc", "memory");
    return count;
}

/* Gives bytes to the client on the host, and returns how many it put in `answer`. */
static inline uint64_t twz_m5_exchange(const void *data, uint64_t size, void *answer, uint64_t room)
{
    uint64_t count;
    __asm__ volatile(".byte 0x0f, 0x04; .short %c3; mov %%rax, %0; xor %%eax, %%eax; cpuid"
                     : "=r"(count), "+d"(answer), "+c"(room)
                     : "i"(TWZ_M5_EXCHANGE), "D"(data), "S"(size)
                     : "rax", "rbx", "cc", "memory");
    return count;
}

static inline void twz_m5_stop(void)
{
    __asm__ volatile(".byte 0x0f, 0x04; .short %c0" : : "i"(TWZ_M5_STOP) : "rax", "memory");
}

#endif
