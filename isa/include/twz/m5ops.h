/* The gem5 pseudo-instructions that both engines serve: 0F 04 and a 16-bit function. Arguments
 * follow the C convention, and RAX is overwritten. */
#ifndef TWZ_M5OPS_H
#define TWZ_M5OPS_H

#include <stdint.h>

#define TWZ_M5_EXIT 0x21
#define TWZ_M5_WRITE_FILE 0x4f
#define TWZ_M5_DEADLINE 0x55 /* gem5 leaves this and the next to its users */
#define TWZ_M5_EXCHANGE 0x56
#define TWZ_M5_READ_FILE 0x50
#define TWZ_M5_WORK_BEGIN 0x5a
#define TWZ_M5_WORK_END 0x5b

/* Work item numbers */
#define TWZ_WORK_PROGRAM 1
#define TWZ_WORK_REGION 2
#define TWZ_WORK_SETUP_DONE 3
#define TWZ_WORK_BOOTED 4 /* Linux is up, and has not yet seen the program */
#define TWZ_WORK_INPUT 5  /* the engine waits until the input file has grown or ended */

/* An m5op waits for older instructions but not for younger ones, so cpuid holds those back. */
#define twz_m5_mark(function, item)                                                                \
    __asm__ volatile(".byte 0x0f, 0x04; .short %c0; xor %%eax, %%eax; cpuid"                       \
                     :                                                                             \
                     : "i"(function), "D"((uint64_t)(item)), "S"(0UL)                              \
                     : "rax", "rbx", "rcx", "rdx", "cc", "memory")

/* A file in the run's folder that the guest appends to */
struct twz_stream {
    const char *name;
    uint64_t length;
};

/* The host does not take page faults: the name and the data must be resident. */
static inline void twz_m5_append(struct twz_stream *stream, const void *data, uint64_t size)
{
    __asm__ volatile(".byte 0x0f, 0x04; .short %c0"
                     :
                     : "i"(TWZ_M5_WRITE_FILE), "D"(data), "S"(size), "d"(stream->length),
                       "c"(stream->name)
                     : "rax", "memory");
    stream->length += size;
}

/* Says that a thread sleeps until this cycle of the boot. Others that spin meanwhile are no hang.
 */
static inline void twz_m5_deadline(uint64_t cycle)
{
    __asm__ volatile(".byte 0x0f, 0x04; .short %c0" : : "i"(TWZ_M5_DEADLINE), "D"(cycle) : "rax");
}

/* Reads from the run's input file into memory that is resident and writable. */
static inline uint64_t twz_m5_read(void *data, uint64_t size, uint64_t offset)
{
    uint64_t count;
    __asm__ volatile(".byte 0x0f, 0x04; .short %c2; mov %%rax, %0; xor %%eax, %%eax; cpuid"
                     : "=r"(count), "+d"(offset)
                     : "i"(TWZ_M5_READ_FILE), "D"(data), "S"(size)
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

static inline void twz_m5_exit(void)
{
    __asm__ volatile(".byte 0x0f, 0x04; .short %c0"
                     :
                     : "i"(TWZ_M5_EXIT), "D"(0UL)
                     : "rax", "memory");
}

#endif
