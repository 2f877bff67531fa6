#include <fcntl.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>

#include "show.h"

#define BASIC_STATS 0x7ff
#define NO_REPLACE 1

static struct stat status_of(const char *path)
{
    struct stat status;
    MUST(lstat(path, &status));
    return status;
}

static long nanoseconds(struct timespec time)
{
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void times_and_counts(int file)
{
    struct timespec now;
    unsigned facts[64];
    MUST(futimens(file, (struct timespec[]){{10, 1}, {20, 2}}));
    const struct stat before = status_of("one");
    usleep(15000);
    SHOW(link("one", "two") + status_of("one").st_nlink);
    const struct stat after = status_of("one");
    MUST(clock_gettime(CLOCK_REALTIME, &now));
    SHOW(nanoseconds(after.st_atim) + nanoseconds(after.st_mtim));
    SHOW(nanoseconds(after.st_ctim) > nanoseconds(before.st_ctim));
    SHOW(nanoseconds(after.st_ctim) <= nanoseconds(now));
    SHOW(status_of(own_path).st_mtime <= now.tv_sec);
    SHOW(mkdir("a", 0700) + mkdir("a/b", 0700) + mkdir("a/c", 0700) + status_of("a").st_nlink);
    SHOW(rename("a/b", "a/c") + status_of("a").st_nlink);
    SHOW(rmdir("a/."));
    SHOW(rmdir("a/c") + rmdir("a") + unlink("two"));
    SHOW(ftruncate(file, 1 << 20) + status_of("one").st_blocks);
    SHOW(pwrite(file, "x", 1, 8192) + fsync(file) + status_of("one").st_blocks);
    SHOW(lseek(file, 0, SEEK_DATA) + lseek(file, 8192, SEEK_HOLE));
    SHOW(syscall(SYS_statx, AT_FDCWD, "one", 0, BASIC_STATS, facts));
    SHOW((facts[0] & BASIC_STATS) + facts[10]);
    SHOW(fallocate(file, 0, 0, 1 << 16) + (status_of("one").st_blocks >= 128));
}

static void bad_flags(int file)
{
    struct stat status;
    const int path = MUST(open("one", O_PATH));
    SHOW(syscall(SYS_newfstatat, AT_FDCWD, "one", &status, 1));
    SHOW(unlinkat(AT_FDCWD, "one", 1));
    SHOW(linkat(AT_FDCWD, "one", AT_FDCWD, "two", 1));
    SHOW(syscall(SYS_renameat2, AT_FDCWD, "one", AT_FDCWD, "one", NO_REPLACE));
    SHOW(syscall(SYS_dup3, file, 50, 1));
    SHOW(access("one", 8));
    SHOW(open("one/", O_RDONLY));
    SHOW(open("new/", O_CREAT | O_RDWR, 0600));
    SHOW(syscall(SYS_fchmod, path, 0600));
    SHOW(lseek(path, 0, SEEK_SET));
    SHOW(fsync(path));
    SHOW(flock(path, LOCK_SH));
    SHOW(fcntl(path, F_GETFL) + fstat(path, &status) + close(path));
    SHOW(fcntl(file, F_GETFL));
    SHOW(lseek(file, 0, 9));
    SHOW(fallocate(file, 0, 0, 0));
    SHOW(ftruncate(file, -1));
    SHOW(pwrite(file, "x", 1, 1L << 62));
}

static void copies(int file)
{
    char text[16] = {0};
    int ends[2];
    off_t from = 2, to = 100;
    const int other = MUST(open("two", O_RDWR | O_CREAT, 0600));
    MUST(pipe(ends) + pwrite(file, "0123456789", 10, 0));
    SHOW(copy_file_range(file, &from, other, &to, 4, 0) + from + to);
    SHOW(copy_file_range(file, &(off_t){0}, file, &(off_t){2}, 4, 0));
    SHOW(splice(other, &(off_t){100}, ends[1], NULL, 16, 0));
    SHOW(sendfile(ends[1], file, &from, 2));
    SHOW(splice(ends[0], NULL, other, NULL, 16, 0) + lseek(other, 0, SEEK_CUR));
    SHOW(splice(ends[0], NULL, other, NULL, 16, SPLICE_F_NONBLOCK));
    SHOW(syscall(SYS_preadv2, other, &(struct iovec){text, 8}, 1, 0L, 0L, 0));
    puts(text);
    int second[2];
    MUST(pipe(second));
    SHOW(vmsplice(ends[1], &(struct iovec){"pages", 5}, 1, 0));
    SHOW(tee(ends[0], second[1], 16, 0));
    SHOW(read(second[0], text, 16) + read(ends[0], text, 16) + close(second[0]) + close(second[1]));
    SHOW(close(syscall(SYS_openat2, AT_FDCWD, "one", (long[]){O_RDONLY, 0, 0}, 24)));
    SHOW(syscall(SYS_openat2, AT_FDCWD, "one", (long[]){O_RDONLY, 0600, 0}, 24));
    SHOW(fcntl(ends[0], F_GETPIPE_SZ) + fcntl(ends[0], F_SETPIPE_SZ, 5000));
    SHOW(fsync(ends[0]));
    SHOW(dup2(other, 60) + dup2(other, 62) + syscall(SYS_close_range, 60, 70, 0));
    SHOW(fcntl(62, F_GETFD));
    MUST(close(ends[0]) + close(ends[1]) + close(other) + unlink("two"));
}

static long lock(int file, int command, short type, off_t start)
{
    return fcntl(file, command, &(struct flock){type, SEEK_SET, start, 1, 0});
}

static void locks(int file)
{
    const int reader = MUST(open("one", O_RDONLY));
    struct flock asked = {F_WRLCK, SEEK_SET, 0, 0, 0};
    SHOW(lock(reader, F_SETLK, F_WRLCK, 0));
    SHOW(lock(file, F_SETLK, F_WRLCK, -1));
    SHOW(lock(file, F_OFD_SETLK, F_WRLCK, 5) + lock(file, F_OFD_SETLK, F_WRLCK, 6));
    SHOW(lock(reader, F_OFD_SETLK, F_RDLCK, 5));
    SHOW(fcntl(reader, F_OFD_GETLK, &asked) + asked.l_start * 100 + asked.l_len * 10 + asked.l_pid);
    MUST(lock(file, F_SETLK, F_WRLCK, 0));
    const pid_t child = CHILD(lock(file, F_SETLK, F_WRLCK, 1); lock(file, F_SETLKW, F_WRLCK, 0));
    usleep(50000);
    SHOW(lock(file, F_SETLKW, F_WRLCK, 1));
    MUST(close(reader));
    show_end("waiter", child);
}

static void special_files(void)
{
    char text[4] = {0};
    struct stat status;
    SHOW(mkfifo("fifo", 0600));
    SHOW(open("fifo", O_WRONLY | O_NONBLOCK));
    const pid_t child = CHILD(MUST(write(open("fifo", O_WRONLY), "abc", 3)));
    const int fifo = MUST(open("fifo", O_RDONLY));
    SHOW(read(fifo, text, sizeof text));
    show_end(text, child);
    SHOW(fchmod(fifo, 0640) + fstat(fifo, &status) + status.st_mode + status_of("fifo").st_mode);
    SHOW(close(fifo) + unlink("fifo"));
    const int full = MUST(open("/dev/full", O_RDWR));
    SHOW(write(full, "x", 1));
    SHOW(lseek(full, 5, SEEK_SET) + close(full));
}

void file_calls(void)
{
    const int file = MUST(open("one", O_RDWR | O_CREAT | O_NOFOLLOW, 0600));
    times_and_counts(file);
    bad_flags(file);
    copies(file);
    locks(file);
    special_files();
    MUST(close(file) + unlink("one"));
}
