/* Tries a gem5 that twzsim was not tested with. It runs on that gem5 with no kernel, and on the
 * host, and each prints a digest for every instruction below. Most are those that keep gem5's
 * microcode. */
#include <stdint.h>

#define ALL_FLAGS 0x8d5UL
#define BUT_AF 0x8c5UL
#define CARRIES 0x801UL

static const uint64_t values[] = {0,
                                  1,
                                  0x7f,
                                  0x80,
                                  0xffff,
                                  0x8000,
                                  0x7fffffff,
                                  0x8000000fUL,
                                  1UL << 63,
                                  -7UL,
                                  0x3ff8000040490fdb,
                                  0x0123456789abcdef};
#define VALUES (sizeof values / sizeof *values)

static void print(const char *text, uint64_t size);

static void report(const char *text, uint64_t size, uint64_t digest)
{
    char digits[18] = {[0] = ' ', [17] = '\n'};
    for (int place = 16; place > 0; place--, digest >>= 4)
        digits[place] = "0123456789abcdef"[digest & 15];
    print(text, size);
    print(digits, sizeof digits);
}

/* The text has RAX, RDX, RCX and the memory at RSI, and starts with the flags of a comparison. */
#define CHECK(text, defined)                                                                       \
    do {                                                                                           \
        uint64_t digest = 0;                                                                       \
        for (unsigned pair = 0; pair < VALUES * VALUES; pair++) {                                  \
            uint64_t a = values[pair / VALUES], c = values[pair % VALUES], d = ~a, flags;          \
            uint64_t memory[2] = {c, a}, *cursor = memory;                                         \
            __asm__ volatile("cmp %%rax, %%rcx;" text "; pushfq; pop %%rdi"                        \
                             : "+a"(a), "+c"(c), "+d"(d), "+S"(cursor), "=D"(flags), "+m"(memory)  \
                             :                                                                     \
                             : "cc");                                                              \
            const uint64_t results[] = {a, c, d, memory[0], memory[1], flags & (defined)};         \
            for (unsigned each = 0; each < 6; each++)                                              \
                digest = (digest ^ digest >> 29 ^ results[each]) * 0x9e3779b97f4a7c15;             \
        }                                                                                          \
        report(text, sizeof(text) - 1, digest);                                                    \
    } while (0)

static void check_all(void)
{
    CHECK("add %%rcx, %%rax; adc %%cl, %%dh", ALL_FLAGS);
    CHECK("sub (%%rsi), %%eax; sbb %%ax, 8(%%rsi)", ALL_FLAGS);
    CHECK("and %%ecx, %%eax; or %%ah, %%cl; xor %%rdx, (%%rsi)", BUT_AF);
    CHECK("inc %%eax; decw (%%rsi); not %%dl; neg %%rcx", ALL_FLAGS);
    CHECK("lock add %%eax, (%%rsi); lock xadd %%rcx, 8(%%rsi)", ALL_FLAGS);
    CHECK("mul %%rcx", CARRIES);
    CHECK("imulb (%%rsi); imul $-3, %%ecx, %%edx", CARRIES);
    CHECK("or $2, %%rcx; and $-2, %%rcx; cqo; idiv %%rcx", 0);
    CHECK("movsbq %%cl, %%rax; movzwl 2(%%rsi), %%edx; movslq %%ecx, %%rcx", ALL_FLAGS);
    CHECK("lea -5(%%rax, %%rcx, 8), %%edx; cwtl", ALL_FLAGS);
    CHECK("cmovl %%ecx, %%eax; setbe %%dh; seto (%%rsi)", ALL_FLAGS);
    CHECK("jg 1f; not %%rax; 1: jp 2f; not %%rdx; 2:", ALL_FLAGS);
    CHECK("push %%rax; pushq (%%rsi); call 1f; jmp 2f; 1: ret; 2: pop %%rdx; pop %%rcx", ALL_FLAGS);
    CHECK("lea 8(%%rsi), %%rdi; and $7, %%ecx; rep movsb", BUT_AF);
    CHECK("sar %%cl, %%rax; shld $5, %%eax, (%%rsi)", 0xc5);
    CHECK("movdqu (%%rsi), %%xmm0; packsswb %%xmm0, %%xmm0; movdqu %%xmm0, (%%rsi)", ALL_FLAGS);
    CHECK("cvtsi2sd %%rax, %%xmm0; mulsd (%%rsi), %%xmm0; movq %%xmm0, %%rdx", ALL_FLAGS);
    CHECK("fildq (%%rsi); fsqrt; fstpt (%%rsi)", ALL_FLAGS);
}

#if __STDC_HOSTED__
#include <stdio.h>

static void print(const char *text, uint64_t size)
{
    fwrite(text, 1, size, stdout);
}

int main(void)
{
    check_all();
}
#else
#include <twz/m5ops.h>

void run(void);
__asm__(".globl _start\n_start: mov $0x100000, %esp; call run");

static void print(const char *text, uint64_t size)
{
    twz_m5_append(TWZ_STREAM_CONSOLE, text, size);
}

void run(void)
{
    check_all();
    twz_m5_stop();
}
#endif
