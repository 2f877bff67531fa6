/* The twelve panels of Simurgh's Figure 7, after FxMark (Min et al., USENIX ATC 2016) */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <sys/stat.h>

#include "parts.h"

#define WARM_UP 4
#define DEPTH 5
#define LEAVES (1 << DEPTH)
#define CHUNK (4 << 20)
#define MOST_CHUNKS 8
#define STEP 1000003 /* a prime above any count of blocks, so that it visits each once */

/* One thread's part in one panel. Its items are files or blocks. */
struct share {
    _Alignas(64) unsigned thread;
    unsigned sharers; /* threads in its folder or file */
    unsigned place;   /* among those */
    uint64_t warm_up;
    uint64_t count; /* of its items, with the warm-up's */
    int file;
    struct path folder, path, other, *leaves;
};

struct panel {
    const char *name;
    bool shared;
    void (*prepare)(struct share *);
    void (*operate)(struct share *, uint64_t n);
    void (*check)(struct share *); /* beyond what `operate` does */
};

static uint64_t item(const struct share *share, uint64_t n)
{
    return n * share->sharers + share->place;
}

static uint64_t all_items(const struct share *share)
{
    return share->count * share->sharers;
}

static void create_one(struct share *share, uint64_t n)
{
    const char *path = numbered(&share->path, item(share, n));
    MUST(close(MUST(open(path, O_WRONLY | O_CREAT | O_EXCL, 0644))));
}

static void create_all(struct share *share)
{
    for (uint64_t n = 0; n < share->count; n++)
        create_one(share, n);
}

static void unlink_one(struct share *share, uint64_t n)
{
    MUST(unlink(numbered(&share->path, item(share, n))));
}

static void rename_one(struct share *share, uint64_t n)
{
    MUST(rename(numbered(&share->path, item(share, n)),
                numbered(&share->other, all_items(share) + item(share, n))));
}

static void check_names_from(struct share *share, uint64_t first)
{
    for (uint64_t n = 0; n < share->count; n++)
        MUST(access(numbered(&share->path, first + item(share, n)), F_OK));
    TWZ_CHECK(share->place > 0 || count_names(share->folder.text) == all_items(share));
}

static void check_created(struct share *share)
{
    check_names_from(share, 0);
}

static void check_renamed(struct share *share)
{
    check_names_from(share, all_items(share));
}

static void check_empty(struct share *share)
{
    TWZ_CHECK(count_names(share->folder.text) == 0);
}

/* A binary tree of folders. A leaf's size is its number. */
static void make_tree(struct share *share)
{
    share->leaves = zeroed(LEAVES, sizeof *share->leaves);
    for (unsigned leaf = 0; leaf < LEAVES; leaf++) {
        struct path *path = &share->leaves[leaf];
        *path = share->folder;
        for (int level = 0; level < DEPTH; level++)
            path->length +=
                sprintf(path->text + path->length, "%s%u", level ? "/" : "", leaf >> level & 1);
        if (leaf % share->sharers == share->place) {
            make_folders(path);
            make_file(path->text, 0, leaf);
        }
    }
}

static void resolve_one(struct share *share, uint64_t n)
{
    MUST(close(MUST(open(share->leaves[fold(0, item(share, n)) % LEAVES].text, O_RDONLY))));
}

static void check_leaves(struct share *share)
{
    for (unsigned leaf = share->place; leaf < LEAVES; leaf += share->sharers) {
        struct stat facts;
        MUST(stat(share->leaves[leaf].text, &facts));
        TWZ_CHECK(facts.st_size == leaf);
    }
}

static void open_empty(struct share *share)
{
    share->file = MUST(open(share->path.text, O_RDWR | O_CREAT, 0644));
}

static void open_to_append(struct share *share)
{
    share->file = MUST(open(share->path.text, O_WRONLY | O_CREAT | O_APPEND, 0644));
}

static void open_sparse(struct share *share)
{
    open_empty(share);
    MUST(ftruncate(share->file, (off_t)(all_items(share) * BLOCK)));
}

/* Writes put another seed's contents in place of these. */
enum { OLD = 1, NEW };

static void open_full(struct share *share)
{
    open_empty(share);
    const uint64_t size = share->count * BLOCK;
    MUST(lseek(share->file, (off_t)(share->place * size), SEEK_SET));
    write_contents(share->file, OLD, share->place * size, size);
}

/* As in the paper, no block comes twice, so that the caches do not serve it. */
static off_t scattered_offset(const struct share *share, uint64_t n)
{
    return (off_t)((n * STEP % share->count * share->sharers + share->place) * BLOCK);
}

