/* The SSE and SSE2 instructions that compilers emit, on awkward operands. Each line is a digest of
 * one form's results, so a difference names the instruction that an engine gets wrong. */
#include <math.h>
#include <stdint.h>

#include "../../../../workloads/lib/random.h"
#include "show.h"

#define CASES 24

typedef union {
    uint64_t words[2];
    double doubles[2];
    float floats[4];
} __attribute__((aligned(16))) vector;

/* COUNTS are small enough to shift by. */
enum { INTEGERS, COUNTS, SINGLES, DOUBLES, KINDS };
static vector operands[KINDS][CASES + 1];

static void make_operands(void)
{
    /* The one NaN is the one that arithmetic makes, so which operand's survives does not show. */
    static const double numbers[] = {
        2.5,  -0.5, 3.5,  0.0,      -0.0,    1e10,          -7.25, 0.49999999999999994, -1.5, 1e-40,
        3e19, 2.5,  -NAN, INFINITY, 8388609, -2147483648.5, 0.1};
    static const uint64_t words[] = {0,
                                     -1UL,
                                     0x8000800080008000,
                                     0x7fff80007f80ff01,
                                     0x7fffffff80000000,
                                     0x1000001000000001,
                                     0x00c8007f008000ff,
                                     0x00009000ffff9000};
    const size_t count = sizeof numbers / sizeof *numbers;
    for (size_t n = 0; n <= CASES; n++) {
        for (size_t lane = 0; lane < 4; lane++) {
            const uint64_t state = random_next(&random_state);
            operands[INTEGERS][n].words[lane % 2] =
                state >> 63 ? state ^ state >> 29 : words[(state >> 40) % 8];
            operands[COUNTS][n].words[lane % 2] = n % 2 ? state : n * n / 3;
            operands[SINGLES][n].floats[lane] = (float)numbers[(n + lane * 5) % count];
            operands[DOUBLES][n].doubles[lane % 2] = numbers[(n + lane % 2 * 5) % count];
        }
    }
}

typedef void form(vector *target, const vector *source, uint64_t *general);

static void digest(const char *text, int kind, form *run)
{
    uint64_t sum = 0;
    for (int n = 0; n < CASES; n++) {
        vector target = operands[kind][n];
        uint64_t general = operands[INTEGERS][n].words[1];
        run(&target, &operands[kind][n + 1], &general);
        const uint64_t results[] = {target.words[0], target.words[1], general};
        for (int word = 0; word < 3; word++)
            sum = (sum << 29 | sum >> 35) * 0x9e3779b97f4a7c15 + results[word];
    }
    for (; *text != 0; text++) { /* assemblers space the text differently */
        if (*text != ' ')
            putchar_unlocked(*text);
    }
    printf(" %x\n", (unsigned)(sum ^ sum >> 32));
}

/* The table and the code of every form. XMM0 is the target, XMM9 and (%rsi) the source, and RAX the
 * general register. */
struct entry {
    const char *text;
    form *run;
    long kind;
};
extern const struct entry forms[], forms_end[];

