/* Division, double shifts and bit counts, with operands in memory and at their edges. */
#include "parts.h"

/* An operand that is a static variable is addressed from RIP. */
static int64_t divisor;
static uint64_t window;

static void divide(int64_t dividend, int64_t by)
{
    divisor = by;
    int16_t both = (int16_t)dividend;
    __asm__("idivb %1" : "+a"(both) : "m"(divisor) : "cc");
    int16_t word = (int16_t)dividend, word_rest;
    __asm__("cwtd; idivw %2" : "+a"(word), "=&d"(word_rest) : "m"(divisor) : "cc");
    int32_t half = (int32_t)dividend, half_rest;
    __asm__("cltd; idivl %2" : "+a"(half), "=&d"(half_rest) : "m"(divisor) : "cc");
    int64_t whole = dividend * (1L << 40), rest;
    __asm__("cqto; idivq (%2)" : "+a"(whole), "=&d"(rest) : "r"(&divisor), "m"(divisor) : "cc");
    printf("%ld by %ld: %hx, %d %d, %d %d, %ld %ld\n", dividend, by, (uint16_t)both, word,
           word_rest, half, half_rest, whole, rest);
}

static void shift_in(uint64_t next)
{
    window = 0x0123456789abcdef;
    __asm__("shldq $12, %1, %0" : "+m"(window) : "r"(next) : "cc");
    const uint64_t left = window;
    __asm__("shrdl $5, %k1, %0" : "+m"(window) : "r"(next) : "cc");
    uint64_t turned;
    __asm__("rorx $20, %1, %0" : "=r"(turned) : "m"(window));
    printf("shifted %lx %lx %lx\n", left, window, turned);
}

/* bsf and bsr, which have the same opcodes, would leave the 99 for a zero. */
static void count_bits(uint64_t value)
{
    uint64_t trailing = 99, leading = 99, narrow = 99, ones = 99;
    char is_zero;
    __asm__("tzcnt %2, %0" : "+r"(trailing), "=@ccc"(is_zero) : "r"(value));
    __asm__("lzcnt %1, %0" : "+r"(leading) : "m"(value) : "cc");
    __asm__("tzcnt %w1, %w0" : "+r"(narrow) : "r"(value) : "cc");
    __asm__("popcnt %k1, %k0" : "+r"(ones) : "r"(value) : "cc");
    printf("%lx counts %lu %d %lu %lu %lu\n", value, trailing, is_zero, leading, narrow, ones);
}

/* With flags for x86-64-v2 and BMI, the compiler finds SSE4, shlx, andn and movbe for these. */
static __attribute__((noinline)) uint64_t mix(int32_t *values, size_t count, unsigned shift)
{
    for (size_t n = 0; n < count; n++) {
        const int32_t product = values[n] * (int16_t)values[n];
        values[n] = product < values[n] ? product : values[n];
    }
    uint64_t sum = 0;
    for (size_t n = 0; n < count; n++) {
        const uint64_t swapped = __builtin_bswap32(values[n]);
        sum = (sum << shift | sum >> 40) + (~sum & swapped) + __builtin_popcountl(sum & (sum - 1));
    }
    return sum;
}

void integers(void)
{
    static const int64_t pairs[][2] = {{1000, 13}, {-1000, 13}, {1000, -13}, {-1000, -13},
                                       {-5, 9},    {0, -1},     {-128, 1},   {16129, -127}};
    for (size_t n = 0; n < COUNT(pairs); n++)
        divide(pairs[n][0], pairs[n][1]);
    shift_in(0xfedc000000000015);
    static const uint64_t counted[] = {0, 1, 0x500000, 0xf0000000f0, 1UL << 63};
    for (size_t n = 0; n < COUNT(counted); n++)
        count_bits(counted[n]);

    static volatile unsigned shift = 3, count = 40;
    int32_t values[40];
    for (int n = 0; n < 40; n++)
        values[n] = (n - 17) * 1237;
    printf("mixed %lx\n", mix(values, count, shift));
}
