/* Allocating within an object. Allocate and free inside TXSTART(&heap->tx), together with the
 * change that links or unlinks the block, so that a power cut neither leaks it nor leaves it
 * dangling. */
#ifndef TWZ_ALLOC_H
#define TWZ_ALLOC_H

#include <twz/tx.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TWZ_HEAP_CLASSES 104

/* At the start of its region, 16-byte aligned */
struct twz_heap {
    struct twz_tx tx;
    uint32_t size;
    uint32_t top;
    uint64_t live; /* blocks */
    uint32_t free[TWZ_HEAP_CLASSES];
};

/* Makes zeroed memory a heap of `size` bytes, header included, or recovers the heap that is there.
 */
int twz_heap_open(struct twz_heap *heap, size_t size);
/* 16-byte aligned and not zeroed. The commit makes its contents durable. NULL on error. Blocks are
 * rounded up by at most a quarter, and are never split or merged. */
void *twz_alloc(struct twz_heap *heap, size_t size);
/* -TWZ_EINVAL for what is no live block */
int twz_free(struct twz_heap *heap, void *memory);

#ifdef __cplusplus
}
#endif

#endif
