#ifndef KERNEL_TRAP_H
#define KERNEL_TRAP_H

#include <stdint.h>
#include <twz/abi/fault.h>

#define GENERAL_REGISTERS 15

struct trap_frame {
    union {
        struct {
            uint64_t rax, rcx, rdx, rbx, rbp, rsi, rdi, r8, r9, r10;
        };
        uint64_t general[GENERAL_REGISTERS]; /* in the order of struct twz_registers */
    };
    uint64_t vector, code;
    uint64_t rip, cs, rflags, rsp, ss;
};

void trap(struct trap_frame *frame);
void system_call(struct trap_frame *frame);
uint64_t timer_ticks(void);

void registers_of(const struct trap_frame *frame, struct twz_registers *registers);
void frame_for_user(struct trap_frame *frame, const struct twz_registers *registers);
/* Delivers a signal if one is due, drops the kernel's locks, and goes on from the frame. */
_Noreturn void leave_kernel(struct trap_frame *frame);
_Noreturn void resume_frame(const struct trap_frame *frame);
/* Ends the thread or the run. */
_Noreturn void unhandled(const struct twz_fault *fault);

#endif