/* clang-format off */
__asm__(".pushsection .data\n .balign 8\n forms:\n .popsection\n"
        ".macro form kind, text:vararg\n"
        "  .pushsection .rodata\n 8: .asciz \"\\text\"\n .popsection\n"
        "  .pushsection .data\n .quad 8b, 9f, \\kind\n .popsection\n"
        "  .pushsection .text\n"
        "  9: movaps (%rdi), %xmm0; movaps (%rsi), %xmm9; mov (%rdx), %rax\n"
        "  \\text\n"
        "  movaps %xmm0, (%rdi); mov %rax, (%rdx); ret\n"
        "  .popsection\n"
        ".endm\n"
        ".macro binary kind, immediate, names:vararg\n"
        "  .irp name, \\names\n .irp source, %xmm9, %xmm0, (%rsi)\n"
        "  .ifc \\immediate, none\n form \\kind, \\name \\source, %xmm0\n"
        "  .else\n form \\kind, \\name $(\\immediate), \\source, %xmm0\n .endif\n"
        "  .endr\n .endr\n"
        ".endm\n"
        /* movq %xmm9, %xmm0 in the encoding that assemblers do not choose */
        ".macro store_movq\n .byte 0x66, 0x44, 0x0f, 0xd6, 0xc8\n .endm\n"
        ".macro flags name, source\n \\name \\source, %xmm0; setb %al; setp %ah; shl $16, %eax; \\name \\source, %xmm0; sete %al\n .endm\n"

        "binary 0, none, paddb, paddw, paddd, paddq, paddsb, paddsw, paddusb, paddusw, psubb, psubw\n"
        "binary 0, none, psubd, psubq, psubsb, psubsw, psubusb, psubusw, pavgb, pavgw, psadbw\n"
        "binary 0, none, pmullw, pmulhw, pmulhuw, pmuludq, pmaddwd, pminub, pmaxub, pminsw, pmaxsw\n"
        "binary 0, none, pcmpeqb, pcmpeqw, pcmpeqd, pcmpgtb, pcmpgtw, pcmpgtd, pand, pandn, por, pxor\n"
        "binary 0, none, andps, andnps, orps, xorps, andpd, andnpd, orpd, xorpd, movss, movsd, movq\n"
        "binary 0, none, packsswb, packssdw, packuswb, unpcklps, unpckhps, unpcklpd, unpckhpd\n"
        "binary 0, none, punpcklbw, punpcklwd, punpckldq, punpcklqdq, cvtdq2ps, cvtdq2pd\n"
        "binary 0, none, punpckhbw, punpckhwd, punpckhdq, punpckhqdq\n"
        "binary 1, none, psllw, pslld, psllq, psrlw, psrld, psrlq, psraw, psrad\n"
        ".irp order, 0x1b, 0xc6, 0x71\n binary 0, \\order, pshufd, pshuflw, pshufhw, shufps, shufpd\n .endr\n"
        ".irp name, psllw, pslld, psllq, pslldq, psrlw, psrld, psrlq, psrldq, psraw, psrad\n"
        "  .irp count, 0, 3, 8, 15, 31, 64\n form 0, \\name $(\\count), %xmm0\n .endr\n"
        ".endr\n"
        ".irp name, add, sub, mul, div, min, max, sqrt, cmpeq, cmplt, cmple, cmpunord, cmpneq, cmpnlt\n"
        "  binary 2, none, \\name\\()ss, \\name\\()ps\n binary 3, none, \\name\\()sd, \\name\\()pd\n"
        ".endr\n"
        "binary 2, none, cvtss2sd, cvtps2pd, cvtps2dq, cvttps2dq\n"
        "binary 3, none, cvtsd2ss, cvtpd2ps, cvtpd2dq, cvttpd2dq\n"
        ".irp source, %xmm9, (%rsi)\n"
        "  .irp to, %eax, %rax\n"
        "    form 2, cvtss2si \\source, \\to\n form 2, cvttss2si \\source, \\to\n"
        "    form 3, cvtsd2si \\source, \\to\n form 3, cvttsd2si \\source, \\to\n"
        "  .endr\n"
        "  form 2, flags ucomiss, \\source\n form 2, flags comiss, \\source\n"
        "  form 3, flags ucomisd, \\source\n form 3, flags comisd, \\source\n"
        ".endr\n"
        ".irp name, cvtsi2ss, cvtsi2sd\n"
        "  form 0, \\name %eax, %xmm0\n form 0, \\name %rax, %xmm0\n"
        "  form 0, \\name\\()l (%rsi), %xmm0\n form 0, \\name\\()q (%rsi), %xmm0\n"
        ".endr\n"
        ".irp name, pmovmskb, movmskps, movmskpd, movd\n form 0, \\name %xmm9, %eax\n .endr\n"
        ".irp name, movlps, movhps, movlpd, movhpd, movd\n form 0, \\name (%rsi), %xmm0\n .endr\n"
        ".irp name, movlhps, movhlps\n form 0, \\name %xmm9, %xmm0\n form 0, \\name %xmm0, %xmm0\n .endr\n"
        ".irp lane, 1, 6\n"
        "  form 0, pextrw $(\\lane), %xmm9, %eax\n"
        "  form 0, pinsrw $(\\lane), %eax, %xmm0\n form 0, pinsrw $(\\lane), (%rsi), %xmm0\n"
        ".endr\n"
        "form 0, movd %eax, %xmm0\n form 0, movq %rax, %xmm0\n form 0, movq %xmm9, %rax\n"
        "form 0, store_movq\n"
        ".pushsection .data\n forms_end:\n .popsection");
/* clang-format on */

void vectors(void)
{
    make_operands();
    for (const struct entry *each = forms; each != forms_end; each++)
        digest(each->text, (int)each->kind, each->run);
}
