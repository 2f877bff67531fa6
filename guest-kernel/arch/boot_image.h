#ifndef KERNEL_BOOT_IMAGE_H
#define KERNEL_BOOT_IMAGE_H

#include <twz/abi/boot.h>

#include "page_table.h"
#include "string.h"

static inline const struct twz_boot *boot_image(void)
{
    return direct(TWZ_BOOT_ADDRESS);
}

static inline const char *boot_arguments(void)
{
    return (const char *)&boot_image()->files[boot_image()->file_count];
}

/* The name is padded with NULs, as in the table. NULL if there is no such file. */
static inline const struct twz_boot_file *boot_file(const char *name)
{
    const struct twz_boot *boot = boot_image();
    for (const struct twz_boot_file *file = boot->files; file < boot->files + boot->file_count;
         file++)
        if (memcmp(file->name, name, sizeof file->name) == 0)
            return file;
    return NULL;
}

static inline const char *boot_file_data(const struct twz_boot_file *file)
{
    return (const char *)boot_image() + file->offset;
}

#endif
