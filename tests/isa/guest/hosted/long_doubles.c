/* long double through the compiler, its support routines and the C library */
#include <complex.h>
#include <float.h>
#include <math.h>
#include <stddef.h>

#include "parts.h"

#define EXACT(expression) exact(#expression, expression)
/* Libraries and processors differ in the last bits. This is still more than a double holds. */
#define NEAR(expression) printf("%s: %.17Lg\n", #expression, expression)

/* The libraries' %La differ, and a decimal with a large exponent takes long to print. */
static void exact(const char *text, long double value)
{
    struct {
        uint64_t significand;
        uint16_t exponent;
    } bits;
    memcpy(&bits, &value, 10);
    printf("%s: %04x %016lx\n", text, bits.exponent, bits.significand);
}

void long_doubles(void)
{
    static volatile long double one = 1, seven = 7, huge = 0x1.8p9000L, odd = 0x1p64L - 59;
    static volatile uint64_t most = UINT64_MAX;
    printf("%zu bytes, aligned to %zu and %zu; %d bits to 2^%d\n", sizeof(long double),
           _Alignof(long double), _Alignof(max_align_t), LDBL_MANT_DIG, LDBL_MAX_EXP);
    EXACT(one + LDBL_EPSILON);
    EXACT(one / seven * huge - huge);
    EXACT(LDBL_MIN / seven);
    EXACT((long double)most);
    EXACT((long double)((unsigned __int128)most * (most - 1234)));
    EXACT(cimagl((one + seven * I) * (odd - one * I)));
    EXACT(sqrtl(seven));
    EXACT(fmodl(odd, 1000));
    EXACT(fmodl(huge, seven));
    EXACT(remainderl(odd, seven));
    EXACT(floorl(-odd / 4));
    EXACT(ceill(odd / 4));
    EXACT(truncl(odd / 8));
    EXACT(rintl(odd / 2));
    EXACT(nextafterl(seven, 0));
    EXACT(scalbnl(seven, -16400));
    EXACT(strtold("0.3", NULL));
    EXACT(strtold("-18446744073709551557e-30", NULL));
    NEAR(expl(seven));
    NEAR(exp2l(one / seven));
    NEAR(expm1l(one / odd));
    NEAR(logl(huge));
    NEAR(log1pl(one / odd));
    NEAR(atan2l(one, -seven));
    NEAR(sinl(seven));
    NEAR(powl(seven, one / 3));
    printf("%lu %lld %d\n", (uint64_t)odd, llrintl(-odd / 4), odd - 1 < odd);
    printf("%.0Lf %.22Lf %.20f\n", odd, one / seven, (double)(one / seven));
    printf("%.9g %.17g\n", strtof("16777217.0000001", NULL), strtod("9007199254740993.01", NULL));
}
