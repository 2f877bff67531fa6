/* How the system scales where threads share nothing. A row is the elapsed time over the operations
 * of all threads, so on N cores it would at best be an Nth of that on one. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <linux/futex.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "../../lib/team.h"
#include "../../lib/threads.h"

#define PAGE 4096UL
#define WARM_UP 8
#define OPERATIONS_A_SCALE 128

static uint64_t operations;
static struct own {
    OWN_LINE char *memory;
    char path[32];
    int file, pipe[2];
    uint32_t word;
} owns[MAX_THREADS];

static void fault(struct own *own)
{
    *own->memory = 1;
    own->memory += PAGE;
}

static void futex(struct own *own)
{
    TWZ_CHECK(syscall(SYS_futex, &own->word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0) == 0);
}

static void pipe_byte(struct own *own)
{
    char byte = 1;
    TWZ_CHECK(write(own->pipe[1], &byte, 1) == 1 && read(own->pipe[0], &byte, 1) == 1);
}

static void reopen(struct own *own)
{
    TWZ_CHECK(close(open(own->path, O_RDONLY)) == 0);
}

static void status(struct own *own)
{
    struct stat found;
    TWZ_CHECK(fstat(own->file, &found) == 0 && found.st_size == 1);
}

static void seek_and_write(struct own *own)
{
    TWZ_CHECK(lseek(own->file, 0, SEEK_SET) == 0 && write(own->file, "x", 1) == 1);
}

static void (*operation)(struct own *own);
static uint64_t repeats;

static void repeat(int thread)
{
    for (uint64_t done = 0; done < repeats; done++)
        operation(&owns[thread]);
}

static void prepare(int thread)
{
#ifdef TWZ_LINUX /* Our kernel gives a ready thread to an idle core at once, and Linux may not. */
    cpu_set_t core = {0};
    CPU_SET(thread, &core);
    TWZ_CHECK(sched_setaffinity(0, sizeof core, &core) == 0);
#endif
    struct own *own = &owns[thread];
    own->memory = mmap(NULL, (WARM_UP + operations) * PAGE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    TWZ_CHECK(snprintf(own->path, sizeof own->path, "/tmp/parallel.%d", thread) > 0);
    own->file = open(own->path, O_RDWR | O_CREAT, 0600);
    TWZ_CHECK(own->memory != MAP_FAILED && own->file >= 0 && pipe(own->pipe) == 0);
    seek_and_write(own);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*operation)(struct own *own);
    } rows[] = {{"fault", fault}, {"futex", futex},  {"pipe", pipe_byte},
                {"open", reopen}, {"fstat", status}, {"write", seek_and_write}};
    operations = OPERATIONS_A_SCALE * number_argument(argc, argv, 1, "the scale", 1, 2000);
    const unsigned threads = core_count(); /* which on Linux is 1 once they are bound */
    team_start((int)threads);
    team_run(prepare);
    twz_setup_done();
    unsigned measured = 0;
    for (size_t n = 0; n < COUNT(rows); n++) {
        if (argc > 2 && strcmp(argv[2], rows[n].name) != 0)
            continue;
        operation = rows[n].operation;
        repeats = WARM_UP;
        team_run(repeat);
        repeats = operations;
        twz_region_begin(rows[n].name);
        team_run(repeat);
        twz_region_end(rows[n].name);
        twz_row_timed("parallel", rows[n].name, UNIX_VARIANT, "ns", rows[n].name, NULL,
                      operations * threads);
        measured++;
    }
    if (measured == 0)
        twz_printf("there is no row %s\n", argv[2]);
    return measured == 0 ? 2 : 0;
}
