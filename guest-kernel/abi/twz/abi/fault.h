/* A signal, or a fault that the kernel cannot resolve, goes to user space: the kernel pushes a
 * twz_fault below the red zone, or on the thread's fault stack if it has one and is not on it, and
 * jumps to the thread's fault entry with its address in RDI. The x87 and SSE state is left as it
 * was. */
#ifndef TWZ_ABI_FAULT_H
#define TWZ_ABI_FAULT_H

#include <stdint.h>
#include <twz/abi/floating_point.h>

#define TWZ_VECTOR_DIVIDE 0
/* These two are traps: RIP and `pc` are after the instruction. */
#define TWZ_VECTOR_DEBUG 1
#define TWZ_VECTOR_BREAKPOINT 3
#define TWZ_VECTOR_INVALID_OPCODE 6
#define TWZ_VECTOR_STACK 12 /* an address that is not canonical, through RSP or RBP */
#define TWZ_VECTOR_GENERAL_PROTECTION 13
#define TWZ_VECTOR_PAGE_FAULT 14
/* The code of these two has the TWZ_FP_ exceptions that are raised and not masked. The x87 reports
 * one at its next instruction. */
#define TWZ_VECTOR_X87 16
#define TWZ_VECTOR_SSE 19
#define TWZ_VECTOR_SIGNAL 256 /* the code is its number */

/* A page fault's error code */
#define TWZ_PF_PRESENT 1U
#define TWZ_PF_WRITE 2U
#define TWZ_PF_USER 4U
#define TWZ_PF_FETCH 0x10U

struct twz_registers {
    uint64_t rax, rcx, rdx, rbx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15;
    uint64_t rip, rflags, rsp;
};

/* Why a page fault stayed unresolved */
enum twz_cause {
    TWZ_CAUSE_NONE,
    TWZ_CAUSE_NULL_PAGE,
    TWZ_CAUSE_EMPTY_SLOT,
    TWZ_CAUSE_NO_OBJECT,
    TWZ_CAUSE_DENIED,
    TWZ_CAUSE_UNMAPPED,
    TWZ_CAUSE_NO_MEMORY,
    TWZ_CAUSE_PAST_END, /* of a region's source */
};

struct twz_fault {
    /* If `depth` is not 0 the protected call was abandoned: RIP and RSP are where it would have
     * returned, and the other registers are 0. */
    struct twz_registers registers;
    uint64_t vector;
    uint64_t code;
    uint64_t address;
    uint64_t cause;
    uint64_t pc; /* of the faulting instruction */
    uint64_t depth;
};

#endif
