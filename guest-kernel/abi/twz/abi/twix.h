/* What twix shares with the host. */
#ifndef TWZ_ABI_TWIX_H
#define TWZ_ABI_TWIX_H

#include <stdint.h>

#define MOVABLE_BASE 0x400000UL       /* of a position-independent executable */
#define INTERPRETER_BASE 0x38000000UL /* in the program's slot, above its heap */
#define CLIENT_MAJOR 240              /* of /dev/client; Linux keeps that number for local use */

#define FILE_SIZE_LIMIT (512UL << 30) /* but for /pfs */

/* A shell's input comes in records of a 16-bit length and that many bytes. */
#define RECORD_LIMIT 1024
#define LAST_RECORD 0xffff /* in place of a length */

/* Of a file below /nvm, at the start of its object's metadata */
struct attributes {
    uint64_t size;
    int64_t modified;
    uint32_t links;
    uint32_t user, group;
    uint32_t mode; /* 0 in an object that a program named through libtwz */
    /* Without ATTRIBUTES_WHOLE, both times are `modified`. */
    int64_t accessed, changed;
    uint64_t reserved; /* bytes from the start that fallocate has promised */
    uint32_t device, flags;
};
#define ATTRIBUTES_WHOLE 1U
#define ATTRIBUTES_SPARSE 2U /* it may have a hole */
_Static_assert(sizeof(struct attributes) == 64, "one cache line, whose stores persist in order");

/* The boot file with the root file system: a header, the entries with parents before children,
 * NUL-terminated strings, and the files' data, each from a page boundary. Offsets count from the
 * header. Entry 0 is the root directory. */
#define ARCHIVE_FILE "root"
#define ARCHIVE_HEAP_IN_NVM 1U
#define ARCHIVE_CONSOLE_INPUT 2U
#define ARCHIVE_VARIABLES 512 /* the most in the environment */

/* In `device`, for the directories that twix fills itself */
#define SPECIAL_NVM 1U
#define SPECIAL_PROC 2U
#define SPECIAL_SYS 3U
#define SPECIAL_PFS 4U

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
    uint32_t environment; /* its strings, ended by an empty one */
    struct archive_entry entries[];
};

_Static_assert(sizeof(struct archive) == 16 && sizeof(struct archive_entry) == 40, "layout");

#endif
