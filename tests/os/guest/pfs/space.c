/* Full file systems, large directories, and the time of a mount. */
#include "parts.h"

#include <dirent.h>
#include <signal.h>
#include <sys/statfs.h>
#include <twz/region.h>

#define WIDTH 100

static char *numbered(char *text, char first, long number)
{
    char *at = text;
    for (*at++ = first; number != 0; number /= 16)
        *at++ = (char)('a' + number % 16);
    *at = 0;
    return text;
}

static long fill_with_data(const char *path)
{
    static char data[5 * PAGE];
    int file = MUST(open(path, O_WRONLY | O_CREAT, 0644));
    long total = 0, done;
    while ((done = write(file, data, sizeof data)) > 0)
        total += done;
    CHECK(errno == ENOSPC && lseek(file, 0, SEEK_END) == total && close(file) == 0);
    return total;
}

void full(void)
{
    char name[24];
    struct statfs facts;
    put_file("kept", 'k', 2 * PAGE);
    MUST(mkdir("keep", 0755));
    int sparse = MUST(open("sparse", O_RDWR | O_CREAT, 0644));
    MUST(ftruncate(sparse, 1L << 30));
    FAILS(fallocate(sparse, 0, 1L << 30, 1L << 30), ENOSPC);
    uint64_t digest = digest_of(".", 'k'), free_blocks = sweep().free_blocks;

    long capacity = fill_with_data("filler");
    CHECK(statfs(".", &facts) == 0 && facts.f_bfree <= 1 &&
          capacity / PAGE > (long)facts.f_blocks - 20);
    FAILS(pwrite(sparse, "x", 1, 1L << 29), ENOSPC);
    FAILS(fallocate(sparse, 0, 1L << 30, 8 * PAGE), ENOSPC);
    volatile char *hole = (char *)MUST(mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, sparse, 0));
    CHECK(WTERMSIG(status_of(CHILD(hole[0] = 1))) == SIGBUS && munmap((char *)hole, PAGE) == 0);
    FAILS(symlink("kept", "link"), ENOSPC);
    FAILS(mkdir("folder", 0755), ENOSPC);
    long made = 0;
    while (link("filler", numbered(name, 'n', made)) == 0)
        made++;
    CHECK(errno == ENOSPC && made > 0);
    FAILS(rename("kept", "keep/kept"), ENOSPC);
    CHECK(digest_of(".", 'k') == digest);
    sweep_finds_no_strays();
    while (made-- > 0)
        MUST(unlink(numbered(name, 'n', made)));
    MUST(unlink("filler"));

    /* What directories took becomes room for data again. */
    MUST(mkdir("many", 0755));
    int many = MUST(open("many", O_RDONLY));
    for (made = 0; mkdirat(many, numbered(name, 'n', made), 0755) == 0;)
        made++;
    CHECK(errno == ENOSPC && close(many) == 0);
    remove_below("many");
    CHECK(rmdir("many") == 0 && fill_with_data("filler") == capacity && unlink("filler") == 0);
    CHECK(digest_of(".", 'k') == digest && sweep_finds_no_strays().free_blocks == free_blocks);
    MUST(close(sparse));
    remove_below(".");
}

/* A listing gives each name once, even while others are removed. */
void large(void)
{
    char name[24];
    long listed = 0;
    CHECK(mkdir("large", 0755) == 0 && chdir("large") == 0);
    for (long n = 0; n < size; n++)
        MUST(mknod(numbered(name, 'n', n), S_IFREG, 0));
    DIR *listing = opendir(".");
    for (struct dirent *entry; (entry = readdir(listing)) != NULL;)
        listed += entry->d_name[0] == 'n' && MUST(unlink(entry->d_name)) == 0;
    CHECK(listed == size && closedir(listing) == 0 && chdir("..") == 0 && rmdir("large") == 0);
    sweep_finds_no_strays();
}

/* `size` empty files, in folders of WIDTH */
void populate(void)
{
    char name[24];
    for (long n = 0; n < size; n++) {
        if (n % WIDTH == 0)
            CHECK(chdir("/pfs") == 0 && mkdir(numbered(name, 'd', n), 0755) == 0 &&
                  chdir(name) == 0);
        MUST(mknod(numbered(name, 'f', n), S_IFREG | 0644, 0));
    }
}

void mount_time(void)
{
    twz_region_begin("mount");
    MUST(access("/pfs", F_OK));
    twz_region_end("mount");
    dprintf(1, "%lu files\n", sweep_finds_no_strays().files);
}
