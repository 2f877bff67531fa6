/* The ways into and out of twix, and its accesses to a program's memory.
 *
 * twix runs on a stack of its own for each thread. A signal that arrives meanwhile only sets
 * `attention`, which each way out tests. delivery.c moves a thread that is interrupted between that
 * test and its last instruction back to the test, so those stretches must bear repeating. */
#include "entry.h"
#include "task.h"

#define CALL_LIMIT 512
#define PLAIN_FLAGS 0x202
#define ENAMETOOLONG 36

.macro label name
    .globl \name
    .hidden \name
\name:
.endm

.macro switch_stack
    mov %rsp, %gs:THREAD_USER_RSP
    mov %gs:THREAD_SELF, %rsp
.endm

/* Lets gdb's backtrace cross to the program's stack. The return address is there, or else it is
 * the first of the `pushed` bytes here. The escapes are DWARF expressions on RSP. */
.macro describe_frame pushed
    .cfi_startproc
    .cfi_signal_frame
    .if \pushed == 0
    .cfi_escape 0x0f, 7, 0x77, 48, 0x23, THREAD_USER_RSP, 0x06, 0x23, 8
    .else
    .cfi_escape 0x0f, 5, 0x77, 48, 0x23, \pushed + THREAD_USER_RSP, 0x06
    .cfi_escape 0x10, 16, 2, 0x77, 48 + \pushed - 8
    .endif
.endm

.macro dispatch pushed
    mov %rax, %gs:THREAD_NUMBER
    .irp register, rdi, rsi, rdx, r10, r8, r9
    push %\register
    .endr
    mov %r10, %rcx
    cmp $CALL_LIMIT, %rax
    jae 2f
    lea calls(%rip), %r11
    mov (%r11, %rax, 8), %rax
    test %rax, %rax
    jz 2f
    describe_frame \pushed
    call *%rax
1:  .irp register, r9, r8, r10, rdx, rsi, rdi
    pop %\register
    .endr
    .cfi_endproc
    .pushsection .text
2:  call missing_call
    jmp 1b
    .popsection
.endm

    .section .twix.entry, "ax"
label twix_call
    switch_stack
    dispatch 0
label call_check
    cmpl $0, %gs:THREAD_ATTENTION
    jne 3f
    mov %gs:THREAD_USER_RSP, %rsp
    ret
label call_end
3:  mov %gs:THREAD_USER_RSP, %rcx
    mov (%rcx), %rcx
    addq $8, %gs:THREAD_USER_RSP
    mov $PLAIN_FLAGS, %r11d
    movl $TWIX_CALL_LENGTH, %gs:THREAD_LENGTH
    jmp attend

    .org TWIX_JUMP - TWIX_CALL
label twix_jump
    mov $PLAIN_FLAGS, %r11d
    movl $TWIX_JUMP_LENGTH, %gs:THREAD_LENGTH
    jmp 4f
/* The kernel sends an unmodified program's `syscall` here. */
label twix_reflected
    movl $2, %gs:THREAD_LENGTH
    cld
4:  switch_stack
    push %rcx
    push %r11
    dispatch 16
    pop %r11
    pop %rcx
label jump_check
    mov %gs:THREAD_SELF, %rsp
    cmpl $0, %gs:THREAD_ATTENTION
    jne attend
    push %r11
    popfq
    mov %gs:THREAD_USER_RSP, %rsp
    jmp *%rcx
label jump_end

/* Builds a struct twz_registers. */
attend:
    mov %gs:THREAD_SELF, %rsp
    pushq %gs:THREAD_USER_RSP
    .irp register, r11, rcx, r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp, rbx, rdx, rcx, rax
    push %\register
    .endr
    mov %rsp, %rdi
    call after_call

/* long resume(registers, TWZ_SYS_RESUME) gives 0 if attention is needed, or the kernel's refusal. */
label resume
    xor %eax, %eax
    cmpl $0, %gs:THREAD_ATTENTION
    jne resume_end
    mov %esi, %eax
    syscall
label resume_end
    ret

label twix_fault_entry
    cld
    and $-16, %rsp
    call handle_fault

label twix_start
    mov %rsp, %rdi
    and $-16, %rsp
    call start

/* After a fault from here to guarded_return, the thread goes on there with an error in RAX. */
label guarded_start
label copy
    cmp $256, %rdx
    jb 2f
    mov %rdx, %rcx
    shr $3, %rcx
    rep movsq
    and $7, %edx
    jmp 3f
1:  mov (%rsi), %rax
    mov %rax, (%rdi)
    add $8, %rsi
    add $8, %rdi
    sub $8, %rdx
2:  cmp $8, %rdx
    jae 1b
3:  test %edx, %edx
    jz 5f
4:  movzbl (%rsi), %eax
    mov %al, (%rdi)
    add $1, %rsi
    add $1, %rdi
    sub $1, %edx
    jnz 4b
5:  xor %eax, %eax
    ret

label clear
    xor %eax, %eax
    mov %rsi, %rcx
    shr $3, %rcx
    rep stosq
    mov %esi, %ecx
    and $7, %ecx
    rep stosb
    ret

label swap_word
    mov %esi, %eax
    lock cmpxchg %edx, (%rdi)
    mov %eax, %eax
    ret

label copy_text
    xor %eax, %eax
1:  cmp %rdx, %rax
    jae 2f
    movzbl (%rsi, %rax), %ecx
    mov %cl, (%rdi, %rax)
    test %ecx, %ecx
    jz guarded_return
    add $1, %rax
    jmp 1b
2:  mov $-ENAMETOOLONG, %rax
label guarded_return
    ret

/* A call that no file defines has 0 here. */
    .section .rodata
    .balign 8
    .altmacro
.macro table_entry number
    .weak twix_call_\number
    .quad twix_call_\number
.endm
calls:
    .set each, 0
    .rept CALL_LIMIT
    table_entry %each
    .set each, each + 1
    .endr
