/* For power cuts. Each core runs a script of `size` seeded operations on its own names, in folders
 * that all share. The script is first rehearsed on twix's volatile file system, to learn the tree's
 * digest after each step. After a cut, the tree must be that of the last step that was known to be
 * complete, or of the next. */
#include "parts.h"

#include <pthread.h>
#include <twz/persist.h>

#define MAX_WORKERS 16
#define MAX_STEPS 400
#define NAMES 9

struct plan {
    struct {
        _Alignas(64) uint64_t done;
        uint64_t digests[MAX_STEPS + 1];
    } workers[MAX_WORKERS];
    long count, steps, seed;
};

enum action {
    CREATE,
    MKDIR,
    SYMLINK,
    LINK,
    UNLINK,
    RMDIR,
    RENAME,
    CHMOD,
    CHOWN,
    RESIZE,
    ALLOCATE,
    APPEND,
    WORD,
    OVERWRITE,
    MAPPED,
    ORPHAN,
};

static struct plan *plan;
static char names[MAX_WORKERS][NAMES][64];

static void make_names(int worker)
{
    unsigned counter = 0;
    for (int n = 0; n < NAMES; n++)
        colliding_name(names[worker][n], (char)('a' + worker), &counter);
    strcat(names[worker][0], "-which-is-long-enough-for-a-second-cache-line");
}

/* Most names fall on one line of folder 0, which then overflows. */
static void make_path(char *path, const char *top, int worker, uint64_t *state)
{
    unsigned place = pick(state, 8);
    path = stpcpy(stpcpy(path, top), place == 0 ? "/1/" : "/0/");
    path = stpcpy(path, names[worker][pick(state, place <= 1 ? 2 : NAMES)]);
    if (place == 1)
        strcpy(stpcpy(path, "/"), names[worker][pick(state, 2)]);
}

static void change_data(enum action action, int file, uint64_t *state)
{
    char data[2 * PAGE];
    long end = MUST(lseek(file, 0, SEEK_END)), offset = pick(state, 3 * PAGE);
    long count = 1 + pick(state, pick(state, 3) == 0 ? sizeof data : 200);
    memset(data, 1 + (int)pick(state, 255), sizeof data);
    if (action == RESIZE) {
        MUST(ftruncate(file, pick(state, 6) == 0 ? 513 * PAGE : offset));
    } else if (action == ALLOCATE) {
        MUST(fallocate(file, 0, offset, pick(state, 4) == 0 ? 1025 * PAGE : count));
    } else if (action == APPEND) {
        MUST(pwrite(file, data, count, end + (pick(state, 3) == 0 ? offset : 0)));
    } else if (action == WORD && end >= 8) {
        MUST(pwrite(file, data, 8, pick(state, 2) ? offset % (end / 8) * 8 : end / 8 * 8 - 8));
    } else if (action == OVERWRITE) {
        MUST(pwrite(file, data, count, offset));
    } else if (action == MAPPED && end != 0) {
        char *page = (char *)MUST(mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, file, 0));
        page[offset % PAGE % end] = data[0];
        MUST(pick(state, 2) ? msync(page, PAGE, MS_SYNC) : fsync(file));
        MUST(munmap(page, PAGE));
    }
}

/* Many fail, and so change nothing. */
static enum action take_step(const char *top, int worker, long step, bool only_if_divisible)
{
    static const enum action mix[] = {
        CREATE, CREATE, CREATE, CREATE, MKDIR,  MKDIR,    SYMLINK,   LINK,   LINK,   UNLINK,
        UNLINK, RMDIR,  RENAME, RENAME, RENAME, RENAME,   CHMOD,     CHOWN,  RESIZE, RESIZE,
        APPEND, APPEND, APPEND, WORD,   WORD,   ALLOCATE, OVERWRITE, MAPPED, ORPHAN};
    uint64_t state = (plan->seed * MAX_WORKERS + worker) << 32 | step << 8;
    enum action action = mix[pick(&state, sizeof mix / sizeof *mix)];
    char path[200], other[200];
    make_path(path, top, worker, &state);
    make_path(other, top, worker, &state);
    if (only_if_divisible && action != OVERWRITE)
        return action;
    if (action == CREATE)
        mknod(path, S_IFREG | 0644, 0);
    else if (action == MKDIR)
        mkdir(path, 0755);
    else if (action == SYMLINK)
        symlink("leads/nowhere", path);
    else if (action == LINK)
        link(path, other);
    else if (action == UNLINK || action == RMDIR)
        unlinkat(AT_FDCWD, path, action == RMDIR ? AT_REMOVEDIR : 0);
    else if (action == RENAME)
        rename(path, other);
    else if (action == CHMOD)
        chmod(path, pick(&state, 01000));
    else if (action == CHOWN)
        lchown(path, pick(&state, 100), 0);
    int file = action >= RESIZE ? open(path, O_RDWR) : -1;
    if (file >= 0 && action == ORPHAN) {
        MUST(unlink(path));
    } else if (file >= 0) {
        change_data(action, file, &state);
        MUST(close(file));
    }
    return action;
}

