/* For power cuts: a tour of all of /pfs's flushes and fences, on blocks that hold litter.
 *
 *     pfs_cuts [deaths] [OPERATION ...]      pfs_cuts upgrade      pfs_cuts verify
 *
 * Each operation is rehearsed on twix's volatile file system. While it runs, a cut may leave the
 * tree as it was before or after, and from then on only as after. With `deaths`, it is first killed
 * at each step in turn, and whatever its rescuer then shows must last. Without names, one
 * core runs the operations that need one, and two cores run the others. */
#include "../../../os/guest/pfs/parts.h"

#include <pthread.h>
#include <signal.h>
#include <twz/twz.h>

#define LINE_SLOTS 6
#define NODE (512 * PAGE) /* what an index node spans */
#define IN_HOLE (2 * PAGE + 200)
#define TREE "/pfs/tree"
#define CHOSEN_TIME 7
#define REPAIR_CYCLES 100000

static struct ledger {
    uint64_t allowed[2]; /* digests, or 0 for any */
    long fact;           /* that the digest lacks: the blocks of `na`, its time, or 0 */
    enum { NOT_UPGRADING, UPGRADING, UPGRADED } stage;
} *ledger;

static char crowd[LINE_SLOTS + 1][8], data[2 * PAGE];
static int file;

static void crowd_a_line(void)
{
    for (int n = 0; n < LINE_SLOTS; n++)
        MUST(mknod(crowd[n], S_IFREG, 0));
}

/* It leaves a free folder, whose first line led to another block. */
static void outgrow_a_folder(void)
{
    CHECK(mkdir("nx", 0755) == 0 && chdir("nx") == 0);
    crowd_a_line();
    MUST(mknod(crowd[LINE_SLOTS], S_IFREG, 0));
    remove_below(".");
    CHECK(chdir("..") == 0 && rmdir("nx") == 0);
}

static char *store_mapped(long offset)
{
    char *page = (char *)MUST(mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, file, offset));
    page[100] = data[0];
    return page;
}

static void write_as_another(void)
{
    CHECK(seteuid(5) == 0 && pwrite(file, "new", 3, 0) == 3 && seteuid(0) == 0);
}

/* A call by another core, which then makes no fence that could stand in for the call's own */
static volatile uint64_t asked, argument;
static bool rehearsing;

static void *serve(void *unused)
{
    struct twz_way_in way = {0};
    for (pfs_load(&way);; __builtin_ia32_pause()) {
        if (asked != 0) {
            CHECK(pfs_enter(&way, asked, argument, 0, 0) == 0);
            asked = 0;
        }
    }
    return unused;
}

static void call_elsewhere(uint64_t what, const void *request)
{
    argument = (uintptr_t)request;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    for (asked = what; asked != 0;)
        __builtin_ia32_pause();
}

static void move_elsewhere(void)
{
    const struct pfs_request move = {.paths = {{.text = "tree/nb"}, {.text = "tree/n/nb"}}};
    rehearsing ? (void)MUST(rename("nb", "n/nb")) : call_elsewhere(PFS_RENAME, &move);
}

static void unmap_elsewhere(void)
{
    if (rehearsing) {
        store_mapped(0);
        return;
    }
    struct twz_way_in way = {0};
    struct pfs_request request = {O_RDWR, .paths = {{.text = "tree/na"}}};
    struct pfs_mapping mapping = {.size = PAGE, .writable = true};
    pfs_load(&way);
    const uint64_t opened = pfs_enter(&way, PFS_OPEN, (uintptr_t)&request, 0, 0);
    const uint64_t window = pfs_enter(&way, opened | PFS_MAP, (uintptr_t)&mapping, 0, 0);
    ((char *)twz_obj_map(mapping.window, TWZ_RW))[100] = data[0];
    call_elsewhere(window | PFS_CLOSE, NULL);
}

/* Without twix, whose locks would fence too */
static void sync_directly(void)
{
    struct twz_way_in way = {0};
    struct pfs_request request = {O_RDWR, .paths = {{.text = "tree/na"}}};
    pfs_load(&way);
    const int64_t opened = pfs_enter(&way, PFS_OPEN, (uintptr_t)&request, 0, 0);
    store_mapped(0);
    CHECK(rehearsing || pfs_enter(&way, opened | PFS_SYNC, 0, 0, 0) == 0);
}

#define WRITE(size, offset) MUST(pwrite(file, data, size, offset))
#define RESIZE(size) MUST(ftruncate(file, size))
#define ALLOCATE(size, offset) MUST(fallocate(file, 0, offset, size))

