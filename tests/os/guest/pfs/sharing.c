/* Several callers at once. */
#include "parts.h"

#include <dirent.h>
#include <pthread.h>
#include <twz/twz.h>

#define RACERS 4
#define STACK_SIZE 0x4000

static void race_once(uint64_t *state)
{
    static const char *const paths[] = {"a",   "b",   "c",     "a/a",   "a/b",
                                        "b/a", "b/b", "a/a/a", "b/../c"};
    const char *path = paths[pick(state, 9)], *other = paths[pick(state, 9)];
    char data[PAGE + 100] = {0};
    unsigned action = pick(state, 12);
    long result = action == 0   ? mkdir(path, 0755)
                  : action == 1 ? rmdir(path)
                  : action == 2 ? unlink(path)
                  : action == 3 ? link(path, other)
                  : action < 7  ? rename(path, other)
                                : open(path, action < 9 ? O_RDWR | O_CREAT : O_RDONLY, 0644);
    CHECK(result >= 0 || errno == ENOENT || errno == EEXIST || errno == ENOTDIR ||
          errno == EISDIR || errno == ENOTEMPTY || errno == EINVAL || errno == EPERM);
    if (action < 7 || result < 0)
        return;
    /* A read sees one whole write, or nothing. */
    long count = action == 7
                     ? MUST(write((int)result, memset(data, (int)*state, sizeof data), sizeof data))
                 : action == 8 ? MUST(ftruncate((int)result, 0))
                               : read((int)result, data, sizeof data);
    CHECK(count <= 0 || (count == sizeof data && data[0] == data[count - 1]));
    if (count < 0)
        CHECK(getdents((int)result, (void *)data, sizeof data) > 0 || errno == ENOENT);
    MUST(close((int)result));
}

static void *race(void *number)
{
    uint64_t state = (seed * RACERS + (long)number) << 32;
    for (long n = 0; n < size; n++)
        race_once(&state);
    return NULL;
}

/* Threads and processes fight over a few names, beside forks and sweeps. */
void races(void)
{
    pthread_t threads[RACERS];
    struct pfs_report before = sweep();
    for (long n = 1; n < RACERS; n++)
        CHECK(pthread_create(&threads[n], NULL, race, (void *)n) == 0);
    pid_t child = CHILD(race(0));
    for (int n = 0; n < 4; n++) {
        CHECK(status_of(CHILD((void)0)) == 0);
        sweep_finds_no_strays();
    }
    for (long n = 1; n < RACERS; n++)
        CHECK(pthread_join(threads[n], NULL) == 0);
    CHECK(status_of(child) == 0);
    sweep_finds_no_strays();
    remove_below(".");
    struct pfs_report after = sweep_finds_no_strays();
    CHECK(after.files == before.files && after.directories == before.directories &&
          after.rescues == before.rescues);
}

static volatile long moves_done;

/* One name goes round, within a folder and between two, over a file that it replaces. */
static _Noreturn void keep_moving(void)
{
    static const char *const stops[] = {"x/a", "x/b", "y/a"};
    struct twz_way_in way = {0};
    pfs_load(&way);
    for (;; moves_done++) {
        const char *from = stops[moves_done % 3], *to = stops[(moves_done + 1) % 3];
        struct pfs_request make = {S_IFREG | 0644, .paths = {{.text = to}}};
        struct pfs_request move = {.paths = {{.text = from}, {.text = to}}};
        pfs_enter(&way, PFS_MAKE, (uintptr_t)&make, 0, 0);
        pfs_enter(&way, PFS_RENAME, (uintptr_t)&move, 0, 0);
    }
}

static bool is_the_mover(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_size == 1 && status.st_nlink == 1;
}

/* The kernel's kill, from another core, at whatever instruction the victim has reached */
void kills(void)
{
    static const char *const stops[] = {"x/a", "x/b", "y/a"};
    static _Alignas(16) char stack[STACK_SIZE * 2];
    uint64_t state = seed, rescues = sweep().rescues;
    CHECK(twz_info().cores > 1 && mkdir("x", 0755) == 0 && mkdir("y", 0755) == 0);
    for (long n = 0; n < size; n++) {
        twz_id victim = {0};
        struct twz_start start = {.registers = {.rip = (uintptr_t)keep_moving,
                                                .rsp = (uintptr_t)stack + sizeof stack - 8}};
        put_file(stops[0], 'm', 1);
        moves_done = 0;
        CHECK(twz_syscall(TWZ_SYS_THREAD_SPAWN, (uintptr_t)&start, 0, (uintptr_t)&victim) == 0);
        const struct twz_thread_state *shown = twz_obj_map(victim, TWZ_READ);
        while (shown->running && moves_done <= n % 3)
            __builtin_ia32_pause();
        for (uint64_t end = twz_now() + pick(&state, 6000); twz_now() < end;)
            continue;
        CHECK(twz_syscall(TWZ_SYS_THREAD_SIGNAL, (uintptr_t)&victim, TWZ_SIGNAL_KILL, 0) == 0);
        while (shown->running)
            twz_wait(&shown->running, 1, TWZ_FOREVER);
        CHECK(twz_obj_unmap(shown) == 0 && twz_obj_delete(victim, 0) == 0);
        CHECK(is_the_mover(stops[moves_done % 3]) != is_the_mover(stops[(moves_done + 1) % 3]));
        CHECK(!is_the_mover(stops[(moves_done + 2) % 3]));
        for (int stop = 0; stop < 3; stop++)
            CHECK(unlink(stops[stop]) == 0 || errno == ENOENT);
    }
    remove_below(".");
    struct pfs_report after = sweep();
    CHECK(after.files == 0 && after.directories == 1 &&
          after.rescues - rescues > (uint64_t)size / 2);
}

static void create_share(volatile long *arrived, long worker, long cores)
{
    char path[] = "/pfs/shared/?....";
    char *name = strchr(path, '?');
    name[0] = (char)('a' + worker);
    CHECK(close(creat(path, 0644)) == 0 && unlink(path) == 0);
    __sync_fetch_and_add(arrived, 1);
    while (*arrived < cores + (worker != 0))
        __builtin_ia32_pause();
    if (worker == 0) {
        twz_region_begin("creates");
        __sync_fetch_and_add(arrived, 1);
    }
    for (long n = 0; n < size / cores; n++) {
        for (int digit = 0; digit < 4; digit++)
            name[1 + digit] = (char)('a' + (n >> 4 * digit) % 16);
        MUST(close(MUST(open(path, O_WRONLY | O_CREAT | O_EXCL, 0644))));
    }
    __sync_fetch_and_add(arrived, 1);
    while (*arrived < 2 * cores + 1)
        __builtin_ia32_pause();
    if (worker == 0)
        twz_region_end("creates");
}

/* `size` files in one folder, by a process for each core */
void creates(void)
{
    long cores = (long)twz_info().cores;
    long *arrived =
        (long *)MUST(mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    MUST(mkdir("shared", 0755));
    for (long worker = 1; worker < cores; worker++)
        CHILD(create_share(arrived, worker, cores); pause());
    create_share(arrived, 0, cores);
}
