/* A directory is an object: a page of hash buckets, then entries, numbered from 1 and chained. A
 * name's bucket is its 32-bit FNV-1a hash. libtwz's directory.c gives the order of flushes. */
#ifndef TWZ_ABI_DIRECTORY_H
#define TWZ_ABI_DIRECTORY_H

#include <twz/abi/object.h>
#include <twz/abi/thread.h>

#define TWZ_NAME_LIMIT 255
#define TWZ_KIND_OBJECT 0
#define TWZ_KIND_DIRECTORY 1 /* higher kinds are the caller's */

struct twz_name {
    twz_id id;
    uint32_t kind;
    char text[TWZ_NAME_LIMIT + 1];
};

#define TWZ_DIRECTORY_BUCKETS 1008

struct twz_directory_entry {
    uint32_t next;
    uint32_t next_free;
    uint32_t length;
    struct twz_name name;
} __attribute__((aligned(64)));

struct twz_directory {
    struct twz_mutex lock;
    uint32_t frees;
    uint32_t used;
    uint32_t free_list;
    uint32_t buckets[TWZ_DIRECTORY_BUCKETS] __attribute__((aligned(64)));
    struct twz_directory_entry entries[];
};

_Static_assert(sizeof(struct twz_directory_entry) == 320, "layout");
_Static_assert(sizeof(struct twz_directory) == 4096, "layout");

#endif
