/* Runs generated forms, and writes their records to standard output.
 *
 *     harness FIRST BATCH      starts at form FIRST, and writes after every BATCH forms
 *
 * RSP walks through the records, so a form may use any register, and signals have their own stack.
 * A record starts with the flags and the outcome, whose bytes are: the signal, its si_code, the
 * distance from its RIP to `resume`, the faults repaired, and 32 bits of a SIGSEGV's address. */
    .intel_syntax noprefix

    .set SYS_WRITE, 1
    .set SYS_MPROTECT, 10
    .set SYS_SIGACTION, 13
    .set SYS_SIGRETURN, 15
    .set SYS_CLONE, 56
    .set SYS_SIGALTSTACK, 131
    .set SYS_ARCH_PRCTL, 158
    .set SYS_EXIT_GROUP, 231
    .set ARCH_SET_FS, 0x1002
    .set SIGSEGV, 11
    .set SA_INFO_RESTORER_ONSTACK, 0x0c000004
    .set CLONE_A_THREAD, 0x10f00
    .set INFO_CODE, 8
    .set INFO_ADDRESS, 16
    .set CONTEXT_RIP, 168
    .set PAGE, 4096
    .set READ_WRITE, 3
    .set STACK_SIZE, 65536

.macro system number, first, second, third
    mov rdi, \first
    mov rsi, \second
    mov rdx, \third
    mov eax, \number
    syscall
    test rax, rax
    js fail
.endm

/* The page faults once, if the rights forbid the access. */
.macro protect page, rights
    mov qword ptr [rip+protected], \page
    system SYS_MPROTECT, \page, PAGE, \rights
.endm

.macro unprotect
    cmp qword ptr [rip+protected], 0
    je .Lopen\@
    system SYS_MPROTECT, [rip+protected], PAGE, READ_WRITE
    mov qword ptr [rip+protected], 0
.Lopen\@:
.endm

/* From the text at RSI to RAX */
.macro parse
    xor eax, eax
.Ldigit\@:
    movzx ecx, byte ptr [rsi]
    lea rax, [rax+rax*4]
    lea rax, [rcx+rax*2-'0']
    inc rsi
    cmp byte ptr [rsi], 0
    jne .Ldigit\@
.endm

    .text
    .globl _start
_start:
    mov rsi, [rsp+24]
    parse
    mov [rip+batch], rax
    mov [rip+unwritten], rax
    mov rsi, [rsp+16]
    parse
    mov rbx, rax
    system SYS_SIGALTSTACK, "offset alternate", 0, 0
    mov r10d, 8
    .irp signal, 4, 5, 7, 8, SIGSEGV
    system SYS_SIGACTION, \signal, "offset action", 0
    .endr
    system SYS_ARCH_PRCTL, ARCH_SET_FS, fs_base, 0
    system SYS_MPROTECT, "offset read_only", PAGE, 1
    system SYS_MPROTECT, "offset absent", PAGE, 0
    .if racing
    system SYS_CLONE, CLONE_A_THREAD, "offset rival_stack", 0
    jz rival
1:  pause
    cmp byte ptr [rip+rival_started], 0
    je 1b
    .endif
    mov esp, [starts+rbx*8]
    mov [rip+written], rsp
    mov eax, [starts+rbx*8+4]
    jmp rax

/* Takes the lines on both sides of the seam, and changes nothing in them. */
rival:
    mov byte ptr [rip+rival_started], 1
1:  lock or qword ptr [rip+seam-8], 0
    lock or qword ptr [rip+seam+16], 0
    jmp 1b

/* A form ends here, with the next one in RBX. */
next:
    dec qword ptr [rip+unwritten]
    jz flush
    jmp rbx
flush:
    cld
    mov rdx, rsp
    sub rdx, [rip+written]
    jz 1f
    system SYS_WRITE, 1, [rip+written], rdx
    add [rip+written], rax
    jmp flush
1:  mov rax, [rip+batch]
    mov [rip+unwritten], rax
    jmp rbx

finish:
    mov ebx, offset 1f
    jmp flush
1:  xor edi, edi
    jmp 2f
fail:
    mov edi, 1
2:  mov eax, SYS_EXIT_GROUP
    syscall

handler:
    mov r8, [rip+outcome]
    mov rax, [rsi+INFO_ADDRESS]
    cmp edi, SIGSEGV
    jne 2f
    mov rcx, rax
    and rcx, -PAGE
    jz 1f
    cmp rcx, [rip+protected]
    jne 1f
    inc byte ptr [r8+3]
    unprotect
    ret
1:  mov [r8+4], eax
2:  cmp byte ptr [r8], 0
    jne fail /* saving the results faults too */
    mov [r8], dil
    mov eax, [rsi+INFO_CODE]
    mov [r8+1], al
    mov rax, [rip+resume]
    mov rcx, [rdx+CONTEXT_RIP]
    mov [rdx+CONTEXT_RIP], rax
    sub eax, ecx
    mov [r8+2], al
    ret

restorer:
    mov eax, SYS_SIGRETURN
    syscall

    .data
    .balign 64
action: .quad handler, SA_INFO_RESTORER_ONSTACK, restorer, 0
alternate: .quad signal_stack, 0, STACK_SIZE
batch: .quad 0
unwritten: .quad 0
written: .quad 0
outcome: .quad 0 /* its address, in the present record */
resume: .quad 0 /* where the present form saves its results */
protected: .quad 0
final_rsp: .quad 0
rival_started: .quad 0

    .bss
    .balign 64
signal_stack: .skip STACK_SIZE
    .skip PAGE
rival_stack:

    .section .arena, "aw"
    .skip PAGE
seam: .skip 2 * PAGE
read_only: .skip 2 * PAGE
absent: .skip PAGE