static void make_folders(const char *top)
{
    MUST(mkdir(top, 0755));
    int folder = MUST(open(top, O_RDONLY));
    MUST(mkdirat(folder, "0", 0755));
    MUST(mkdirat(folder, "1", 0755));
}

static void *perform(void *number)
{
    int worker = (int)(long)number;
    for (long step = 0; step < plan->steps; step++) {
        take_step("/pfs/tree", worker, step, false);
        plan->workers[worker].done = step + 1;
        twz_persist(&plan->workers[worker].done, sizeof(uint64_t));
    }
    CHECK(digest_of("/pfs/tree", (char)('a' + worker)) ==
          plan->workers[worker].digests[plan->steps]);
    return NULL;
}

static void map_plan(int file)
{
    plan = (void *)MUST(mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
}

void script(void)
{
    static struct plan rehearsed;
    pthread_t threads[MAX_WORKERS] = {0};
    plan = &rehearsed;
    *plan = (struct plan){.count = (long)twz_info().cores, .steps = size, .seed = seed};
    CHECK(plan->count <= MAX_WORKERS && size <= MAX_STEPS);
    make_folders("/tmp/tree");
    for (int worker = 0; worker < plan->count; worker++) {
        make_names(worker);
        for (long step = 0; step <= size; step++) {
            plan->workers[worker].digests[step] = digest_of("/tmp/tree", (char)('a' + worker));
            take_step("/tmp/tree", worker, step, false);
        }
    }
    /* Freed blocks then hold what no file should ever show. */
    put_file("litter", 0xff, 3 * PAGE);
    MUST(unlink("litter"));
    make_folders("/pfs/tree");
    int file = MUST(open("draft", O_RDWR | O_CREAT, 0644));
    CHECK(write(file, plan, sizeof *plan) == sizeof *plan && rename("draft", "plan") == 0);
    map_plan(file);
    for (long n = 1; n < plan->count; n++)
        CHECK(pthread_create(&threads[n], NULL, perform, (void *)n) == 0);
    perform(0);
    for (long n = 1; n < plan->count; n++)
        CHECK(pthread_join(threads[n], NULL) == 0);
    sweep_finds_no_strays();
}

static void verify_worker(int worker)
{
    uint64_t done = plan->workers[worker].done,
             found = digest_of("/pfs/tree", (char)('a' + worker));
    const uint64_t *digests = &plan->workers[worker].digests[done];
    if (found == digests[0] || ((long)done < plan->steps && found == digests[1]))
        return;
    /* Only an overwrite may be cut in two, and doing it again must then give the whole. */
    make_names(worker);
    CHECK((long)done < plan->steps &&
          take_step("/pfs/tree", worker, (long)done, true) == OVERWRITE);
    CHECK(digest_of("/pfs/tree", (char)('a' + worker)) == digests[1]);
}

void verify(void)
{
    int file = open("plan", O_RDWR);
    if (file >= 0)
        map_plan(file);
    for (int worker = 0; file >= 0 && worker < plan->count; worker++)
        verify_worker(worker);
    /* The allocators hand out nothing that is in use, and have lost nothing. */
    put_file("more", 1, 100);
    MUST(unlink("more"));
    sweep_finds_no_strays();
}
