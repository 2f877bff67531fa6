#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "harness.h"

#include <twz/abi/limits.h>

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <twz/bench.h>

#define PERIOD (LARGEST_TRANSFER / sizeof(uint64_t))

#ifdef TWZ_LINUX
static const char *root = "/nvm", *variant = "ext4-dax";
#else
static const char *root = "/pfs", *variant = ""; /* the host names it after pfs.entry */
#endif

unsigned threads;
uint64_t scale;
bool has_background_threads;

static _Alignas(BLOCK) uint64_t pattern[2 * PERIOD];
static _Alignas(BLOCK) uint64_t buffers[TWZ_MAX_CORES][PERIOD];
static void (*work_of_all)(unsigned thread);
static struct {
    _Alignas(64) unsigned arrivals;
    _Alignas(64) uint64_t operations;
} *common;

void harness_start(int argc, char **argv, const char *folder)
{
    scale = number_argument(argc, argv, 1, "the scale", 1, 1000);
    threads = core_count();
    TWZ_CHECK(threads <= sizeof buffers / sizeof *buffers);
    if (folder != NULL)
        root = variant = folder;
    common = mmap(NULL, sizeof *common, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    TWZ_CHECK(common != MAP_FAILED);
    for (uint64_t n = 0; n < PERIOD; n++)
        pattern[n] = pattern[PERIOD + n] = fold(0, n);
}

static void work_on_own_core(unsigned thread)
{
#ifdef TWZ_LINUX /* Our kernel gives a ready thread to an idle core at once, and Linux may not. */
    cpu_set_t own = {0};
    CPU_SET(thread, &own);
    MUST(sched_setaffinity(0, sizeof own, &own));
#endif
    work_of_all(thread);
}

void run_on_all(void (*work)(unsigned thread))
{
    work_of_all = work;
    run_threads(threads, work_on_own_core);
}

void fork_on_all(void (*work)(unsigned thread))
{
    work_of_all = work;
    for (unsigned thread = 0; thread < threads; thread++) {
        if (MUST(fork()) == 0) {
            /* The pattern's page faults come now, and not within a row. */
            for (size_t n = 0; n < 2 * PERIOD; n += BLOCK / sizeof *pattern)
                TWZ_USE(pattern[n]);
            work_on_own_core(thread);
            exit(0);
        }
    }
    for (int status; wait(&status) > 0;)
        TWZ_CHECK(status == 0);
}

void meet(void)
{
    const unsigned round = __atomic_fetch_add(&common->arrivals, 1, __ATOMIC_SEQ_CST) / threads;
    while (__atomic_load_n(&common->arrivals, __ATOMIC_ACQUIRE) / threads == round) {
        if (has_background_threads)
            sched_yield();
        __builtin_ia32_pause();
    }
}

void begin_row(unsigned thread, const char *row)
{
    meet();
    if (thread == 0)
        twz_region_begin(row);
    meet();
}

void end_row(unsigned thread, const char *row, uint64_t operations)
{
    __atomic_fetch_add(&common->operations, operations, __ATOMIC_RELAXED);
    meet();
    if (thread == 0) {
        twz_region_end(row);
        twz_row_timed("fs", row, variant, "ns", row, NULL, common->operations);
        common->operations = 0;
    }
    meet();
}

void call_failed(const char *call, const char *file, int line)
{
    twz_printf("%s:%d: %s: %s\n", file, line, call, strerror(errno));
    exit(1);
}

struct path path_of(const char *format, ...)
{
    struct path path;
    char below[sizeof path.text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(below, sizeof below, format, arguments);
    va_end(arguments);
    path.length = snprintf(path.text, sizeof path.text, "%s/%s", root, below);
    TWZ_CHECK(path.length < sizeof path.text);
    return path;
}

void make_folders(const struct path *path)
{
    struct path part = *path;
    for (char *slash = part.text + strlen(root); (slash = strchr(slash + 1, '/')) != NULL;) {
        *slash = '\0';
        if (mkdir(part.text, 0755) != 0 && errno != EEXIST)
            call_failed(part.text, __FILE_NAME__, __LINE__);
        *slash = '/';
    }
}

uint64_t count_names(const char *folder)
{
    uint64_t count = 0;
    DIR *listing = opendir(folder);
    TWZ_CHECK(listing != NULL);
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;)
        count += entry->d_name[0] != '.';
    closedir(listing);
    return count;
}

/* A seed shifts the pattern by whole cache lines, which keeps copies aligned. */
const uint64_t *contents(uint64_t seed, uint64_t offset)
{
    return &pattern[(fold(0, seed) * 8 + offset / sizeof *pattern) % PERIOD];
}

void write_contents(int file, uint64_t seed, uint64_t offset, uint64_t size)
{
    for (const uint64_t end = offset + size; offset < end; offset += LARGEST_TRANSFER) {
        const long part = end - offset < LARGEST_TRANSFER ? end - offset : LARGEST_TRANSFER;
        TWZ_CHECK(MUST(write(file, contents(seed, offset), part)) == part);
    }
}

void read_contents(unsigned thread, int file, uint64_t seed, uint64_t size, unsigned stride)
{
    uint64_t offset = 0, difference = 0;
    for (long part = LARGEST_TRANSFER; part == LARGEST_TRANSFER; offset += part) {
        const uint64_t *found = buffers[thread], *expected = contents(seed, offset);
        part = MUST(read(file, buffers[thread], LARGEST_TRANSFER));
        if (stride == 1) /* apart, for the vectoriser */
            for (size_t n = 0; n < part / sizeof *found; n++)
                difference |= found[n] ^ expected[n];
        else
            for (size_t n = 0; n < part / sizeof *found; n += stride)
                difference |= found[n] ^ expected[n];
    }
    TWZ_CHECK(offset == size && difference == 0);
}

void make_file(const char *path, uint64_t seed, uint64_t size)
{
    const int file = MUST(open(path, O_WRONLY | O_CREAT | O_EXCL, 0644));
    write_contents(file, seed, 0, size);
    MUST(close(file));
}

void check_file(unsigned thread, const char *path, uint64_t seed, uint64_t size)
{
    const int file = MUST(open(path, O_RDONLY));
    read_contents(thread, file, seed, size, 1);
    MUST(close(file));
}
