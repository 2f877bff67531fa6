/* Calling a protected module. <twz/module.h> is for writing one. */
#ifndef TWZ_PROTECTED_H
#define TWZ_PROTECTED_H

#include <twz/abi/module.h>
#include <twz/intrinsics.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The address of a module's first entry point */
typedef uintptr_t twz_module;

/* Returns 0, -TWZ_ENOENT, or -TWZ_EPERM if the boot image does not trust the module. */
int twz_load_protected(const char *name, twz_module *module);

static inline uintptr_t twz_entry(twz_module module, unsigned index)
{
    return module + (uintptr_t)index * TWZ_ENTRY_SPACING;
}

#ifdef __cplusplus
}
#endif

#endif
