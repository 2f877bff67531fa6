/* Entered in long mode with the low 4 GiB identity-mapped, and no stack or IDT. */
#include "layout.h"

    .section .boot, "awx"
    .globl boot
boot:
    /* Borrow the loader's tables for the direct map and the kernel's own addresses. */
    mov %cr3, %rax
    mov (%rax), %rcx
    mov %rcx, 256 * 8(%rax)
    and $-4096, %rcx
    mov (%rcx), %rcx
    mov %rcx, top_directory + 510 * 8
    movq $top_directory + 3, 511 * 8(%rax)
    mov %rax, %cr3
    movabs $cores + KERNEL_STACK_SIZE, %rsp
    movabs $kernel_main, %rax
    call *%rax

    .balign 4096
top_directory:
    .zero 4096
