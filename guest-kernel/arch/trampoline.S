/* Takes a core from real mode to long mode. smp_start copies the first part to SMP_TRAMPOLINE. */
#include "smp.h"

#define COPY(label) (label - trampoline + SMP_TRAMPOLINE)
#define CODE_64 0x08
#define DATA 0x10
#define CODE_32 0x18

    .section .rodata
    .balign 8
    .globl trampoline, trampoline_end
    .code16
trampoline:
    lgdtl COPY(gdt_register)
    mov $0x11, %eax /* ET and PE, with the caches on */
    mov %eax, %cr0
    ljmpl $CODE_32, $COPY(protected_mode)

    .code32
protected_mode:
    mov $DATA, %eax
    mov %eax, %ds
    mov %eax, %es
    mov %eax, %ss
    mov $0x20, %eax /* PAE */
    mov %eax, %cr4
    mov $SMP_TABLES, %eax
    mov %eax, %cr3
    mov $0xc0000080, %ecx /* EFER */
    mov $0x900, %eax      /* NXE and LME */
    xor %edx, %edx
    wrmsr
    mov $0x80010011, %eax /* PG and WP as well */
    mov %eax, %cr0
    ljmpl $CODE_64, $COPY(long_mode)

    .code64
long_mode:
    movabs $in_kernel, %rax
    jmp *%rax

    .balign 8
gdt:
    .quad 0, 0x00af9b000000ffff, 0x00cf93000000ffff, 0x00cf9b000000ffff
gdt_register:
    .short gdt_register - gdt - 1
    .long COPY(gdt)
trampoline_end:

    .text
in_kernel:
    mov smp_cr3(%rip), %rax
    mov %rax, %cr3
    mov smp_stack(%rip), %rsp
    call smp_arrived
    ud2
