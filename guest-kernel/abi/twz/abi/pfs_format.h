/* The file system's bytes in NVM. docs/pfs.md explains them, and the file of
 * guest-userspace/pfs named beside each structure gives its order of flushes. A reference is an
 * offset in the area, and 0 is none.
 *
 * The area is 4 KiB blocks. Block 0 has the superblock, and each other one in use is a file's data,
 * a node of its index, or a slab of objects of one kind. Nothing records which: a block or an
 * object is in use exactly if the root leads to it. So an area of zeros is an empty file system. */
#ifndef TWZ_ABI_PFS_FORMAT_H
#define TWZ_ABI_PFS_FORMAT_H

#include <stdint.h>

#define PFS_MAGIC 0x0a1a5346505a5754UL /* "TWZPFS\x1a\n" */
#define PFS_VERSION 2
#define PFS_OLDEST_VERSION 1 /* a mount brings it up to date */
#define BLOCK 4096UL

/* recovery.c */
struct superblock {
    uint64_t magic; /* stored last */
    uint64_t version;
    uint64_t root; /* an inode */
};

/* Every object starts with 32 bits of state: these flags, below a count of its uses (slab.c). */
#define VALID 1U
#define DIRTY 2U
#define FLAGS (VALID | DIRTY)

enum kind { INODE, SHORT_NAME, LONG_NAME, DIRECTORY, HASH_BLOCK, KINDS };

/* contents.c. Each mount recomputes `lock` and the four counts, so none of those is flushed.
 * Times are in ns since 1970. */
struct inode {
    uint32_t state;
    uint32_t lock;
    union {
        uint64_t size;
        uint64_t device;           /* of a device's file */
        int64_t directory_changed; /* a directory's `changed` */
    };
    uint64_t root; /* a directory's first hash block, or a pointer to data with the tree's height */
    union {
        uint64_t parent; /* of a directory; the root's is 0 */
        int64_t changed;
    };
    int64_t modified;
    union {
        struct {
            uint32_t user, group;
        };
        uint64_t owner;
    };
    uint16_t mode;
    uint16_t links; /* its names */
    uint16_t opens; /* format 1 has `links` here, and neither `changed` nor `accessed` */
    union {
        uint16_t windows; /* the first one's handle number, plus 1 */
        uint16_t subdirectories;
    };
    int64_t accessed;
};

/* In a pointer to data or to an index node, which is 512 such pointers */
#define UNWRITTEN 1UL /* the block is reserved, and reads as zeros */
#define HEIGHT_SHIFT 1
#define MAX_HEIGHT 3
#define FANOUT_BITS 9
#define FANOUT (1U << FANOUT_BITS)

/* protocols.c: the paper's file entry */
struct name {
    uint32_t state;
    uint8_t length;
    uint8_t type; /* DT_*, so it also flags a symbolic link */
    uint16_t unused;
    uint64_t inode;
    uint32_t links; /* while it is dirty: what the inode's will be. A new name's 0 leaves them. */
    uint32_t padding;
    char text[]; /* with zeros up to a whole word */
};
#define SHORT_NAME_SIZE 64
#define LONG_NAME_SIZE 320
#define SHORT_NAME_MAX (SHORT_NAME_SIZE - __builtin_offsetof(struct name, text))

/* directory.c. A slot has the top 24 bits of a name's hash above a reference to the name. */
#define TAG_SHIFT 40
#define MOVING 1UL /* in a slot: the name is a rename's new one, on the old one's line */
#define LINE_SLOTS 6
#define FIRST_LINES 63
#define FURTHER_LINES 15
#define MAX_DEPTH 8

struct line {
    uint64_t busy; /* in a first block: a count of changes, above the holder's 32 bits */
    uint64_t next; /* a hash block for names that found no room here */
    uint64_t slots[LINE_SLOTS];
};

/* A directory's first block has FIRST_LINES and the log; the others have FURTHER_LINES. */
struct hash_block {
    uint32_t state;
    uint32_t log_lock;
    uint64_t unused;
    /* A rename out of this directory */
    struct {
        uint64_t slot, name, target; /* the old name's slot, the new name, its directory's inode */
        uint64_t dirty;
    } log;
    uint64_t padding[2];
    struct line lines[];
};

_Static_assert(sizeof(struct inode) == 64 && sizeof(struct line) == 64 &&
                   sizeof(struct hash_block) == 64 && SHORT_NAME_MAX == 40,
               "each is one cache line, whose stores persist in order");

#endif