/* The name, what comes first, and the operation. One whose name has `torn` is not atomic. */
#define OPERATIONS(X)                                                                              \
    X(create, , MUST(mknod("nnew-with-a-name-that-needs-a-second-cache-line", S_IFREG, 0)))        \
    X(create_in_full_line, crowd_a_line(), MUST(mknod(crowd[LINE_SLOTS], S_IFREG, 0)))             \
    X(mkdir, , MUST(mkdir("nnew", 0755)))                                                          \
    X(mkdir_again, outgrow_a_folder(), MUST(mkdir("nnew", 0755)))                                  \
    X(symlink, , MUST(symlink("na", "nnew")))                                                      \
    X(delete, , MUST(unlink("nb")))                                                                \
    X(rename_over, , MUST(rename("na", "nb")))                                                     \
    X(move_over, , MUST(rename("nb", "n/nc")))                                                     \
    X(move_then_create, MUST(rename("nb", "n/nb")), MUST(mknod("nb", S_IFREG, 0)))                 \
    X(chmod, , MUST(fchmod(file, 0600)))                                                           \
    X(append, , WRITE(PAGE + 300, PAGE + 1))                                                       \
    X(deepen, , WRITE(10, NODE + 10))                                                              \
    X(new_node, WRITE(1, NODE), WRITE(10, 9 * NODE + 10))                                          \
    X(fill_hole, RESIZE(3 * PAGE), WRITE(8, IN_HOLE))                                              \
    X(truncate, , RESIZE(1))                                                                       \
    X(regrow, RESIZE(1), RESIZE(2 * PAGE))                                                         \
    X(allocate, , ALLOCATE(3 * PAGE, 0))                                                           \
    X(allocate_within, WRITE(1, 3 * NODE + 9 * PAGE), ALLOCATE(NODE + 8 * PAGE, 2 * NODE))         \
    X(torn_move_elsewhere, , move_elsewhere(); MUST(unlink("n/nb")))                               \
    X(torn_unmap_elsewhere, , unmap_elsewhere(); MUST(fsync(file)))                                \
    X(torn_overwrite, , WRITE(300, 10); MUST(fsync(file)))                                         \
    X(torn_setuid, MUST(fchmod(file, 04666)), write_as_another())                                  \
    X(msync, RESIZE(3 * PAGE), MUST(msync(store_mapped(2 * PAGE), PAGE, MS_SYNC)))                 \
    X(sync, , sync_directly())                                                                     \
    X(munmap, , MUST(munmap(store_mapped(0), PAGE)); MUST(fsync(file)))

#define DEFINE(name, first, operation)                                                             \
    static void prepare_##name(void)                                                               \
    {                                                                                              \
        first;                                                                                     \
    }                                                                                              \
    static void do_##name(void)                                                                    \
    {                                                                                              \
        operation;                                                                                 \
    }
OPERATIONS(DEFINE)

struct operation {
    const char *name;
    void (*prepare)(void), (*run)(void);
};

/* It is never 0. */
static uint64_t digest(void)
{
    return digest_of(".", 'n') | 1;
}

static struct stat status_of_file(void)
{
    struct stat status = {0};
    stat("na", &status);
    return status;
}

/* Its stores share a line, so none of these lasts before an earlier one. */
static void allow(uint64_t one, uint64_t other, long fact)
{
    volatile struct ledger *own = ledger;
    own->allowed[0] = 0;
    own->allowed[1] = other;
    own->fact = fact;
    own->allowed[0] = one;
    twz_persist(ledger, sizeof *ledger);
}

static void set_up(const char *top, const struct operation *operation)
{
    CHECK(mkdir(top, 0755) == 0 && chdir(top) == 0 && mkdir("n", 0755) == 0);
    put_file("na", 'a', PAGE + 1);
    put_file("nb", 'b', 1);
    put_file("n/nc", 'c', 0);
    file = MUST(open("na", O_RDWR));
    operation->prepare();
}

static void tear_down(const char *top)
{
    MUST(close(file));
    remove_below(".");
    CHECK(chdir("/") == 0 && rmdir(top) == 0);
}

/* Into the blocks that the operation takes next, whichever segment it asks */
static void litter(void)
{
    for (char name[] = "xa"; name[1] <= 'h'; name[1]++)
        put_file(name, 0xff, PAGE);
    for (char name[] = "xa"; name[1] <= 'h'; name[1]++)
        MUST(unlink(name));
}

static _Noreturn void rescue(volatile bool *started)
{
    struct twz_way_in way = {0};
    pfs_load(&way);
    TWZ_VIEW->header.resume_argument = UINT64_MAX;
    *started = true;
    pfs_enter(&way, PFS_OPERATIONS, 0, 0, 0);
    for (;;)
        __builtin_ia32_pause();
}

