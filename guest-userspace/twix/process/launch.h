/* What an exec has found and built, before it gives up the old program. */
#ifndef TWIX_LAUNCH_H
#define TWIX_LAUNCH_H

#include <elf.h>

#include "../memory/memory.h"

#define HEADER_LIMIT 32
#define SCRIPT_LINE 256
#define SCRIPT_DEPTH 5

struct image {
    struct inode *inode;
    uintptr_t bias, end, headers_address;
    Elf64_Ehdr header;
    Elf64_Phdr segments[HEADER_LIMIT];
};

struct launch {
    const char *path;
    char *const *arguments, *const *environment;
    /* These replace a script's first argument, and are kept last to first. */
    const char *prefix[1 + 2 * SCRIPT_DEPTH];
    unsigned prefix_count;
    char lines[SCRIPT_DEPTH + 1][SCRIPT_LINE];
    struct image program, interpreter;
    twz_id map, program_object, stack_object;
    uintptr_t stack_pointer, command, environment_start, environment_end;
    struct inode *held[SCRIPT_DEPTH + 2]; /* as ending the other threads gives up the lock */
    unsigned held_count;
};

#define EACH_SEGMENT(segment, image, type)                                                         \
    for (const Elf64_Phdr *(segment) = (image)->segments;                                          \
         (segment) < (image)->segments + (image)->header.e_phnum; (segment)++)                     \
        if ((segment)->p_type == (type))

/* images.c */
long read_at(struct inode *inode, uint64_t offset, void *to, size_t size);
long read_image(struct image *image, struct inode *inode, uintptr_t base, uintptr_t limit);
long load_image(const struct image *image, twz_id arena);
long map_image(const struct image *image); /* once the arena is the process's */

/* first_stack.c */
long build_stack(struct launch *launch);

#endif
