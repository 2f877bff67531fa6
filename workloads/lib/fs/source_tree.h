/* A tree of files in which, as in a source tree, most are small and a few are large. */
#ifndef FS_SOURCE_TREE_H
#define FS_SOURCE_TREE_H

#include "harness.h"

#define FILES 64 /* in each tree, at scale 1 */
#define WIDTH 8

static struct path file_in(const char *tree, unsigned thread, uint64_t number)
{
    return path_of("%s.%u/%lu/%lu/%lu.c", tree, thread, number / WIDTH / WIDTH,
                   number / WIDTH % WIDTH, number);
}

/* 512 bytes to 64 KiB, with about a uniform logarithm */
static uint64_t size_of(uint64_t number)
{
    uint64_t random = fold(0, number);
    const uint64_t least = 512 << draw(&random, 7);
    return (least + draw(&random, least)) & -8UL;
}

static void make_tree(const char *tree, unsigned thread)
{
    for (uint64_t n = 0; n < FILES * scale; n++) {
        const struct path path = file_in(tree, thread, n);
        if (n % WIDTH == 0)
            make_folders(&path);
        make_file(path.text, n, size_of(n));
    }
}

static void check_tree(const char *tree, unsigned thread)
{
    for (uint64_t n = 0; n < FILES * scale; n++)
        check_file(thread, file_in(tree, thread, n).text, n, size_of(n));
}

#endif
