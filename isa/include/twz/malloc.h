/* A malloc whose blocks survive a power cut at the same addresses. Include this in a C or C++
 * program for Linux, in any number of its files, and it replaces the C library's.
 *
 * The heap is one file, cut into spans of 64 KiB. A span holds blocks of one size, or starts one
 * large block. Only the header is persistent: a span's size and then the count of spans are durable
 * before any of its blocks is given out. Free lists are volatile, so a reboot leaks the blocks that
 * were free, and never gives out one that is in use.
 *
 * It makes no fence, and a locked instruction only for a new span, since either would complete the
 * program's own flushes and hide its bugs. */
#ifndef TWZ_MALLOC_H
#define TWZ_MALLOC_H

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "persist.h"

#ifndef TWZ_HEAP_FILE
#define TWZ_HEAP_FILE "/nvm/heap"
#endif
#define TWZ_HEAP_BASE 0x400000000000UL
#define TWZ_HEAP_SIZE (16UL << 30)
#define TWZ_HEAP_SPAN (64UL << 10)
#define TWZ_HEAP_STEP 16UL     /* between the sizes of small blocks */
#define TWZ_HEAP_SMALL 1024UL  /* larger ones are powers of two */
#define TWZ_HEAP_FIRST_SPAN 8U /* the header comes before */
#define TWZ_HEAP_CLASSES 96

