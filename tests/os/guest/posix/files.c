#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "show.h"

static void *volatile nowhere = (void *)8;

static void describe(const char *path)
{
    struct stat status;
    if (SHOW(lstat(path, &status)) == 0)
        printf("%s: mode %o, %ld links, %ld bytes\n", path, status.st_mode, (long)status.st_nlink,
               (long)status.st_size);
}

static void list(const char *path)
{
    struct dirent **entries;
    for (long n = 0, count = SHOW(scandir(path, &entries, NULL, alphasort)); n < count; n++)
        puts(entries[n]->d_name);
}

static void contents(void)
{
    char text[32] = {0};
    int file = MUST(open("a", O_RDWR | O_CREAT | O_EXCL, 0666));
    SHOW(open("a", O_RDWR | O_CREAT | O_EXCL, 0666));
    SHOW(write(file, "hello, world", 12));
    SHOW(lseek(file, 5000, SEEK_SET));
    SHOW(writev(file, (struct iovec[]){{"ab", 2}, {"", 0}, {"cde", 3}}, 3));
    SHOW(pread(file, text, sizeof text, 4998));
    SHOW(memcmp(text, "\0\0abcde", 7));
    SHOW(ftruncate(file, 3) + ftruncate(file, 8));
    SHOW(pread(file, text, sizeof text, 0));
    SHOW(memcmp(text, "hel\0\0\0\0\0", 8));
    SHOW(lseek(file, -9, SEEK_END));
    SHOW(lseek(dup(file), 1, SEEK_SET) + lseek(file, 0, SEEK_CUR));
    SHOW(read(file, nowhere, 4));
    SHOW(lseek(file, 0, SEEK_CUR));
    SHOW(open(nowhere, O_RDONLY));
    int appender = MUST(open("a", O_WRONLY | O_APPEND));
    SHOW(write(appender, "z", 1));
    SHOW(read(appender, text, 1));
    describe("a");
    SHOW(unlink("a") + fsync(file));
    SHOW(pread(file, text, sizeof text, 0));
    SHOW(close(file) + close(appender));
    SHOW(close(file));

    FILE *stream = fopen("numbers", "w+");
    for (int n = 0; n < 40; n++)
        fprintf(stream, "%d\n", n * n);
    MUST(fseek(stream, 0, SEEK_SET));
    long sum = 0;
    while (fgets(text, sizeof text, stream) != NULL)
        sum += atol(text);
    SHOW(sum + fclose(stream));
}

static void names(void)
{
    char text[256] = {0};
    struct stat status;
    SHOW(mkdir("d", 0777) + mkdir("d/e/", 0700));
    SHOW(link("numbers", "d/same") + symlink("../same", "d/e/up") + symlink("loop", "loop"));
    describe("d/e/up");
    describe("d/./e/../same");
    SHOW(open("loop", O_RDONLY));
    SHOW(open("d/same/", O_RDONLY));
    SHOW(open("d", O_WRONLY));
    SHOW(rmdir("d"));
    SHOW(rename("d", "d/e/f"));
    SHOW(chdir("d/e") + rename("../../d", "../../moved"));
    puts(strstr(getcwd(text, sizeof text), "/moved"));
    SHOW(chmod("up", 0604) + chdir("../.."));
    SHOW(utimensat(AT_FDCWD, "numbers", (struct timespec[]){{5, 6}, {7, 8}}, 0));
    SHOW(stat("moved/same", &status) + status.st_mtime);
    describe("numbers");
    list("moved");
    SHOW(access("numbers", X_OK));
}

static void locks(void)
{
    int file = MUST(open("numbers", O_RDWR)), other = MUST(open("numbers", O_RDWR));
    SHOW(flock(file, LOCK_EX));
    SHOW(flock(other, LOCK_SH | LOCK_NB));
    SHOW(fcntl(file, F_SETLK, &(struct flock){F_WRLCK, SEEK_SET, 0, 30, 0}));
    SHOW(fcntl(file, F_SETLK, &(struct flock){F_UNLCK, SEEK_SET, 10, 10, 0}));
    struct flock asked = {F_RDLCK, SEEK_SET, 15, 10, 0};
    show_end("locks", CHILD(SHOW(fcntl(file, F_SETLK, &(struct flock){F_WRLCK, 0, 10, 10, 0}));
                            SHOW(fcntl(file, F_SETLK, &asked));
                            SHOW(fcntl(file, F_GETLK, &asked) + asked.l_start)));
    SHOW(close(file) + flock(other, LOCK_SH | LOCK_NB));
}

void files(void)
{
    umask(022);
    contents();
    names();
    locks();
}
