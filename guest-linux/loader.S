/* The engines start here, in long mode with the low 4 GiB mapped. scripts/twzsim/linux/boot.py has
 * laid out the rest: at IMAGE, the kernel's entry and the MP floating pointer; then boot_params. */
#define IMAGE 0xff0000
#define MP_POINTER 0x10 /* in the first KiB, where Linux looks first */

    .globl _start
_start:
    mov IMAGE + 16, %rax
    mov %rax, MP_POINTER
    mov IMAGE + 24, %rax
    mov %rax, MP_POINTER + 8
    mov $(IMAGE + 0x1000), %esi
    jmp *IMAGE