#ifdef __cplusplus
extern "C" {
#endif
#if defined(__cplusplus) && defined(__THROW) /* glibc declares them so */
#define TWZ_HEAP_NOTHROW __THROW
#else
#define TWZ_HEAP_NOTHROW
#endif
#define TWZ_HEAP_WEAK __attribute__((weak))

struct twz_heap_header {
    void *root;
    uint64_t spans __attribute__((aligned(TWZ_CACHE_LINE))); /* in use, after the header's */
    uint8_t classes[TWZ_HEAP_SIZE / TWZ_HEAP_SPAN];
};

/* Blocks go by their offset in steps, and 0 is none. */
struct twz_heap_class {
    uint32_t free, fresh, end;
};

/* NOLINTBEGIN(misc-definitions-in-headers): they are weak, so the linker keeps one of each */
TWZ_HEAP_WEAK uint32_t *twz_heap_links; /* each free block's next */
TWZ_HEAP_WEAK char twz_heap_lock;
TWZ_HEAP_WEAK __thread struct twz_heap_class twz_heap_classes[TWZ_HEAP_CLASSES];

static inline struct twz_heap_header *twz_heap_header(void)
{
    if (twz_heap_links == NULL) { /* before any second thread, whose creation allocates */
        static const char failure[] = "twz/malloc.h cannot map " TWZ_HEAP_FILE "\n";
        int file = open(TWZ_HEAP_FILE, O_RDWR | O_CREAT, 0600);
        void *links =
            mmap(NULL, TWZ_HEAP_SIZE / TWZ_HEAP_STEP * sizeof *twz_heap_links,
                 PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (links == MAP_FAILED || ftruncate(file, TWZ_HEAP_SIZE) != 0 ||
            mmap((void *)TWZ_HEAP_BASE, TWZ_HEAP_SIZE, PROT_READ | PROT_WRITE,
                 MAP_SHARED | MAP_FIXED_NOREPLACE, file, 0) == MAP_FAILED)
            _exit(write(STDERR_FILENO, failure, sizeof failure - 1) < 0 ? 126 : 127);
        close(file);
        twz_heap_links = (uint32_t *)links;
    }
    return (struct twz_heap_header *)TWZ_HEAP_BASE;
}

/* What the program last gave to twz_set_root, in any boot; at first NULL. */
static inline void *twz_root(void)
{
    return twz_heap_header()->root;
}

/* The pointer is durable on return. What it points to is the caller's to flush first. */
static inline void twz_set_root(void *root)
{
    twz_heap_header()->root = root;
    twz_clflush(&twz_heap_header()->root);
}

static inline size_t twz_heap_size_of(unsigned kind)
{
    const unsigned small = TWZ_HEAP_SMALL / TWZ_HEAP_STEP;
    return kind <= small ? kind * TWZ_HEAP_STEP : TWZ_HEAP_SMALL << (kind - small);
}

static inline unsigned twz_heap_class_for(size_t size)
{
    if (size <= TWZ_HEAP_SMALL)
        return size == 0 ? 1 : (unsigned)((size + TWZ_HEAP_STEP - 1) / TWZ_HEAP_STEP);
    return (unsigned)(TWZ_HEAP_SMALL / TWZ_HEAP_STEP) + 64 -
           (unsigned)__builtin_clzl((size - 1) / TWZ_HEAP_SMALL);
}

static inline unsigned twz_heap_class_of(const void *block)
{
    return twz_heap_header()->classes[((uintptr_t)block - TWZ_HEAP_BASE) / TWZ_HEAP_SPAN];
}

/* A block whose size is a power of two is aligned to it. */
static inline void twz_heap_grow(unsigned kind)
{
    struct twz_heap_header *header = twz_heap_header();
    const size_t size = twz_heap_size_of(kind);
    const uint64_t spans = (size + TWZ_HEAP_SPAN - 1) / TWZ_HEAP_SPAN;
    while (__atomic_test_and_set(&twz_heap_lock, __ATOMIC_ACQUIRE))
        __builtin_ia32_pause();
    const uint64_t first = (TWZ_HEAP_FIRST_SPAN + header->spans + spans - 1) / spans * spans;
    if ((first + spans) * TWZ_HEAP_SPAN <= TWZ_HEAP_SIZE) {
        header->classes[first] = (uint8_t)kind;
        twz_clflush(&header->classes[first]);
        header->spans = first + spans - TWZ_HEAP_FIRST_SPAN;
        twz_clflush(&header->spans);
        struct twz_heap_class *own = &twz_heap_classes[kind];
        own->fresh = (uint32_t)(first * TWZ_HEAP_SPAN / TWZ_HEAP_STEP);
        own->end = own->fresh + (uint32_t)(spans * TWZ_HEAP_SPAN / size * size / TWZ_HEAP_STEP);
    }
    __atomic_clear(&twz_heap_lock, __ATOMIC_RELEASE);
}

/* Not malloc itself, or a compiler would turn calloc's call of it into one of calloc. */
static inline void *twz_heap_take(size_t size, int zeroed)
{
    const unsigned kind = twz_heap_class_for(size < TWZ_HEAP_SIZE ? size : TWZ_HEAP_SIZE);
    struct twz_heap_class *own = &twz_heap_classes[kind];
    if (own->free != 0) {
        void *block = (void *)(TWZ_HEAP_BASE + own->free * TWZ_HEAP_STEP);
        own->free = twz_heap_links[own->free];
        return zeroed ? memset(block, 0, size) : block;
    }
    if (own->fresh == own->end)
        twz_heap_grow(kind);
    if (own->fresh == own->end) {
        errno = ENOMEM;
        return NULL;
    }
    void *block = (void *)(TWZ_HEAP_BASE + own->fresh * TWZ_HEAP_STEP);
    own->fresh += (uint32_t)(twz_heap_size_of(kind) / TWZ_HEAP_STEP);
    return block;
}

TWZ_HEAP_WEAK void *malloc(size_t size) TWZ_HEAP_NOTHROW
{
    return twz_heap_take(size, 0);
}

TWZ_HEAP_WEAK void *calloc(size_t count, size_t size) TWZ_HEAP_NOTHROW
{
    return twz_heap_take(__builtin_mul_overflow(count, size, &size) ? SIZE_MAX : size, 1);
}

TWZ_HEAP_WEAK void free(void *block) TWZ_HEAP_NOTHROW
{
    const uintptr_t offset = (uintptr_t)block - TWZ_HEAP_BASE;
    if (offset < TWZ_HEAP_SIZE) {
        struct twz_heap_class *own = &twz_heap_classes[twz_heap_class_of(block)];
        twz_heap_links[offset / TWZ_HEAP_STEP] = own->free;
        own->free = (uint32_t)(offset / TWZ_HEAP_STEP);
    }
}

TWZ_HEAP_WEAK size_t malloc_usable_size(void *block) TWZ_HEAP_NOTHROW
{
    return block == NULL ? 0 : twz_heap_size_of(twz_heap_class_of(block));
}

TWZ_HEAP_WEAK void *realloc(void *block, size_t size) TWZ_HEAP_NOTHROW
{
    const size_t had = malloc_usable_size(block);
    if (block != NULL && size <= had)
        return block;
    void *larger = twz_heap_take(size, 0);
    if (larger != NULL && block != NULL) {
        memcpy(larger, block, had);
        free(block);
    }
    return larger;
}

TWZ_HEAP_WEAK void *memalign(size_t alignment, size_t size) TWZ_HEAP_NOTHROW
{
    if (alignment == 0 || (alignment & (alignment - 1)) != 0) {
        errno = EINVAL;
        return NULL;
    }
    if (size < TWZ_HEAP_SIZE)
        size = (size + !size + alignment - 1) & -alignment;
    return twz_heap_take(size, 0);
}

TWZ_HEAP_WEAK void *aligned_alloc(size_t alignment, size_t size) TWZ_HEAP_NOTHROW
{
    return memalign(alignment, size);
}

TWZ_HEAP_WEAK int posix_memalign(void **result, size_t alignment, size_t size) TWZ_HEAP_NOTHROW
{
    if (alignment % sizeof(void *) != 0)
        return EINVAL;
    void *block = memalign(alignment, size);
    if (block == NULL)
        return errno;
    *result = block;
    return 0;
}
/* NOLINTEND(misc-definitions-in-headers) */

#ifdef __cplusplus
}
#endif

#endif
