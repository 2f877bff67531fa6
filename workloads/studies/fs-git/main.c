/* Debian's git, unmodified, as in Simurgh's Figure 12: add, commit, and a reset after all files are
 * deleted, with no garbage collection. Each core has a repository of its own. */
#include <spawn.h>
#include <sys/wait.h>
#include <utime.h>

#include "../../lib/fs/source_tree.h"

static void git(unsigned thread, char *command, char *first, char *second)
{
    struct path folder = path_of("work.%u", thread);
    char *words[] = {"git",
                     "-C",
                     folder.text,
                     "-c",
                     "gc.auto=0",
                     "-c",
                     "maintenance.auto=false",
                     "-c",
                     "user.name=twzsim",
                     "-c",
                     "user.email=twzsim@localhost",
                     command,
                     first,
                     second,
                     NULL};
    pid_t child;
    int status;
    TWZ_CHECK(posix_spawn(&child, "/usr/bin/git", NULL, NULL, words, NULL) == 0);
    TWZ_CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void measure(const char *row, unsigned thread, char *command, char *first, char *second)
{
    begin_row(thread, row);
    git(thread, command, first, second);
    end_row(thread, row, FILES * scale);
}

static void work(unsigned thread)
{
    make_tree("work", thread);
    /* git hashes a file again at each command if it is as new as the index. */
    for (uint64_t n = 0; n < FILES * scale; n++)
        MUST(utime(file_in("work", thread, n).text, &(struct utimbuf){1, 1}));
    git(thread, "init", "--quiet", "--template=");
    meet();
    if (thread == 0)
        twz_setup_done();
    measure("git_add", thread, "add", "--all", NULL);
    measure("git_commit", thread, "commit", "--quiet", "--message=all");
    for (uint64_t n = 0; n < FILES * scale; n++)
        MUST(unlink(file_in("work", thread, n).text));
    measure("git_reset", thread, "reset", "--quiet", "--hard");
    check_tree("work", thread);
}

int main(int argc, char **argv)
{
    harness_start(argc, argv, argc > 2 ? argv[2] : NULL);
    run_on_all(work);
    return 0;
}
