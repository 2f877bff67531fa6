/* The host's busybox tar, unmodified, packs a tree and unpacks it elsewhere. Each core has a
 * process and a tree of its own. */
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "../../lib/fs/source_tree.h"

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
    make_tree("source", thread);
    meet();
    if (thread == 0)
        twz_setup_done();
    tar("tar_pack", thread, "-cf", "source", ".");
    tar("tar_unpack", thread, "-xf", "copy", NULL);
    check_tree("copy", thread);
}

int main(int argc, char **argv)
{
    harness_start(argc, argv, argc > 2 ? argv[2] : NULL);
    run_on_all(work);
    return 0;
}
