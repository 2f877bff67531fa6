/* The mark-and-sweep pass that follows a power cut, over ever more files */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <twz/pfs.h>

#include "parts.h"

#define FIRST_FILES 512
#define DOUBLINGS 3
#define WIDTH 8 /* about what the paper's Linux trees have */
#define FILE_SIZE 512
#define EVICTION_SIZE (32 << 20) /* more than the presets' caches hold */

/* A boot starts with cold caches, and ring 3 cannot flush the file system's lines. */
static void evict(void)
{
    static volatile char lines[EVICTION_SIZE / 64][64];
    for (size_t n = 0; n < EVICTION_SIZE / 64; n++)
        lines[n][0] = 1;
}

static struct path file_path(uint64_t number)
{
    return path_of("recovery/%lu/%lu/%lu", number / WIDTH / 64, number / WIDTH, number);
}

static struct pfs_report recover(int folder)
{
    struct pfs_report found;
    MUST(ioctl(folder, PFS_IOCTL_RECOVER, &found));
    return found;
}

void measure_recovery(void)
{
    const int folder = MUST(open(path_of(".").text, O_RDONLY | O_DIRECTORY));
    const uint64_t others = recover(folder).files;
    uint64_t files = 0;
    threads = 1;
    twz_setup_done();
    for (int doubling = 0; doubling <= DOUBLINGS; doubling++) {
        for (; files < FIRST_FILES * scale << doubling; files++) {
            const struct path path = file_path(files);
            if (files % WIDTH == 0)
                make_folders(&path);
            make_file(path.text, files, FILE_SIZE);
        }
        char row[32];
        snprintf(row, sizeof row, "recovery_%lu", files);
        evict();
        begin_row(0, row);
        const uint64_t found = recover(folder).files;
        end_row(0, row, 1);
        TWZ_CHECK(found == others + files);
    }
    /* What an earlier sweep wrongly freed would have been taken again by now. */
    for (uint64_t n = 0; n < files; n++)
        check_file(0, file_path(n).text, n, FILE_SIZE);
}
