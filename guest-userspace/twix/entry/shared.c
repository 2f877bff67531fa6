/* The heap of the object that all processes share, and notes to the host. */
#include "task.h"

#define SMALLEST_ORDER 6
#define ORDERS 28

extern char twix_heap[];

static SHARED size_t heap_used;
static SHARED void *free_blocks[ORDERS];

static unsigned order_of(size_t size)
{
    return 64 - __builtin_clzl(most(size, 1UL << SMALLEST_ORDER) - 1);
}

void *shared_new_untouched(size_t size)
{
    unsigned order = order_of(size);
    if (order >= ORDERS)
        return NULL;
    void **block = free_blocks[order];
    if (block != NULL) {
        free_blocks[order] = *block;
        return block;
    }
    block = (void **)(twix_heap + heap_used);
    /* Freeing writes the first word, and has no way to fail. */
    if ((uintptr_t)block + (1UL << order) > SLOT_BASE(SLOT_SHARED) + OBJECT_SIZE ||
        clear(block, sizeof *block) < 0)
        return NULL;
    heap_used += 1UL << order;
    return block;
}

void *shared_new(size_t size)
{
    void *block = shared_new_untouched(size);
    if (block == NULL || clear(block, size) == 0)
        return block;
    shared_free(block, size);
    return NULL;
}

char *shared_text(const char *text)
{
    char *kept = shared_new(strlen(text) + 1);
    return kept == NULL ? NULL : memcpy(kept, text, strlen(text) + 1);
}

void shared_free_text(char *text)
{
    if (text != NULL)
        shared_free(text, strlen(text) + 1);
}

void shared_free(void *block, size_t size)
{
    if (block == NULL)
        return;
    *(void **)block = free_blocks[order_of(size)];
    free_blocks[order_of(size)] = block;
}

long leave_to(twz_id id, twz_id holder)
{
    long result = twz_obj_tie(id, holder);
    twz_obj_untie(id, this_thread()->task->state);
    return result < 0 ? -ENOMEM : 0;
}

void note(const char *format, long number)
{
    char line[128];
    size_t length = strlen(twz_format(line, sizeof line, format, number));
    line[length] = '\n';
    twz_syscall(TWZ_SYS_HOST_WRITE, TWZ_HOST_NOTES, (uintptr_t)line, length + 1);
}

long missing_call(void);

long missing_call(void)
{
    static SHARED uint64_t noted[TWZ_SYS_FIRST / 64];
    uint64_t number = this_thread()->number;
    uint64_t bit = 1UL << number % 64;
    LOCKED;
    if (number < TWZ_SYS_FIRST && (noted[number / 64] & bit) == 0) {
        noted[number / 64] |= bit;
        note("enosys %ld", (long)number);
    }
    return -ENOSYS;
}
