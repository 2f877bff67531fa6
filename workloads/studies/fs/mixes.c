/* Four mixes after Filebench's (Tarasov et al., ;login: 2016), with the file sizes and folder
 * widths of Simurgh's Table 2, and fewer files. The threads share the folders. As in Filebench, no
 * two use a file at once: here each has its own files, and so knows what they must hold. */
#include <fcntl.h>
#include <sys/stat.h>

#include "parts.h"

#define ROUNDS 48 /* in all, so the threads share them */
#define MEAN_APPEND (16 << 10)
#define ONE_FOLDER 1000000
#define SAMPLE_STRIDE (BLOCK / 8)

/* A step is one of Filebench's operations. DELETE and OPEN choose the file for those that follow,
 * and STAT one of its own. */
#define DELETE "d"
#define CREATE "c"
#define OPEN "o"
#define CLOSE "x"
#define READ_ALL "r"
#define WRITE_ALL "w"
#define APPEND "a"
#define SYNC "f"
#define STAT "s"
#define LOG "l"
#define FETCH OPEN READ_ALL CLOSE
#define FETCH_5 FETCH FETCH FETCH FETCH FETCH

static const struct mix {
    const char *name;
    unsigned files, width, mean_size;
    const char *steps;
} mixes[] = {
    {"varmail", 32, ONE_FOLDER, 128 << 10,
     DELETE CREATE APPEND SYNC CLOSE OPEN READ_ALL APPEND SYNC CLOSE FETCH},
    {"webserver", 32, 20, 128 << 10, FETCH_5 FETCH_5 LOG},
    {"webproxy", 256, ONE_FOLDER, 16 << 10, DELETE CREATE APPEND CLOSE FETCH_5},
    {"fileserver", 64, 20, 128 << 10, DELETE CREATE WRITE_ALL CLOSE OPEN APPEND CLOSE FETCH STAT},
};
#define MIXES (sizeof mixes / sizeof *mixes)

struct file {
    struct path path;
    uint64_t seed, size;
};

struct share {
    const struct mix *mix;
    unsigned thread;
    uint64_t random, count;
    struct file *files, *chosen;
    int descriptor, log;
};

static uint64_t logged[MIXES];

/* From half the mean to one and a half times it */
static uint64_t size_around(struct share *share, uint64_t mean)
{
    return (mean / 2 + draw(&share->random, mean)) & -8UL;
}

static struct file *choose(struct share *share)
{
    return share->chosen = &share->files[draw(&share->random, share->count)];
}

static void append(struct share *share, uint64_t mean)
{
    const uint64_t size = size_around(share, mean);
    write_contents(share->descriptor, share->chosen->seed, share->chosen->size, size);
    share->chosen->size += size;
}

static void take_step(struct share *share, char step)
{
    struct file *file = share->chosen;
    if (step == *DELETE) {
        MUST(unlink(choose(share)->path.text));
    } else if (step == *CREATE) {
        file->seed = share->random;
        file->size = 0;
        share->descriptor = MUST(open(file->path.text, O_WRONLY | O_CREAT | O_EXCL, 0644));
    } else if (step == *OPEN) {
        share->descriptor = MUST(open(choose(share)->path.text, O_RDWR | O_APPEND));
    } else if (step == *CLOSE) {
        MUST(close(share->descriptor));
    } else if (step == *READ_ALL) {
        read_contents(share->thread, share->descriptor, file->seed, file->size, SAMPLE_STRIDE);
    } else if (step == *WRITE_ALL) {
        append(share, share->mix->mean_size);
    } else if (step == *APPEND) {
        append(share, MEAN_APPEND);
    } else if (step == *SYNC) {
        MUST(fsync(share->descriptor));
    } else if (step == *STAT) {
        struct stat facts;
        MUST(stat(choose(share)->path.text, &facts));
        TWZ_CHECK((uint64_t)facts.st_size == share->chosen->size);
    } else {
        const uint64_t size = size_around(share, MEAN_APPEND);
        write_contents(share->log, 0, 0, size);
        __atomic_fetch_add(&logged[share->mix - mixes], size, __ATOMIC_RELAXED);
    }
}

static void take_steps(struct share *share, const char *steps)
{
    while (*steps != '\0')
        take_step(share, *steps++);
}

static void prepare(struct share *share, const struct mix *mix, unsigned thread)
{
    *share = (struct share){.mix = mix, .thread = thread, .random = fold(0, thread)};
    share->count = mix->files * scale / threads;
    share->files = zeroed(share->count, sizeof *share->files);
    for (uint64_t n = 0; n < share->count; n++) {
        const uint64_t number = n * threads + thread;
        share->chosen = &share->files[n];
        share->chosen->path = path_of("%s/%lu/%lu", mix->name, number / mix->width, number);
        make_folders(&share->chosen->path);
        take_steps(share, CREATE WRITE_ALL CLOSE);
    }
    share->log = MUST(open(path_of("%s/log", mix->name).text, O_WRONLY | O_CREAT | O_APPEND, 0644));
}

static void check(const struct share *share)
{
    for (const struct file *file = share->files; file < share->files + share->count; file++)
        check_file(share->thread, file->path.text, file->seed, file->size);
    TWZ_CHECK((uint64_t)MUST(lseek(share->log, 0, SEEK_END)) == logged[share->mix - mixes]);
}

static void work(unsigned thread)
{
    struct share shares[MIXES];
    for (size_t n = 0; n < MIXES; n++)
        prepare(&shares[n], &mixes[n], thread);
    meet();
    if (thread == 0)
        twz_setup_done();
    const uint64_t rounds = ROUNDS * scale / threads;
    for (struct share *share = shares; share < shares + MIXES; share++) {
        const struct mix *mix = share->mix;
        take_steps(share, mix->steps);
        begin_row(thread, mix->name);
        for (uint64_t round = 0; round < rounds; round++)
            take_steps(share, mix->steps);
        end_row(thread, mix->name, rounds * strlen(mix->steps));
        check(share);
    }
}

void measure_mixes(void)
{
    run_on_all(work);
}
