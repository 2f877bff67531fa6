/* An instruction that reads the flags and writes memory must see the same flags when it restarts
 * after a page fault. */
#include <sys/mman.h>

#include "parts.h"

#define PAGES 8
#define KINDS 4

static void compare_and_store(uint8_t *byte, unsigned kind, int value)
{
    switch (kind) {
    case 0:
        __asm__ volatile("test %1, %1; setg %0" : "=m"(*byte) : "r"(value) : "cc");
        break;
    case 1:
        __asm__ volatile("sub $1, %1; setb %0" : "=m"(*byte), "+r"(value) : : "cc");
        break;
    case 2:
        __asm__ volatile("cmp $2, %1; adcb $4, %0" : "+m"(*byte) : "r"(value) : "cc");
        break;
    default:
        __asm__ volatile("neg %1; rclb %0" : "+m"(*byte), "+r"(value) : : "cc");
    }
}

void fresh_pages(void)
{
    for (unsigned kind = 0; kind < KINDS; kind++) {
        uint8_t *pages = new_pages(PAGES, PROT_READ | PROT_WRITE);
        for (int n = 0; n < PAGES; n++) {
            compare_and_store(pages + n * PAGE, kind, n - 3);
            putchar('0' + pages[n * PAGE]);
        }
        putchar('\n');
    }
}

/* Each checkpoint takes away the right to write these pages. */
void written_pages(void)
{
    uint8_t *pages = new_pages(PAGES, PROT_READ | PROT_WRITE);
    uint64_t digest = 0;
    for (unsigned n = 0; n < 6000; n++) {
        uint8_t *byte = pages + n % PAGES * PAGE;
        compare_and_store(byte, n / 3 % KINDS, (int)(n % 5) - 2);
        digest = digest * 31 + *byte;
    }
    printf("%lx\n", digest);
}
