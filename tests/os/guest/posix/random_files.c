/* Seeded operations on a few paths, so that they often collide. */
#include <fcntl.h>
#include <sys/stat.h>

#include "../../../../workloads/lib/random.h"
#include "show.h"

#define OPERATIONS 3000

static const char *any_path(void)
{
    static const char *const paths[] = {"p",   "q",     "r",   "p/p",    "p/q", "q/p",
                                        "q/q", "p/p/p", "r/p", "p/../r", "./q"};
    return paths[random_below(sizeof paths / sizeof *paths)];
}

static long use_contents(const char *path, unsigned operation)
{
    static unsigned char data[6000];
    long offset = random_below(9000), size = random_below(sizeof data), result;
    memset(data, (int)random_below(256), size);
    int file = open(path, O_RDWR | (operation == 0 ? O_CREAT : 0), 0644);
    if (file < 0)
        return -1;
    result = operation == 0   ? pwrite(file, data, size, offset)
             : operation == 1 ? ftruncate(file, offset)
                              : pread(file, data, size, offset);
    for (long n = 0, count = operation == 2 ? result : 0; n < count; n += 7)
        result = (result * 31 + data[n]) % 1000003;
    close(file);
    return result;
}

static long operate(unsigned operation, const char *path, const char *other)
{
    struct stat status;
    switch (operation) {
    case 3:
        return mkdir(path, 0755);
    case 4:
        return rmdir(path);
    case 5:
    case 6:
        return unlink(path);
    case 7:
        return rename(path, other);
    case 8:
        return link(path, other);
    case 9:
        return symlink(strchr(other, '.') == NULL ? other : "r", path);
    case 10:
        if (lstat(path, &status) < 0)
            return -1;
        return S_ISDIR(status.st_mode) ? 0 : status.st_size * 10 + (long)status.st_nlink;
    default:
        return use_contents(path, operation);
    }
}

void random_files(void)
{
    MUST(mkdir("random", 0755));
    MUST(chdir("random"));
    for (int n = 0; n < OPERATIONS; n++) {
        unsigned operation = random_below(11);
        const char *path = any_path(), *other = any_path();
        long result = operate(operation, path, other);
        printf("%u %s %s: %ld\n", operation, path, other, result < 0 ? -errno : result);
    }
    MUST(chdir(".."));
}
