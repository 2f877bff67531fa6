/* Ways into and out of the kernel. Each builds a struct trap_frame. */
#include <twz/abi/files.h>

#include "layout.h"

#define ENOSYS 38

.macro save_registers
    .irp name, r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp, rbx, rdx, rcx, rax
    push %\name
    .endr
.endm

.macro restore_registers
    .irp name, rax, rcx, rdx, rbx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    pop %\name
    .endr
.endm

/* For gdb, whose backtrace then goes on in what was interrupted. It must cover the instruction
 * after the call, and is exact only up to there. */
.macro describe_frame
    .cfi_startproc
    .cfi_signal_frame
    .cfi_def_cfa %rsp, 0
    .set place, 0
    .irp name, rax, rcx, rdx, rbx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    .cfi_offset %\name, place
    .set place, place + 8
    .endr
    .cfi_offset %rip, place + 16
    .cfi_offset %rsp, place + 40
.endm

    .text
    .balign VECTOR_STUB_SIZE
    .globl vector_stubs
vector_stubs:
    .set vector, 0
    .rept VECTOR_STUBS
    .balign VECTOR_STUB_SIZE
    .if !(vector == 8 || (vector >= 10 && vector <= 14) || vector == 17)
    push $0 /* where the others have an error code */
    .endif
    push $vector
    jmp trap_entry
    .set vector, vector + 1
    .endr

    .globl gate_entry
gate_entry:
    push $0
    push $0x80
trap_entry:
    save_registers
    cld
    describe_frame
    mov %rsp, %rdi
    call trap
trap_return:
    restore_registers
    .cfi_endproc
    add $16, %rsp
    iretq

    .globl resume_frame
resume_frame:
    mov %rdi, %rsp
    jmp trap_return

    /* Each core has an entry of its own, so none needs swapgs to find its stack. */
    .balign SYSCALL_STUB_SIZE
    .globl syscall_stubs
syscall_stubs:
    .set core, 0
    .rept TWZ_MAX_CORES
    .balign SYSCALL_STUB_SIZE
    cmp $TWZ_SYS_FILES, %rax
    je 1f
    mov %rsp, cores + (core + 1) * KERNEL_STACK_SIZE - 16(%rip)
    mov $cores + (core + 1) * KERNEL_STACK_SIZE, %rsp
    push $SELECTOR_USER_DATA
    sub $8, %rsp
    push %r11
    push $SELECTOR_USER_CODE
    push %rcx
    sub $16, %rsp
    save_registers
    describe_frame
    mov %rsp, %rdi
    call system_call
    restore_registers
    .cfi_endproc
    mov 40(%rsp), %rsp
    sysretq
1:  mov cores + core * KERNEL_STACK_SIZE + CORE_PROTECTED_STACK(%rip), %r8
    jmp files_call
    .set core, core + 1
    .endr

/* The least that a system call needs. The stack starts as jmpp leaves it. */
files_call:
    mov files_syscall_entry(%rip), %rax
    test %rax, %rax
    jz 1f
    mov %rsp, -8(%r8)
    lea -8(%r8), %rsp
    push %rcx
    push %r11
    push %r11
    mov %r10, %rcx
    sti
    call *%rax
    cli
    .irp name, edx, esi, edi, r8d, r9d, r10d
    xor %\name, %\name
    .endr
    mov (%rsp), %r11
    mov 16(%rsp), %rcx
    mov 24(%rsp), %rsp
    sysretq
1:  mov $-ENOSYS, %rax
    sysretq
