/* Where a program enters twix. Both entries follow Linux's convention: the number in RAX, arguments
 * in RDI, RSI, RDX, R10, R8 and R9, and only RAX, RCX and R11 changed. */
#ifndef TWIX_ENTRY_H
#define TWIX_ENTRY_H

/* mov $TWIX_CALL, %ecx; call *%rcx */
#define TWIX_CALL 0xc0001000
#define TWIX_CALL_LENGTH 7

/* For code with no stack to spare: lea back(%rip), %rcx; mov $TWIX_JUMP, %r11d; jmp *%r11 */
#define TWIX_JUMP 0xc0001100
#define TWIX_JUMP_LENGTH 16

#endif
