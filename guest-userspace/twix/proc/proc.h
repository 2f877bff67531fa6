/* /proc and /sys are tables of entries, whose contents are written when they are read. */
#ifndef TWIX_PROC_H
#define TWIX_PROC_H

#include "../memory/memory.h"

struct text {
    char *data;
    size_t size, room;
    bool is_cut; /* by a lack of memory */
};

struct proc_entry {
    const char *name; /* NULL ends a list */
    uint32_t mode;
    const struct proc_entry *children;
    const char *fixed; /* a file's contents or a link's text, if `write` is NULL */
    long (*write)(struct text *text, struct subject subject);
    long (*store)(struct transfer *given, struct subject subject); /* what a program writes */
    long (*follow)(struct place *place, struct subject subject);
    /* It stands for many, each with a number after its name. Gives the first from `from` on. */
    long (*numbers)(struct subject subject, unsigned from);
    bool names_process; /* by that number */
};

#define A_FILE(name, function) {name, S_IFREG | 0444, .write = (function)}
#define FIXED(name, text) {name, S_IFREG | 0444, .fixed = (text)}
#define FOLDER(name, ...)                                                                          \
    {                                                                                              \
        name, S_IFDIR | 0555, (const struct proc_entry[])                                          \
        {                                                                                          \
            __VA_ARGS__,                                                                           \
            {                                                                                      \
                NULL                                                                               \
            }                                                                                      \
        }                                                                                          \
    }

extern const struct proc_entry proc_root, sys_root; /* machine.c */
extern const struct proc_entry of_process[];        /* processes.c */

/* proc_files.c */
void add_bytes(struct text *text, const void *bytes, size_t size);
void add_text(struct text *text, const char *more);
void add_digits(struct text *text, uint64_t number, unsigned base, unsigned width, char pad);

/* A line of at most 255 bytes, in twz_format's forms */
#define SAY(text, ...)                                                                             \
    ({                                                                                             \
        char said[256];                                                                            \
        add_text(text, twz_format(said, sizeof said, __VA_ARGS__));                                \
    })

/* processes.c */
long next_process(struct subject subject, unsigned from);

#endif
