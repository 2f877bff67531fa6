/* Twizzler's Table 2, and open and mmap. Apart from the region marks this is plain POSIX, so that
 * Linux can run the same source. docs/method.md describes each loop. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <twz/bench.h>
#include <unistd.h>

#ifdef TWZ_LINUX
#define VARIANT "linux"
#else
#define VARIANT "twz"
#endif

#define PASSES 9
#define CALLS 64
#define FILES 16
#define FILE_SIZE 4096
#define READ_SIZE 8

static long passes;
static char paths[FILES][32];
static int files[FILES], opened[FILES];
static char *mapped[FILES];
static char contents[FILE_SIZE], buffer[READ_SIZE];

static void require(int condition, const char *what)
{
    if (!condition) {
        perror(what);
        exit(1);
    }
}

static void make_files(void)
{
    for (int n = 0; n < CALLS * READ_SIZE; n++)
        contents[n] = (char)(n % 251 + 1);
    for (int n = 0; n < FILES; n++) {
        snprintf(paths[n], sizeof paths[n], "/nvm/syscalls-%d", n);
        files[n] = open(paths[n], O_RDWR | O_CREAT, 0644);
        require(files[n] >= 0 && ftruncate(files[n], FILE_SIZE) == 0, paths[n]);
        opened[n] = -1;
    }
    require(write(files[0], contents, FILE_SIZE) == FILE_SIZE, "write");
}

static void close_all(void)
{
    for (int n = 0; n < FILES; n++)
        require(opened[n] == -1 || close(opened[n]) == 0, "close");
}

static void unmap_all(void)
{
    for (int n = 0; n < FILES; n++)
        require(mapped[n] == NULL || munmap(mapped[n], FILE_SIZE) == 0, "munmap");
}

static __attribute__((noinline, aligned(64))) void measure_loops(void)
{
    TWZ_MEASURE("loop", passes, , TWZ_REPEAT(CALLS, ))
    TWZ_MEASURE("short-loop", passes, , TWZ_REPEAT(FILES, ))
}

static __attribute__((noinline, aligned(64))) void measure_getpid(void)
{
    TWZ_MEASURE("getpid", passes, , TWZ_REPEAT(CALLS, pid_t pid = getpid(); TWZ_USE(pid)))
}

static __attribute__((noinline, aligned(64))) void measure_read(void)
{
    const int file = files[0];
    TWZ_MEASURE("read", passes, lseek(file, 0, SEEK_SET),
                TWZ_REPEAT(CALLS, ssize_t size = read(file, buffer, READ_SIZE); TWZ_USE(size)))
    require(memcmp(buffer, &contents[(CALLS - 1) * READ_SIZE], READ_SIZE) == 0, "read");
}

static __attribute__((noinline, aligned(64))) void measure_open(void)
{
    TWZ_MEASURE("open", passes, close_all(),
                TWZ_REPEAT(FILES, opened[n] = open(paths[n], O_RDONLY)))
    for (int n = 0; n < FILES; n++)
        require(opened[n] >= 0, "open");
}

static __attribute__((noinline, aligned(64))) void measure_mmap(void)
{
    TWZ_MEASURE("mmap", passes, unmap_all(),
                TWZ_REPEAT(FILES, mapped[n] = mmap(NULL, FILE_SIZE, PROT_READ | PROT_WRITE,
                                                   MAP_SHARED, files[n], 0)))
    for (int n = 0; n < FILES; n++)
        require(mapped[n] != MAP_FAILED, "mmap");
    require(memcmp(mapped[0], contents, READ_SIZE) == 0, "mmap");
}

int main(int argc, char **argv)
{
    passes = PASSES * (argc > 1 ? atol(argv[1]) : 1);
    require(passes > 0, "the scale");
    make_files();

    twz_setup_done();
    measure_loops();
    measure_getpid();
    measure_read();
    measure_open();
    measure_mmap();

    twz_row_timed("syscalls", "getpid", VARIANT, "ns", "getpid", "loop", CALLS);
    twz_row_timed("syscalls", "read", VARIANT, "ns", "read", "loop", CALLS);
    twz_row_timed("syscalls", "open", VARIANT, "ns", "open", "short-loop", FILES);
    twz_row_timed("syscalls", "mmap", VARIANT, "ns", "mmap", "short-loop", FILES);
    return 0;
}
