/* The host's busybox tar, unmodified, packs a tree and unpacks it elsewhere. Each core has a
 * process and a tree of its own. As in a source tree, most files are small and a few are large. */
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "../../lib/fs/harness.h"

#define FILES 64 /* in each tree */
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

static void tar(const char *row, unsigned thread, char *action, const char *tree, char *member)
{
    struct path archive = path_of("%u.tar", thread), folder = path_of("%s.%u/", tree, thread);
    char *words[] = {"tar", action, archive.text, "-C", folder.text, member, NULL};
    pid_t child;
    int status;
    make_folders(&folder);
    begin_row(thread, row);
    TWZ_CHECK(posix_spawn(&child, "/bin/tar", NULL, NULL, words, NULL) == 0);
    TWZ_CHECK(waitpid(child, &status, 0) == child && status == 0);
    end_row(thread, row, FILES * scale);
}

static void work(unsigned thread)
{
    for (uint64_t n = 0; n < FILES * scale; n++) {
        const struct path path = file_in("source", thread, n);
        if (n % WIDTH == 0)
            make_folders(&path);
        make_file(path.text, n, size_of(n));
    }
    meet();
    if (thread == 0)
        twz_setup_done();
    tar("tar_pack", thread, "-cf", "source", ".");
    tar("tar_unpack", thread, "-xf", "copy", NULL);
    for (uint64_t n = 0; n < FILES * scale; n++)
        check_file(thread, file_in("copy", thread, n).text, n, size_of(n));
}

int main(int argc, char **argv)
{
    harness_start(argc, argv, argc > 2 ? argv[2] : NULL);
    run_on_all(work);
    return 0;
}