static void append_one(struct share *share, uint64_t n)
{
    write_contents(share->file, NEW, n * BLOCK, BLOCK);
}

static void read_one(struct share *share, uint64_t n)
{
    _Alignas(64) uint64_t block[BLOCK / 8];
    const off_t offset = scattered_offset(share, n);
    const uint64_t *expected = contents(OLD, offset);
    TWZ_CHECK(MUST(pread(share->file, block, BLOCK, offset)) == BLOCK);
    TWZ_CHECK(block[0] == expected[0] && block[BLOCK / 8 - 1] == expected[BLOCK / 8 - 1]);
}

static void write_one(struct share *share, uint64_t n)
{
    const off_t offset = scattered_offset(share, n);
    TWZ_CHECK(MUST(pwrite(share->file, contents(NEW, offset), BLOCK, offset)) == BLOCK);
}

static void check_written(struct share *share)
{
    if (share->place == 0)
        check_file(share->thread, share->path.text, NEW, all_items(share) * BLOCK);
}

static void open_for_chunks(struct share *share)
{
    const uint64_t chunks = (share->count - WARM_UP + 7) / 8; /* never none */
    share->warm_up = 1;
    share->count = 1 + (chunks < MOST_CHUNKS ? chunks : MOST_CHUNKS);
    open_empty(share);
}

static void allocate_one(struct share *share, uint64_t n)
{
    MUST(fallocate(share->file, 0, (off_t)(n * CHUNK), CHUNK));
    MUST(fsync(share->file));
}

static void check_allocated(struct share *share)
{
    struct stat facts;
    MUST(fstat(share->file, &facts));
    TWZ_CHECK(facts.st_size == (off_t)share->count * CHUNK &&
              facts.st_blocks * 512 >= facts.st_size);
}

static const struct panel panels[] = {
    {"create", false, NULL, create_one, check_created},
    {"create_shared", true, NULL, create_one, check_created},
    {"unlink", false, create_all, unlink_one, check_empty},
    {"rename", true, create_all, rename_one, check_renamed},
    {"resolve", false, make_tree, resolve_one, check_leaves},
    {"resolve_shared", true, make_tree, resolve_one, check_leaves},
    {"append", false, open_to_append, append_one, check_written},
    {"fallocate", false, open_for_chunks, allocate_one, check_allocated},
    {"read_shared", true, open_full, read_one, NULL},
    {"read", false, open_full, read_one, NULL},
    {"overwrite_shared", true, open_full, write_one, check_written},
    {"write", false, open_sparse, write_one, check_written},
};
#define PANELS (sizeof panels / sizeof *panels)

static const struct panel *first = panels, *end = panels + PANELS;
static uint64_t operations;

static void prepare(const struct panel *panel, struct share *share, unsigned thread)
{
    *share = (struct share){
        .thread = thread,
        .sharers = panel->shared ? threads : 1,
        .place = panel->shared ? thread : 0,
        .warm_up = WARM_UP,
        .count = WARM_UP + operations,
    };
    const unsigned owner = thread - share->place;
    share->folder = path_of("%s.%u/", panel->name, owner);
    share->path = share->other = path_of("%s.%u/" NUMBER, panel->name, owner);
    make_folders(&share->path);
    if (panel->prepare != NULL)
        panel->prepare(share);
}

static void work(unsigned thread)
{
    struct share shares[PANELS];
    for (const struct panel *panel = first; panel < end; panel++)
        prepare(panel, &shares[panel - panels], thread);
    meet();
    if (thread == 0)
        twz_setup_done();
    for (const struct panel *panel = first; panel < end; panel++) {
        struct share *share = &shares[panel - panels];
        meet();
        for (uint64_t n = 0; n < share->warm_up; n++)
            panel->operate(share, n);
        begin_row(thread, panel->name);
        for (uint64_t n = share->warm_up; n < share->count; n++)
            panel->operate(share, n);
        end_row(thread, panel->name, share->count - share->warm_up);
    }
    for (const struct panel *panel = first; panel < end; panel++)
        if (panel->check != NULL)
            panel->check(&shares[panel - panels]);
}

bool measure_panels(const char *only, uint64_t operations_a_thread)
{
    if (only != NULL) {
        while (first < end && strcmp(first->name, only) != 0)
            first++;
        if (first == end)
            return false;
        end = first + 1;
    }
    operations = operations_a_thread;
    fork_on_all(work); /* as FxMark does */
    return true;
}
