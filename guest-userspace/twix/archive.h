/* The boot file "root", which scripts/twzsim/file_tree.py writes: a header, the entries with
 * parents before children, NUL-terminated strings, and the files' data, each from a page boundary.
 * Offsets count from the header. Entry 0 is the root directory. */
#ifndef TWIX_ARCHIVE_H
#define TWIX_ARCHIVE_H

#include <stdint.h>

#define ARCHIVE_HEAP_IN_NVM 1U
#define ARCHIVE_CONSOLE_INPUT 2U

/* In `device`, for what twix provides itself */
#define SPECIAL_NVM 1U         /* a directory */
#define SPECIAL_DESCRIPTORS 2U /* a directory */
#define SPECIAL_EXECUTABLE 3U  /* a symbolic link */
#define SPECIAL_PFS 4U         /* a directory */

struct archive_entry {
    uint32_t parent;
    uint32_t name;
    uint32_t mode; /* 0 for a hard link to the entry `data` */
    uint32_t device;
    uint32_t user, group;
    uint32_t data, size;
    int64_t modified; /* in ns */
};

struct archive {
    uint32_t flags;
    uint32_t program; /* its path */
    uint32_t entry_count;
    uint32_t reserved;
    struct archive_entry entries[];
};

_Static_assert(sizeof(struct archive) == 16 && sizeof(struct archive_entry) == 40, "layout");

#endif
