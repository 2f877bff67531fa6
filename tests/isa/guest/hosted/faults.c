/* The signals for the processor's faults and traps */
#include <sys/mman.h>
#include <ucontext.h>

#include "parts.h"

#define NOT_CANONICAL 0x00f0000000000000UL

static void divisions(void)
{
    static volatile int32_t least = INT32_MIN, minus_one = -1, quotient;
    static volatile int64_t wide_least = INT64_MIN, rest;
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): the fault is what is tested */
    ATTEMPT("by zero", NULL, quotient = least / (minus_one + 1));
    ATTEMPT("least by -1", NULL, quotient = least / minus_one);
    ATTEMPT("its wide remainder", NULL, rest = wide_least % minus_one);
    ATTEMPT("256 in a byte", NULL,
            __asm__ volatile("mov $768, %%ax; divb %b0" : : "c"(3) : "rax", "cc"));
    ATTEMPT("255 in a byte", NULL,
            __asm__ volatile("mov $767, %%ax; divb %b0" : : "c"(3) : "rax", "cc"));
    printf("unchanged %d %ld\n", quotient, rest);
}

#define ON(address, assembly)                                                                      \
    __asm__ volatile("" assembly : : "D"(address) : "rax", "rdx", "xmm0", "cc", "memory")

static void addresses(void)
{
    uint8_t *pages = new_pages(2, PROT_READ | PROT_WRITE);
    memset(pages + PAGE - 16, 0x11, 32);
    mprotect(pages + PAGE, PAGE, PROT_READ);
    ATTEMPT("null", NULL, ON(24UL, "mov (%0), %%eax"));
    ATTEMPT("not canonical", NULL, ON(NOT_CANONICAL, "mov (%0), %%eax"));
    ATTEMPT("not canonical from RBP", NULL,
            __asm__ volatile("xchg %0, %%rbp; mov (%%rbp), %%eax; xchg %0, %%rbp" : : "D"(
                NOT_CANONICAL) : "rax"));
    ATTEMPT("misaligned paddd", pages, ON(pages + 4, "paddd (%0), %%xmm0"));
    ATTEMPT("misaligned movaps", pages, ON(pages + 8, "movaps %%xmm0, (%0)"));
    ATTEMPT("misaligned movups", pages, ON(pages + 8, "movups %%xmm0, (%0)"));
    ATTEMPT("misaligned cmpxchg16b", pages, ON(pages + 8, "lock cmpxchg16b (%0)"));
    ATTEMPT("store that straddles", pages, ON(pages + PAGE - 3, "movq $0, (%0)"));
    printf("before the seam %x %x\n", pages[PAGE - 3], pages[PAGE - 1]);
    ATTEMPT("unequal cmpxchg", pages, ON(pages + PAGE, "xor %%eax, %%eax; cmpxchg %%edx, (%0)"));
}

static void show_last_byte(int number, siginfo_t *info, void *context)
{
    const uint8_t *next = (uint8_t *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    printf("signal %d, code %d, after %x\n", number, info->si_code, next[-1]);
}

static void traps(void)
{
    ATTEMPT("ud2", NULL, __asm__ volatile("ud2"));
    ATTEMPT("hlt", NULL, __asm__ volatile("hlt"));
    ATTEMPT("int3", NULL, __asm__ volatile("int3"));
    ATTEMPT("int1", NULL, __asm__ volatile(".byte 0xf1"));
    ATTEMPT("int 13", NULL, __asm__ volatile("int $13"));
    const struct sigaction goes_on = {.sa_sigaction = show_last_byte, .sa_flags = SA_SIGINFO};
    sigaction(SIGTRAP, &goes_on, NULL);
    signal(SIGILL, SIG_DFL); /* the last attempt's escape would lead here again */
    signal(SIGSEGV, SIG_DFL);
    __asm__ volatile("int3; .byte 0xcd, 3, 0xf1" : : : "memory");
}

void faults(void)
{
    catch_faults();
    divisions();
    addresses();
    traps();
}
