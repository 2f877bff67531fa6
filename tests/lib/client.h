/* Ring 3's side of the conformance module. */
#ifndef CLIENT_H
#define CLIENT_H

#include <twz/twz.h>

#include "service.h"

static inline twz_module module(void)
{
    static twz_module loaded;
    if (loaded == 0)
        TWZ_CHECK(twz_load_protected("service", &loaded) == 0);
    return loaded;
}

static inline uint64_t serve(enum service what, uint64_t a, uint64_t b)
{
    return serve_at(module(), what, a, b);
}

static inline uintptr_t entry(unsigned index)
{
    return twz_entry(module(), index);
}

static inline unsigned ring(void)
{
    unsigned selector;
    __asm__ volatile("mov %%cs, %0" : "=r"(selector));
    return selector & 3;
}

#endif
