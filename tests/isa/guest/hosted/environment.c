/* Rounding, flushing to zero and exceptions, in SSE and in the x87 */
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <xmmintrin.h>

#include "parts.h"

#define FLUSH_TO_ZERO 0x8000
#define DENORMALS_ARE_ZERO 0x40
#define DENORMAL_OPERAND 2
#define MXCSR_MASKS_SHIFT 7

/* Dividing each pair raises its exception. */
static const struct {
    const char *name;
    int exception;
    double dividend, divisor;
    long double long_dividend, long_divisor;
} divisions[] = {
    {"invalid", FE_INVALID, 0, 0, 0, 0},
    {"denormal", DENORMAL_OPERAND, DBL_MIN / 4, 0.125, LDBL_MIN / 4, 0.125},
    {"zero", FE_DIVBYZERO, -2, 0, -2, 0},
    {"overflow", FE_OVERFLOW, DBL_MAX, 0.25, LDBL_MAX, 0.25},
    {"underflow", FE_UNDERFLOW, DBL_MIN, 7, LDBL_MIN, 7},
    {"inexact", FE_INEXACT, 2, 7, 2, 7},
};

/* The compiler would fold a division of its own, or move it past a change of mode. */
static double divide(double dividend, double divisor)
{
    __asm__ volatile("divsd %1, %0" : "+x"(dividend) : "x"(divisor) : "memory");
    return dividend;
}

static long double divide_long(long double dividend, long double divisor)
{
    __asm__ volatile("fdiv %%st(1), %%st; fwait" : "+t"(dividend) : "u"(divisor) : "memory");
    return dividend;
}

static uint64_t low_word(const void *number)
{
    uint64_t word;
    memcpy(&word, number, sizeof word);
    return word;
}

static void round_in(int mode)
{
    fesetround(mode);
    const double up = divide(2, 7), down = divide(-1, 10);
    const long double long_up = divide_long(2, 7), long_down = divide_long(-1, 10);
    const volatile long whole = lrint(divide(7, 2)), long_whole = lrintl(divide_long(-5, 2));
    const int seen = fegetround();
    fesetround(FE_TONEAREST);
    printf("mode %x: %lx %lx %lx %lx %ld %ld\n", seen, low_word(&up), low_word(&down),
           low_word(&long_up), low_word(&long_down), whole, long_whole);
}

static void flush_with(unsigned bits)
{
    const unsigned before = _mm_getcsr();
    _mm_setcsr(before | bits);
    const double result = divide(DBL_MIN, 7), operand = divide(DBL_MIN / 8, 0x1p-10);
    _mm_setcsr(before);
    printf("MXCSR with %x: %lx %lx\n", bits, low_word(&result), low_word(&operand));
}

void environment(void)
{
    round_in(FE_TONEAREST);
    round_in(FE_UPWARD);
    round_in(FE_DOWNWARD);
    round_in(FE_TOWARDZERO);
    flush_with(0);
    flush_with(FLUSH_TO_ZERO);
    flush_with(DENORMALS_ARE_ZERO);
    const int standard = FE_ALL_EXCEPT & ~DENORMAL_OPERAND;
    for (size_t n = 0; n < COUNT(divisions); n++) {
        fesetenv(FE_DFL_ENV);
        divide(divisions[n].dividend, divisions[n].divisor);
        const unsigned mxcsr = _mm_getcsr();
        const int raised = fetestexcept(standard);
        fesetenv(FE_DFL_ENV);
        divide_long(divisions[n].long_dividend, divisions[n].long_divisor);
        printf("%s: MXCSR %x, raised %x and %x\n", divisions[n].name, mxcsr, raised,
               fetestexcept(standard));
    }
    fesetenv(FE_DFL_ENV);
}

static void unmask(int exception)
{
    const uint16_t control = 0x37f & ~exception;
    __asm__ volatile("fninit; fldcw %0" : : "m"(control));
    _mm_setcsr(0x1f80 & ~(exception << MXCSR_MASKS_SHIFT));
}

void exceptions(void)
{
    catch_faults();
    for (size_t n = 0; n < COUNT(divisions); n++) {
        unmask(divisions[n].exception);
        ATTEMPT(divisions[n].name, NULL, divide(divisions[n].dividend, divisions[n].divisor));
        unmask(divisions[n].exception);
        ATTEMPT(divisions[n].name, NULL,
                divide_long(divisions[n].long_dividend, divisions[n].long_divisor));
    }
    unmask(FE_OVERFLOW);
    ATTEMPT("another is unmasked", NULL, divide(1, 0), divide_long(1, 0));
    fesetenv(FE_DFL_ENV);
}
