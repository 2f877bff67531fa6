/* Locked instructions whose operand lies in two lines. The differential test has few of these,
 * since a host may punish them. */
#include "../../lib/team.h"

#define PAGE 4096
#define ROUNDS 150
#define STEP 0x100000001UL /* changes both halves */

static char *pages;

static void add(char *word, unsigned kind)
{
    uint64_t step = STEP;
    uint64_t seen = 0;
    if (kind % 3 == 0)
        __asm__ volatile("lock addq %1, (%0)" : : "r"(word), "r"(step) : "memory", "cc");
    else if (kind % 3 == 1)
        __asm__ volatile("lock xaddq %0, (%1)" : "+r"(step) : "r"(word) : "memory", "cc");
    else
        __asm__ volatile("1: lea (%%rax,%2), %%rdx; lock cmpxchgq %%rdx, (%1); jnz 1b"
                         : "+a"(seen)
                         : "r"(word), "r"(step)
                         : "rdx", "memory", "cc");
}

static uint64_t value(const char *word)
{
    uint64_t found;
    memcpy(&found, word, sizeof found);
    return found;
}

static int race(uint64_t member)
{
    meet(2);
    for (unsigned round = 0; round < ROUNDS; round++) {
        add(pages + 60, round + member);
        add(pages + PAGE - 4, round);
    }
    return 0;
}

int main(void)
{
    pages = twz_obj_new(TWZ_RW);
    pages += -(uintptr_t)pages % PAGE;
    /* Each kind finds only its first page there, then only its second, then neither. */
    for (unsigned n = 0; n < 9; n++) {
        char *word = pages + (n + 2) * 4 * PAGE - 4;
        if (n / 3 < 2)
            *(volatile char *)(word + n / 3 * 4) = 0;
        add(word, n);
        TWZ_CHECK(value(word) == STEP);
    }
    run_team(2, race);
    twz_printf("%lx %lx\n", value(pages + 60), value(pages + PAGE - 4));
    return 0;
}
