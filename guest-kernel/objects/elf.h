#ifndef KERNEL_ELF_H
#define KERNEL_ELF_H

#include <twz/abi/boot.h>

#include "object.h"

struct loaded {
    uint64_t entry;     /* the header's entry address */
    uint64_t ep_offset; /* of a module's entry points */
};

/* Puts an ELF file's segments into an empty object. A module will lie at `module_base`, and its
 * pages are for ring 0 only. With 0 it is a program, linked for the slot of its entry address.
 * Returns 0 or a negative error. */
int elf_load(const struct twz_boot_file *file, struct object *object, uint64_t module_base,
             struct loaded *result);

#endif