/* A new process gets the dead one's seat, so its first call repairs, though it asks for nothing. */
static pid_t rescue_elsewhere(void)
{
    volatile bool *started =
        (void *)MUST(mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    const pid_t rescuer = CHILD(rescue(started));
    while (!*started)
        __builtin_ia32_pause();
    for (const uint64_t end = twz_now() + REPAIR_CYCLES; twz_now() < end;)
        __builtin_ia32_pause();
    return rescuer;
}

static bool survives(const struct operation *operation, uint64_t step)
{
    if (step == 0) {
        operation->run();
        return true;
    }
    return status_of(CHILD(TWZ_VIEW->header.resume_argument = step; operation->run();
                           TWZ_VIEW->header.resume_argument = 0)) == 0;
}

static bool attempt(const struct operation *operation, uint64_t step, uint64_t after)
{
    set_up(TREE, operation);
    litter();
    const uint64_t before = digest();
    const bool is_torn = strstr(operation->name, "torn") != NULL;
    allow(is_torn ? 0 : before, after, 0);
    twz_region_begin("checked");
    const bool survived = survives(operation, step);
    if (survived)
        allow(after, after,
              operation->run == do_allocate_within ? (2 + 1 + 512 + 8) * PAGE / 512 : 0);
    const pid_t rescuer = !survived && twz_info().cores > 1 ? rescue_elsewhere() : 0;
    char filled = 0; /* a digest would wait for the rescuer */
    if (rescuer != 0 && pread(file, &filled, 1, IN_HOLE) == 1 && filled != 0)
        allow(after, after, 0);
    const uint64_t seen = digest();
    CHECK(seen == after || (!survived && seen == before));
    allow(seen, seen, 0);
    if (operation->run == do_torn_overwrite)
        allow(seen, seen, status_of_file().st_mtim.tv_nsec);
    if (rescuer != 0)
        CHECK(kill(rescuer, SIGKILL) == 0 && status_of(rescuer) != 0);
    if (!survived) { /* what builds on the repair must last too */
        allow(0, 0, 0);
        WRITE(8, MUST(lseek(file, 0, SEEK_END)));
        allow(digest(), 0, 0);
    }
    twz_region_end("checked");
    allow(0, 0, 0);
    tear_down(TREE);
    return survived;
}

static void tour(const struct operation *operation, bool deaths)
{
    memset(data, data[0] + 1, sizeof data);
    set_up("/tmp/tree", operation);
    rehearsing = true;
    operation->run();
    rehearsing = false;
    const uint64_t after = digest();
    tear_down("/tmp/tree");
    for (uint64_t step = deaths; !attempt(operation, step, after);)
        step++;
}

static void reach(int stage)
{
    ledger->stage = stage;
    twz_persist(ledger, sizeof *ledger);
}

/* For the released image of format 1, whose files each had one time */
static void upgrade(void)
{
    reach(UPGRADING);
    MUST(utimensat(AT_FDCWD, "/pfs", (struct timespec[]){{CHOSEN_TIME, 0}, {0, UTIME_OMIT}}, 0));
    reach(UPGRADED);
}

static void check(void)
{
    struct stat status;
    char start[3];
    if (ledger->stage != NOT_UPGRADING) {
        CHECK(stat("/pfs/link", &status) == 0 && status.st_atime == status.st_mtime);
        CHECK(stat("/pfs", &status) == 0);
        CHECK(ledger->stage == UPGRADING || status.st_atime == CHOSEN_TIME);
    } else if (chdir(TREE) == 0) {
        const uint64_t found = ledger->allowed[0] == 0 ? 0 : digest();
        CHECK(found == ledger->allowed[0] || found == ledger->allowed[1]);
        status = status_of_file();
        CHECK(found == 0 || ledger->fact == 0 || ledger->fact == status.st_blocks ||
              ledger->fact == status.st_mtim.tv_nsec);
        if (status.st_mode & S_ISUID)
            CHECK(read(open("na", O_RDONLY), start, 3) == 3 && memcmp(start, "new", 3) != 0);
    } else {
        CHECK(errno == ENOENT && ledger->allowed[0] == 0);
    }
}

int main(int argc, char **argv)
{
#define LIST(name, first, operation) {#name, prepare_##name, do_##name},
    static const struct operation operations[] = {OPERATIONS(LIST)};
    const char *mode = argc > 1 ? argv[1] : "";
    ledger = twz_obj_open("ledger", TWZ_RW | TWZ_PERSISTENT);
    if (strcmp(mode, "verify") == 0 || strcmp(mode, "upgrade") == 0) {
        (*mode == 'v' ? check : upgrade)();
        return 0;
    }
    const bool deaths = strcmp(mode, "deaths") == 0;
    unsigned counter = 0;
    const bool has_helper = twz_info().cores > 1 && !deaths;
    CHECK(!has_helper || pthread_create(&(pthread_t){0}, NULL, serve, NULL) == 0);
    for (int n = 0; n <= LINE_SLOTS; n++)
        colliding_name(crowd[n], 'n', &counter);
    for (size_t n = 0; n < sizeof operations / sizeof *operations; n++) {
        bool wanted = argc == 1 && has_helper == !!strstr(operations[n].name, "elsewhere");
        for (int word = 1; word < argc; word++)
            wanted |= strcmp(argv[word], operations[n].name) == 0;
        if (wanted)
            tour(&operations[n], deaths);
    }
    return 0;
}
