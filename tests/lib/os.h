/* For the conformance programs of the operating system */
#ifndef OS_H
#define OS_H

#include "harness.h"

SNIPPET(load, "mov (%rax), %rcx")
SNIPPET(store, "mov %rsi, (%rax)")

#define PAGE_WORDS (TWZ_PAGE_SIZE / sizeof(uint64_t))

/* Why the access faults, or TWZ_CAUSE_NONE. A write stores 1. */
static inline uint64_t cause_of(const volatile void *address, bool write)
{
    bool faulted = attempt((uintptr_t)address, 1, write ? store : load);
    stack_before = 0;
    return faulted ? caught.cause : TWZ_CAUSE_NONE;
}

static inline twz_id id_of(const volatile void *address)
{
    twz_id id;
    OK(twz_obj_id((const void *)address, &id));
    return id;
}

static inline bool exists(twz_id id)
{
    struct twz_object_info info;
    return twz_obj_info(id, &info) == 0;
}

static inline void unmap(const volatile void *address)
{
    OK(twz_obj_unmap((const void *)address));
}

static inline void destroy(const volatile void *address)
{
    OK(twz_obj_delete(id_of(address), 0));
    unmap(address);
}

static inline struct twz_range pages(const volatile void *address, uint64_t first, uint64_t count)
{
    return (struct twz_range){id_of(address), (1 + first) * TWZ_PAGE_SIZE, count * TWZ_PAGE_SIZE};
}

#endif
