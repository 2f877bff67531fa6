/* What the programs of the fs table share. Each has a thread for each core, and is plain POSIX, so
 * that Linux runs the same source. */
#ifndef FS_HARNESS_H
#define FS_HARNESS_H

#include <stdbool.h>
#include <string.h>

#include "../threads.h"

#define BLOCK 4096
#define LARGEST_TRANSFER (256 << 10)

extern unsigned threads;
extern uint64_t scale;
extern bool has_background_threads; /* then those who wait to meet give them their cores */

/* Takes the scale from argv[1]. `folder` is NULL for /pfs, or on Linux for /nvm. */
void harness_start(int argc, char **argv, const char *folder);
/* Runs work(thread) on every core. */
void run_on_all(void (*work)(unsigned thread));
/* The same, with each thread in a process of its own */
void fork_on_all(void (*work)(unsigned thread));

/* Every thread calls these three. They spin, so that the threads start and stop together. */
void meet(void);
void begin_row(unsigned thread, const char *row);
/* The row is the elapsed time over the sum of the threads' operations. */
void end_row(unsigned thread, const char *row, uint64_t operations);

/* Gives a call's result, or ends the program with errno's text if it is negative. */
#define MUST(call) must((call), #call, __FILE_NAME__, __LINE__)
_Noreturn void call_failed(const char *call, const char *file, int line);

static inline long must(long result, const char *call, const char *file, int line)
{
    if (result < 0)
        call_failed(call, file, line);
    return result;
}

struct path {
    char text[160];
    size_t length;
};

/* Below the program's folder */
__attribute__((format(printf, 1, 2))) struct path path_of(const char *format, ...);
/* Makes the folders on the way to the last name. */
void make_folders(const struct path *path);
uint64_t count_names(const char *folder);

#define NUMBER "00000000"
/* Sets the NUMBER that ends a path, much faster than snprintf would. */
static inline const char *numbered(struct path *path, uint32_t number)
{
    for (size_t n = 1; n < sizeof NUMBER; n++, number >>= 4)
        path->text[path->length - n] = "0123456789abcdef"[number & 15];
    return path->text;
}

/* LARGEST_TRANSFER bytes of what a file with this seed holds at an offset, a multiple of 8 */
const uint64_t *contents(uint64_t seed, uint64_t offset);
void write_contents(int file, uint64_t seed, uint64_t offset, uint64_t size);
/* Reads a file from its position at 0 to its end, and compares every `stride`th word. */
void read_contents(unsigned thread, int file, uint64_t seed, uint64_t size, unsigned stride);
void make_file(const char *path, uint64_t seed, uint64_t size);
/* Compares all of it. */
void check_file(unsigned thread, const char *path, uint64_t seed, uint64_t size);

#endif
