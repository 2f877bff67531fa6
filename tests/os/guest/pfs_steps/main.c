/* Kills a process at each step of an operation in turn, until it gets through. The parent then
 * finds the tree as it was before or as it should be after, and loses no space.
 *
 *     pfs_steps [OPERATION ...] */
#include "../pfs/parts.h"

#include <signal.h>
#include <twz/abi/view.h>

#define LINE_SLOTS 6

static char crowd[LINE_SLOTS + 1][8];
static int opened;

static void set_up(void)
{
    CHECK(mkdir("n", 0755) == 0 && mkdir("n/nd", 0755) == 0 && mkdir("ne", 0755) == 0);
    put_file("na", 'a', PAGE + 1);
    put_file("n/nb", 'b', 1);
    put_file("nc", 'c', 0);
    MUST(link("nc", "n/nc"));
}

static void crowd_a_line(void)
{
    for (int n = 0; n < LINE_SLOTS; n++)
        MUST(mknod(crowd[n], S_IFREG, 0));
}

#define OPERATIONS(X)                                                                              \
    X(create, open("nnew", O_CREAT | O_EXCL | O_WRONLY, 0644))                                     \
    X(create_in_full_line, mknod(crowd[LINE_SLOTS], S_IFREG, 0))                                   \
    X(mkdir, mkdir("nnew", 0755))                                                                  \
    X(symlink, symlink("na", "nnew"))                                                              \
    X(link, link("na", "n/nnew"))                                                                  \
    X(delete, unlink("na"))                                                                        \
    X(delete_one_link, unlink("nc"))                                                               \
    X(rmdir, rmdir("ne"))                                                                          \
    X(rename, rename("na", "nnew"))                                                                \
    X(rename_in_full_line, rename(crowd[0], crowd[LINE_SLOTS]))                                    \
    X(rename_over, rename("na", "nc"))                                                             \
    X(move, rename("na", "n/nnew"))                                                                \
    X(move_over, rename("nc", "n/nb"))                                                             \
    X(move_directory, rename("n/nd", "ne"))                                                        \
    X(append, write(opened, memset(alloca(2 * PAGE), 'x', 2 * PAGE), 2 * PAGE))                    \
    X(truncate, ftruncate(opened, 1))

#define DEFINE(name, call)                                                                         \
    static long do_##name(void)                                                                    \
    {                                                                                              \
        return call;                                                                               \
    }
OPERATIONS(DEFINE)

struct operation {
    const char *name;
    long (*run)(void);
};

/* Gives whether it got through. A step of 0 never comes. */
static bool attempt(const struct operation *operation, uint64_t step, uint64_t digests[2])
{
    CHECK(mkdir("/pfs/tree", 0755) == 0 && chdir("/pfs/tree") == 0);
    set_up();
    if (strstr(operation->name, "full_line") != NULL)
        crowd_a_line();
    if (step == 0)
        digests[0] = digest_of(".", 'n');
    int status = status_of(CHILD(if (operation->run == do_append || operation->run == do_truncate)
                                     opened = MUST(open("na", O_WRONLY | O_APPEND));
                                 TWZ_VIEW->header.resume_argument = step; MUST(operation->run());
                                 TWZ_VIEW->header.resume_argument = 0));
    CHECK(status == 0 || WTERMSIG(status) == SIGILL);
    digests[1] = digest_of(".", 'n');
    remove_below(".");
    CHECK(chdir("/") == 0 && rmdir("/pfs/tree") == 0);
    return status == 0;
}

static void kill_at_each_step(const struct operation *operation, const struct pfs_report *empty)
{
    uint64_t expected[2], found[2], step = 1, finished = 0;
    CHECK(attempt(operation, 0, expected) && expected[0] != expected[1]);
    for (; !attempt(operation, step, found); step++) {
        CHECK(found[1] == expected[0] || found[1] == expected[1]);
        finished += found[1] == expected[1];
        struct pfs_report report = sweep();
        CHECK(report.files == 0 && report.directories == 1);
        CHECK(report.free_blocks == empty->free_blocks);
    }
    CHECK(found[1] == expected[1] && finished > 0 && finished < step - 1);
    sweep_finds_no_strays();
    /* Unbuffered, so that a later failure shows how far it got */
    dprintf(1, "%s: killed at %lu steps, finished after %lu\n", operation->name, step - 1,
            finished);
}

int main(int argc, char **argv)
{
#define LIST(name, call) {#name, do_##name},
    static const struct operation operations[] = {OPERATIONS(LIST)};
    unsigned counter = 0;
    for (int n = 0; n <= LINE_SLOTS; n++)
        colliding_name(crowd[n], 'n', &counter);
    const struct pfs_report empty = sweep();
    for (size_t n = 0; n < sizeof operations / sizeof *operations; n++) {
        bool wanted = argc == 1;
        for (int word = 1; word < argc; word++)
            wanted |= strcmp(argv[word], operations[n].name) == 0;
        if (wanted)
            kill_at_each_step(&operations[n], &empty);
    }
    return 0;
}
