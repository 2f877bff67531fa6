#include "parts.h"

#include <dirent.h>
#include <sys/ioctl.h>

void fail(const char *file, int line, const char *text)
{
    dprintf(1, "%s:%d: %s failed, with errno %d\n", file, line, text, errno);
    _exit(1);
}

int status_of(pid_t child)
{
    int status;
    MUST(waitpid(child, &status, 0));
    return status;
}

static uint64_t scramble(uint64_t value)
{
    value = (value ^ value >> 32) * 0x9e3779b97f4a7c15;
    return value ^ value >> 29;
}

unsigned pick(uint64_t *state, unsigned limit)
{
    return scramble(scramble(++*state)) % limit;
}

static uint64_t mix_in(uint64_t sum, const void *bytes, size_t count)
{
    size_t n = 0;
    for (uint64_t word; n + sizeof word <= count; n += sizeof word) {
        __builtin_memcpy(&word, (const char *)bytes + n, sizeof word);
        sum = __builtin_rotateleft64(sum + word, 9) * 31; /* unmultiplied, equal words cancel */
    }
    for (; n < count; n++)
        sum = sum * 31 + ((const unsigned char *)bytes)[n];
    return scramble(sum);
}

/* A file's middle is left out if it is large, which keeps sparse ones cheap. */
static uint64_t contents_of(const char *path, const struct stat *status)
{
    char data[4 * PAGE];
    if (S_ISLNK(status->st_mode))
        return mix_in(0, data, MUST(readlink(path, data, sizeof data)));
    int file = MUST(open(path, O_RDONLY));
    uint64_t sum = mix_in(0, data, MUST(read(file, data, sizeof data)));
    long rest = status->st_size - (long)sizeof data;
    if (rest > 0)
        sum = mix_in(sum, data, MUST(pread(file, data, sizeof data, rest)));
    MUST(close(file));
    return sum;
}

#define EACH_ENTRY(entry, listing)                                                                 \
    for (const struct dirent *(entry); ((entry) = readdir(listing)) != NULL;)                      \
        if ((entry)->d_name[0] != '.')

static char *join(char *path, const char *folder, const char *name)
{
    strcpy(stpcpy(stpcpy(path, folder), "/"), name);
    return path;
}

/* Folders whose names are digits are shared by all owners. */
uint64_t digest_of(const char *folder, char owner)
{
    uint64_t total = 0;
    DIR *listing = opendir(folder);
    CHECK(listing != NULL);
    EACH_ENTRY(entry, listing)
    {
        char path[PAGE], first = entry->d_name[0];
        struct stat status, parent;
        if (first != owner && (first < '0' || first > '9'))
            continue;
        MUST(lstat(join(path, folder, entry->d_name), &status));
        uint64_t facts[] = {status.st_mode, status.st_uid, 0, 0, 0};
        if (S_ISDIR(status.st_mode)) {
            facts[2] = digest_of(path, owner);
            MUST(stat(strcat(path, "/.."), &status));
            CHECK(stat(folder, &parent) == 0 && parent.st_ino == status.st_ino);
        } else {
            facts[2] = contents_of(path, &status);
            facts[3] = status.st_size;
            facts[4] = status.st_nlink;
        }
        total += mix_in(mix_in(0, entry->d_name, strlen(entry->d_name)), facts, sizeof facts);
    }
    closedir(listing);
    return total;
}

void remove_below(const char *folder)
{
    DIR *listing = opendir(folder);
    CHECK(listing != NULL);
    EACH_ENTRY(entry, listing)
    {
        char path[PAGE];
        join(path, folder, entry->d_name);
        if (entry->d_type == DT_DIR)
            remove_below(path);
        MUST(entry->d_type == DT_DIR ? rmdir(path) : unlink(path));
    }
    closedir(listing);
}

void put_file(const char *path, int fill, size_t count)
{
    char data[3 * PAGE];
    int file = MUST(open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644));
    CHECK(write(file, memset(data, fill, count), count) == (long)count && close(file) == 0);
}

/* The hash is that of docs/pfs.md. */
void colliding_name(char name[8], char owner, unsigned *counter)
{
    uint64_t word;
    do {
        unsigned n = (*counter)++;
        word = owner | ('a' + n % 16) << 8 | ('a' + n / 16 % 16) << 16 | ('a' + n / 256 % 16) << 24;
    } while ((uint32_t)scramble(scramble(word ^ 4)) * 63UL >> 32 != 0);
    memcpy(name, &word, sizeof word);
}

struct pfs_report sweep(void)
{
    struct pfs_report report;
    int root = MUST(open("/pfs", O_RDONLY));
    MUST(ioctl(root, PFS_IOCTL_RECOVER, &report));
    MUST(close(root));
    return report;
}

struct pfs_report sweep_finds_no_strays(void)
{
    struct pfs_report report = sweep();
    CHECK(report.stray_objects == 0 && report.stray_blocks == 0);
    return report;
}
