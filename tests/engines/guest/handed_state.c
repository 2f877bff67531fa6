/* Prints registers of every kind that it set before the end of its set-up. With HOST defined it
 * makes no mark, so that the host can say what it must print. */
#include <stdint.h>
#include <stdio.h>

#ifdef HOST
#define MARK ""
#else
#define MARK ".byte 0x0f, 0x04, 0x52, 0\n" /* m5_switch_cpu, which changes only RAX */
#endif

static __thread volatile int own = 7;
static _Alignas(16) uint8_t saved[512];
static uint64_t general[16];

int main(void)
{
    static const uint32_t mxcsr = 0x7f80; /* rounding towards zero */
    static const uint16_t control = 0x0b7f;
    own = 42;
    __asm__ volatile("ldmxcsr %2; fldcw %3; fldpi; fld1; fldl2e; fdiv %%st(2), %%st\n"
                     ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
                     "movabs $0x0123456789abcdef * (\\n + 1), %%rax\n"
                     "movq %%rax, %%xmm\\n; pshufd $0x14, %%xmm\\n, %%xmm\\n\n"
                     ".endr\n"
                     "divss %%xmm2, %%xmm1\n"
                     ".irp n, 8,9,10,11,12,13,14,15\n"
                     "mov $-\\n, %%r\\n\n"
                     ".endr\n"
                     "mov $0x7f, %%dl; add $1, %%dl; stc; std\n" MARK
                     "lea -128(%%rsp), %%rsp; pushfq; pop %%rax; lea 128(%%rsp), %%rsp; cld\n"
                     "and $0xcd5, %%eax; mov %%rax, (%1); fxsave (%0); fninit\n"
                     ".irp n, 8,9,10,11,12,13,14,15\n"
                     "mov %%r\\n, 8 * \\n(%1)\n"
                     ".endr\n"
                     :
                     : "b"(saved), "c"(general), "m"(mxcsr), "m"(control)
                     : "rax", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0",
                       "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9",
                       "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "memory", "cc");
    /* CPUs differ in the last instruction's address, and in the mask of MXCSR. */
    for (int at = 0; at < 416; at++)
        if (at < 5 || (at >= 24 && at < 28) || (at >= 32 && at < 74) || at >= 160)
            printf("%02x", saved[at]);
    for (int number = 0; number < 16; number++)
        printf(" %lx", general[number]);
    printf(" %d\n", own);
    return 0;
}
