/* Seeded operations on a few names, so that they often collide, as a user who is not root. The test
 * compares each result with the same source's on the host's file system.
 *
 *     pfs_random FOLDER OPERATIONS SEED */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define USER 1000
#define FILES 6
#define PAGE 4096
#define ROUND 1000 /* operations in one tree, before it is too tangled to change much */

static unsigned long state;
static int files[FILES];
static unsigned char data[3 * PAGE];

static unsigned pick(unsigned limit)
{
    state = state * 6364136223846793005 + 1442695040888963407;
    return (state >> 33) % limit;
}

#define ONE_OF(...)                                                                                \
    ({                                                                                             \
        const long choices[] = {__VA_ARGS__};                                                      \
        choices[pick(sizeof choices / sizeof *choices)];                                           \
    })

/* None leads above the tree: ".." follows only "d", which is never a link. */
static void make_path(char *path)
{
    static const char *const names[] = {
        "p", "q", "r", "p", "q", "a-name-that-is-too-long-for-the-small-kind-of-entry"};
    *path = 0;
    if (pick(12) == 0)
        strcpy(path, pick(2) ? "./" : "d/../");
    for (unsigned depth = ONE_OF(1, 1, 1, 1, 2, 2, 3); depth > 0; depth--) {
        strcat(path, names[pick(sizeof names / sizeof *names)]);
        strcat(path, depth > 1 || pick(20) == 0 ? "/" : pick(50) == 0 ? "/." : "");
    }
}

static void trim_slash(char *path)
{
    char *last = path + strlen(path) - 1;
    if (*last == '/')
        *last = 0;
}

static long any_offset(void)
{
    return ONE_OF(0, 0, 0, PAGE, 2 * PAGE, 511L * PAGE, 512L * 512 * PAGE) + pick(3) * pick(PAGE);
}

static long digest(const unsigned char *bytes, long size)
{
    unsigned long sum = size;
    for (long n = 0; n < size; n += n < size - 64 ? 29 : 1)
        sum = sum * 31 + bytes[n];
    return size < 0 ? size : (long)(sum % 1000003);
}

static long describe(int result, const struct stat *status)
{
    if (result < 0 || S_ISDIR(status->st_mode))
        return result < 0 ? result : (long)status->st_mode;
    return (status->st_size * 100 + (long)status->st_nlink) << 16 | status->st_mode;
}

/* In any order, through a buffer that holds only a few */
static long list(int file)
{
    long sum = 0, size;
    if (lseek(file, 0, SEEK_SET) < 0)
        return -1;
    while ((size = syscall(SYS_getdents64, file, data, 100)) > 0) {
        for (long at = 0; at < size; at += ((struct dirent *)(data + at))->d_reclen) {
            const struct dirent *entry = (struct dirent *)(data + at);
            sum +=
                digest((unsigned char *)entry->d_name, (long)strlen(entry->d_name)) * entry->d_type;
        }
    }
    return size < 0 ? size : sum;
}

static long through_mapping(int file, const struct stat *status, int fill)
{
    long offset = status->st_size == 0 ? 0 : (status->st_size - 1) / PAGE * PAGE;
    unsigned char *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, offset);
    if (page == MAP_FAILED)
        return -1;
    long sum = status->st_size == 0 ? 0 : digest(page, PAGE);
    memset(page, fill, (status->st_size - offset) / 2);
    return munmap(page, PAGE) + sum;
}

static long on_file(unsigned operation, int file)
{
    struct stat status = {0};
    long offset = any_offset(), size = pick(4) == 0 ? pick(sizeof data) : pick(200);
    int fill = (int)pick(256), whence = (int)pick(3);
    int known = fstat(file, &status);
    memset(data, fill, size);
    switch (operation) {
    case 0:
    case 1:
        return write(file, data, size);
    case 2:
    case 3:
        return pwrite(file, data, size, offset);
    case 4:
        return S_ISDIR(status.st_mode) ? list(file) : digest(data, read(file, data, size));
    case 5:
    case 6:
        return digest(data, pread(file, data, size, offset));
    case 7:
        return ftruncate(file, offset);
    case 8:
        return fallocate(file, 0, offset, pick(40) == 0 ? 1100L * PAGE : size);
    case 9: /* A directory's positions are each file system's own. */
        return S_ISDIR(status.st_mode) ? 0 : lseek(file, offset - 100, whence);
    case 10:
        return through_mapping(file, &status, fill);
    default:
        return describe(known, &status);
    }
}

