/* It needs root. */
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "show.h"

static void show_ids(void)
{
    uid_t ids[3];
    MUST(getresuid(ids, ids + 1, ids + 2));
    printf("users %d %d %d\n", ids[0], ids[1], ids[2]);
}

static void show_owner(const char *path)
{
    struct stat status;
    MUST(lstat(path, &status));
    printf("%s: %o %d %d\n", path, status.st_mode, status.st_uid, status.st_gid);
}

static void changing(void)
{
    SHOW(setreuid(1000, 0));
    show_ids();
    SHOW(access("private", R_OK));
    SHOW(faccessat(AT_FDCWD, "private", R_OK, AT_EACCESS));
    SHOW(setfsuid(5));
    SHOW(open("private", O_RDONLY));
    SHOW(seteuid(1000) + seteuid(0) + setresuid(1, 2, 3));
    show_ids();
    SHOW(setuid(2));
    SHOW(setuid(3));
    SHOW(setreuid(3, 1));
    show_ids();
    SHOW(setuid(0));
    SHOW(setgid(4));
    SHOW(setgroups(0, NULL));
}

static void as_a_user(void)
{
    gid_t groups[] = {30, 20};
    SHOW(setgroups(2, groups) + setgid(1000) + setuid(1000));
    SHOW(getgroups(1, groups));
    SHOW(getgroups(2, groups) + groups[0]);
    SHOW(open("private", O_RDONLY));
    SHOW(close(open("for_group", O_RDONLY)));
    SHOW(open("for_group", O_WRONLY));
    SHOW(truncate("for_group", 0));
    SHOW(open("closed/inside", O_RDONLY));
    SHOW(chdir("closed"));
    SHOW(mkdir("mine", 0700));
    SHOW(chmod("private", 0666));
    SHOW(utimensat(AT_FDCWD, "private", NULL, 0));
    SHOW(unlink("sticky/roots"));
    SHOW(rename("sticky/roots", "sticky/moved"));
    SHOW(mknod("sticky/device", S_IFCHR | 0600, makedev(1, 3)));
    const int file = MUST(open("sticky/mine", O_WRONLY | O_CREAT, 06755));
    show_owner("sticky/mine");
    SHOW(write(file, "x", 1));
    show_owner("sticky/mine");
    SHOW(fchown(file, 0, -1));
    SHOW(fchown(file, -1, 40));
    SHOW(fchown(file, -1, 30));
    show_owner("sticky/mine");
    SHOW(unlink("sticky/mine"));
    SHOW(kill(getppid(), 0));
    SHOW(kill(getppid(), SIGCONT));
    SHOW(sigqueue(getppid(), SIGUSR1, (union sigval){0}));
    SHOW(execl("private", "private", NULL));
}

void users(void)
{
    MUST(mkdir("users", 0755) + chdir("users") + mkdir("closed", 0700) + mkdir("sticky", 0));
    MUST(chown("sticky", 0, 20) + chmod("sticky", 03777));
    MUST(close(creat("private", 0700)) + close(creat("for_group", 0640)));
    MUST(close(creat("sticky/roots", 0666)) + chown("for_group", 0, 20));
    show_owner("sticky/roots");
    APART(changing());
    APART(as_a_user());
    MUST(unlink("private") + unlink("for_group") + unlink("sticky/roots"));
    MUST(rmdir("sticky") + rmdir("closed") + chdir("..") + rmdir("users"));
}
