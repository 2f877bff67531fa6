#include <fcntl.h>
#include <sys/mman.h>

#include "show.h"

#define PAGE 4096L
#define RW (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

static char *map(void *at, size_t size, int protection, int flags, int file, off_t offset)
{
    return (char *)MUST(mmap(at, size, protection, flags, file, offset));
}

static void private_memory(void)
{
    volatile char *pages = map(NULL, 4 * PAGE, RW, ANONYMOUS, -1, 0);
    pages[0] = pages[PAGE] = pages[2 * PAGE] = 1;
    SHOW(mprotect((char *)pages, PAGE, PROT_READ));
    show_end("write to a read-only page", CHILD(pages[0] = 2));
    show_end("write to a copy", CHILD(pages[PAGE] = 2));
    SHOW(pages[PAGE]);
    SHOW(mprotect((char *)pages, PAGE, RW) + (pages[0] += 4));
    SHOW(map((char *)pages + PAGE, PAGE, RW, ANONYMOUS | MAP_FIXED, -1, 0)[0]);
    SHOW(madvise((char *)pages + 2 * PAGE, PAGE, MADV_DONTNEED) + pages[2 * PAGE]);
    volatile char *guard = map(NULL, PAGE, PROT_NONE, ANONYMOUS, -1, 0);
    show_end("read of a guard page", CHILD(_exit(guard[0])));
    pages = (char *)MUST(mremap((char *)pages, 4 * PAGE, 64 * PAGE, MREMAP_MAYMOVE));
    SHOW(pages[0] + pages[63 * PAGE]);
    SHOW(munmap((char *)pages, 64 * PAGE) + munmap((char *)guard, PAGE));
    SHOW(map(NULL, 70 * PAGE, RW, ANONYMOUS, -1, 0)[5 * PAGE]);
    SHOW(mmap(NULL, 0, RW, ANONYMOUS, -1, 0));
}

static void shared_memory(void)
{
    char byte;
    int file = MUST(open("mapped", O_RDWR | O_CREAT, 0600));
    SHOW(ftruncate(file, 2 * PAGE) + pwrite(file, "file", 4, PAGE));
    char *shared = map(NULL, PAGE, RW, MAP_SHARED, file, PAGE);
    char *copy = map(NULL, PAGE, RW, MAP_PRIVATE, file, PAGE);
    char *zeros = map(NULL, PAGE, RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    copy[0] = 'p';
    show_end("write to shared memory", CHILD(shared[0] = 'm'; zeros[0] = 'z'));
    printf("%s %s %s\n", shared, copy, zeros);
    SHOW(msync(shared, PAGE, MS_SYNC) + pread(file, &byte, 1, PAGE) + byte);
    SHOW(mmap(NULL, PAGE, RW, MAP_SHARED, open("mapped", O_RDONLY), 0));
    SHOW(unlink("mapped") + close(file) + shared[1]);
    SHOW(munmap(shared, PAGE) + munmap(zeros, PAGE));
}

void memory(void)
{
    private_memory();
    shared_memory();
    char *block = NULL;
    long sum = 0;
    for (size_t size = 1; size < 1 << 22; size *= 40) {
        char *grown = realloc(block, size + 1);
        MUST(grown == NULL ? -1 : 0);
        block = grown;
        block[size] = (char)(size % 101);
        sum += block[size / 40 == 0 ? size : size / 40];
    }
    SHOW(sum);
    free(block);
}