static long reopen(int *file, int from, const char *path)
{
    int flags = (int)ONE_OF(O_RDONLY, O_WRONLY, O_RDWR, O_RDWR, O_RDWR);
    flags |= (int)ONE_OF(0, 0, O_CREAT, O_CREAT, O_CREAT, O_CREAT | O_EXCL, O_DIRECTORY);
    flags |= (int)ONE_OF(0, 0, 0, 0, O_APPEND, O_NOFOLLOW, flags & O_ACCMODE ? O_TRUNC : 0);
    int opened = openat(from, path, flags, 0666);
    if (opened >= 0) {
        close(*file);
        *file = opened;
    }
    return opened < 0 ? -1 : 0;
}

static long on_paths(unsigned operation, int *file)
{
    char path[200], other[200];
    struct stat status;
    make_path(path);
    make_path(other);
    int from = pick(8) == 0 && strstr(path, "..") == NULL ? files[pick(FILES)] : AT_FDCWD;
    switch (operation) {
    case 0:
        return mkdirat(from, path, 0777);
    case 1:
        return unlinkat(from, path, AT_REMOVEDIR);
    case 2:
    case 3:
        return unlinkat(from, path, 0);
    case 4:
    case 5:
        /* Linux's versions differ on a last slash if one path lies within the other. */
        if (from != AT_FDCWD || strlen(path) > 2 || strlen(other) > 2) {
            trim_slash(path);
            trim_slash(other);
        }
        return syscall(SYS_renameat2, from, path, AT_FDCWD, other, pick(8) == 0);
    case 6:
        return linkat(from, path, AT_FDCWD, other, pick(2) ? AT_SYMLINK_FOLLOW : 0);
    case 7:
        return symlinkat(strstr(other, "..") == NULL ? other : "r", from, path);
    case 8:
        return digest(data, readlinkat(from, path, (char *)data, 20));
    case 9:
        return describe(fstatat(from, path, &status, pick(2) ? AT_SYMLINK_NOFOLLOW : 0), &status);
    case 10:
        return fchmodat(from, path, ONE_OF(0700, 0755, 0777, 0700, 0600, 0500, 0300), 0);
    case 11:
        return faccessat(from, path, (int)pick(8), 0);
    case 12:
        return truncate(path, any_offset());
    default:
        return reopen(file, from, path);
    }
}

static void put_number(long number, char after)
{
    char text[24], *at = text + sizeof text;
    *--at = after;
    for (long rest = labs(number); rest != 0 || at == text + sizeof text - 1; rest /= 10)
        *--at = (char)('0' + rest % 10);
    if (number < 0)
        *--at = '-';
    fwrite(at, 1, text + sizeof text - at, stdout);
}

int main(int argc, char **argv)
{
    if (argc != 4 || chdir(argv[1]) < 0 ||
        (getuid() == 0 && (chown(".", USER, USER) < 0 || setgid(USER) < 0 || setuid(USER) < 0)))
        return 1;
    int top = open(".", O_RDONLY);
    state = atol(argv[3]);
    umask(022);
    memset(files, -1, sizeof files);
    for (long n = 0, count = atol(argv[2]); n < count; n++) {
        char name[24];
        if (n % ROUND == 0 && (sprintf(name, "%ld", n) < 0 || fchdir(top) < 0 ||
                               mkdir(name, 0777) < 0 || chdir(name) < 0 || mkdir("d", 0777) < 0))
            return 1;
        unsigned operation = pick(30);
        int *file = &files[pick(FILES)];
        long result = operation < 12 ? on_file(operation, *file) : on_paths(operation - 12, file);
        result = result < 0 ? -errno : result;
        put_number(operation, ' ');
        put_number(result, '\n');
    }
    return 0;
}
