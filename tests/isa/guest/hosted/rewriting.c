/* Code that is rewritten through its own address runs as it now is, with nothing in between. */
#include <sys/mman.h>

#include "parts.h"

#define RETURN 0xc3
#define MOVE_TO_EAX 0xb8

static int call(volatile uint8_t *code)
{
    __asm__ volatile("" : : : "memory");
    return ((int (*)(void))(uintptr_t)code)();
}

static void write_code(volatile uint8_t *place, const uint8_t *code, size_t size)
{
    for (size_t n = 0; n < size; n++)
        place[n] = code[n];
}

static void change_a_constant(const char *where, volatile uint8_t *place)
{
    printf("%s:", where);
    int results[6];
    write_code(place, (uint8_t[]){MOVE_TO_EAX, 0, 0, 0, 0, RETURN}, 6);
    for (size_t round = 0; round < COUNT(results); round++) {
        place[4] = round;
        results[round] = call(place) >> 24;
    }
    for (size_t round = 0; round < COUNT(results); round++)
        printf(" %d", results[round]);
    putchar('\n');
}

static void change_lengths(volatile uint8_t *place)
{
    static const uint8_t versions[][8] = {
        {MOVE_TO_EAX, 7, 1, 0, 0, RETURN},
        {0x31, 0xc0, 0xb0, 9, RETURN},       /* xor %eax, %eax; mov $9, %al */
        {0x6a, 5, 0x58, 0xff, 0xc0, RETURN}, /* push $5; pop %rax; inc %eax */
    };
    int digest = 0;
    for (size_t round = 0; round < 9; round++) {
        write_code(place, versions[round % COUNT(versions)], sizeof *versions);
        digest = digest * 3 + call(place);
    }
    printf("other lengths: %d\n", digest);
}

static void change_the_running_loop(volatile uint8_t *place)
{
    static const uint8_t loop[] = {
        0x31,   0xc0,             /* xor %eax, %eax */
        0xb9,   20,   0, 0, 0,    /* mov $20, %ecx */
        0x88,   0x0d, 2, 0, 0, 0, /* 1: mov %cl, the next instruction's constant */
        0x83,   0xc0, 0,          /* add $0, %eax */
        0xff,   0xc9,             /* dec %ecx */
        0x75,   0xf3,             /* jnz 1b */
        RETURN,
    };
    write_code(place, loop, sizeof loop);
    printf("a loop that rewrites itself: %d\n", call(place));
}

void rewriting(void)
{
    uint8_t *pages = new_pages(2, PROT_READ | PROT_WRITE | PROT_EXEC);
    change_a_constant("within a line", pages);
    change_a_constant("across lines", pages + 125);
    change_a_constant("across pages", pages + PAGE - 3);
    change_lengths(pages + 256);
    change_the_running_loop(pages + 512);
}
