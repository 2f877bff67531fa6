#ifndef KERNEL_FRAMES_H
#define KERNEL_FRAMES_H

#include <stddef.h>
#include <stdint.h>

struct frame {
    uint32_t references;
    uint32_t next_free;
    union {
        struct object *object; /* if the frame is an object's directory */
        struct table *table;   /* or, with checkpoints, a table of its leaves */
    };
};

/* Frames from `image` to `start` are the boot image's, and are never free. */
void frames_init(uint64_t image, uint64_t start, uint64_t end);
struct frame *frame_info(uint64_t frame);
/* The physical address of a DRAM page with one reference, or 0. It is zeroed, or a copy. */
uint64_t frame_allocate(void);
uint64_t frame_copy(const void *contents);
uint64_t frame_take(void); /* as it was left */
void frame_hold(uint64_t frame);
void frame_release(uint64_t frame);
uint64_t frames_free(void); /* with the kernel alone */

/* Kernel structures of one size, at most a page. Their frames are kept for the next ones. A
 * pool needs the lock of what it holds. */
struct pool {
    size_t size;
    void *free;
};

/* Zeroed, or NULL */
void *pool_take(struct pool *pool);
void pool_give(struct pool *pool, void *item);

#endif
