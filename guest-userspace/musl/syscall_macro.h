/* Precedes each of musl's files. An assembler macro hides the instruction of the same name, so
 * every `syscall` becomes a call into twix while musl's source stays as it is. */
#include "../twix/entry/entry.h"

/* clang-format off */
#ifdef __ASSEMBLER__
/* musl's assembly files switch, share and unmap their stacks. */
.macro syscall
    lea .Lback\@(%rip), %rcx
    mov $(TWIX_JUMP), %r11d
    jmp *%r11
.Lback\@:
.endm
#else
#define TWIX_QUOTE(text) #text
#define TWIX_TEXT(number) TWIX_QUOTE(number)
__asm__(".macro syscall\n"
        "mov $(" TWIX_TEXT(TWIX_CALL) "), %ecx\n"
        "call *%rcx\n"
        ".endm");
#endif
