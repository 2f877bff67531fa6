/* sqlite [SCALE [VARIANT ...]] measures YCSB and Twizzler's six queries; docs/sqlite.md has the
 * method. sqlite writes [VARIANT] and sqlite verify are for `twzsim crash`. */
#include "../study.h"
#include "crash.h"
#include "model.h"
#include "ycsb.h"

#define SEED 1
#define LARGEST_SCALE 1000
#define RECORDS_A_SCALE 250 /* a million would not fit in an object */
#define REHEARSAL_ROWS 32
#define ROUNDS_A_SCALE 2
#define ROUND_LIMIT 200
#define WARM_UP 16
#define PROBES 64
#define QUERIES 6
#define VARIANT_LIMIT 8
#define PINNED_BLOCKS 8
#define LARGEST_PINNED 32768

struct list {
    struct operation *operations;
    size_t count;
    size_t room;
};

struct row {
    const char *name;
    struct list warm_up;
    struct list timed;
};

/* All that a variant does, with the model's answers */
static struct list load, after_load, at_end;
static struct row rows[YCSB_MIXES + QUERIES];

static struct model model;
static struct ycsb ycsb = {.random = SEED};

static void plan(struct list *list, struct operation operation)
{
    if (list->count == list->room) {
        list->room = 2 * list->room + 8;
        struct operation *grown = realloc(list->operations, list->room * sizeof *grown);
        TWZ_CHECK(grown != NULL);
        list->operations = grown;
    }
    operation.answer = model_apply(&model, &operation);
    list->operations[list->count++] = operation;
}

static void plan_mix(struct row *row, const struct mix *mix, long rounds)
{
    row->name = mix->name;
    for (int n = 0; n < (mix->usual == SCAN ? WARM_UP / 4 : WARM_UP); n++)
        plan(&row->warm_up, ycsb_operation(&ycsb, n % 2 ? mix->usual : mix->other, mix->latest));
    for (long n = 0; n < (mix->usual == SCAN ? rounds / 2 : rounds); n++) {
        struct operation round[YCSB_ROUND];
        ycsb_round(&ycsb, mix, round);
        for (int each = 0; each < YCSB_ROUND; each++)
            plan(&row->timed, round[each]);
    }
}

static void plan_query(struct list *list, enum kind kind, enum table_name table)
{
    const size_t count = model.tables[table].count;
    const int64_t key = kind == MEDIAN ? count / 2 : scattered(1 + ycsb_below(&ycsb, count));
    plan(list, (struct operation){.kind = kind, .table = table, .key = key});
}

static void plan_all(long scale)
{
    static const char *const queries[QUERIES] = {"mean", "median", "sort",
                                                 "find", "index",  "probe"};
    const struct operation everything = {.kind = SCAN, .table = RECORDS, .number = UINT32_MAX};
    const long rounds = scale * ROUNDS_A_SCALE < ROUND_LIMIT ? scale * ROUNDS_A_SCALE : ROUND_LIMIT;
    ycsb.key_space = scale * RECORDS_A_SCALE + 2 * rounds;
    for (long n = 0; n < scale * RECORDS_A_SCALE; n++)
        plan(&load, ycsb_operation(&ycsb, INSERT, false));
    for (int table = NUMBERS; table < TABLES; table++)
        for (long n = 1; n <= (table == NUMBERS ? scale * ITEMS_A_SCALE : REHEARSAL_ROWS); n++)
            plan(&load, (struct operation){ADD, table, .number = scattered(n), .key = n});
    /* These also take the page faults of a mapping that the load did not go through. */
    plan(&after_load, everything);
    plan_query(&after_load, MEAN, NUMBERS);

    for (int n = 0; n < YCSB_MIXES; n++)
        plan_mix(&rows[n], &ycsb_mixes[n], rounds);
    for (enum kind kind = MEAN; kind <= PROBE; kind++) {
        struct row *row = &rows[YCSB_MIXES + kind - MEAN];
        row->name = queries[kind - MEAN];
        plan_query(&row->warm_up, kind, kind == MEAN ? NUMBERS : REHEARSAL);
        for (int n = 0; n < WARM_UP && kind == PROBE; n++)
            plan_query(&row->warm_up, kind, NUMBERS);
        for (long n = 0; n < (kind == PROBE ? PROBES * rounds / ROUNDS_A_SCALE : 1); n++)
            plan_query(&row->timed, kind, NUMBERS);
    }
    plan(&at_end, everything);
    model_free(&model);
}

static uint64_t run(struct database *database, const struct list *list)
{
    return database_run(database, list->operations, list->count);
}

static void measure(struct database *database, long scale)
{
    const char *variant = database->variant->name;
    uint64_t digest = 0;
    for (const struct row *row = rows; row < rows + YCSB_MIXES + QUERIES; row++) {
        char region[64];
        twz_format(region, sizeof region, "sqlite.%s.%s", row->name, variant);
        database_settle(database);
        run(database, &row->warm_up);
        database_settle(database);
        twz_region_begin(region);
        digest = fold(digest, run(database, &row->timed));
        twz_region_end(region);
        twz_row_timed("sqlite", row->name, variant, "ns", region, NULL, row->timed.count);
    }
    digest = fold(digest, run(database, &at_end));
    report_size("sqlite", variant, scale * ITEMS_A_SCALE, database_check(database));
    report_answers("sqlite", variant, digest);
}

/* musl's malloc unmaps a group of blocks as soon as all are free, which would cost PMDK an mmap and
 * a munmap in every transaction. So leave some of each size half used. */
static void pin_heap(void)
{
    for (size_t size = 16; size < LARGEST_PINNED; size += size / 8) {
        void *volatile blocks[PINNED_BLOCKS];
        for (int n = 0; n < PINNED_BLOCKS; n++)
            blocks[n] = malloc(size);
        for (int n = 0; n < PINNED_BLOCKS; n += 2)
            free(blocks[n]);
    }
}

static int choose(const struct variant **chosen, int count, char **names)
{
    int found = 0;
    for (int n = 0; n < count; n++)
        variant_named(names[n]);
    for (const struct variant *variant = variants; variant->name != NULL; variant++) {
        bool wanted = count <= 0 && variant->by_default;
        for (int n = 0; n < count; n++)
            wanted |= variant_named(names[n]) == variant;
        if (wanted)
            chosen[found++] = variant;
    }
    return found;
}

int main(int argc, char **argv)
{
    const char *first = argc > 1 ? argv[1] : "1";
    if (strcmp(first, "verify") == 0)
        return crash_verify();
    char *end = NULL;
    const long scale = strtol(first, &end, 10);
    const bool writes = strcmp(first, "writes") == 0;
    if (!writes && (*end != 0 || scale < 1 || scale > LARGEST_SCALE)) {
        fprintf(stderr, "give a scale from 1 to %d, writes or verify\n", LARGEST_SCALE);
        return 2;
    }
#if defined PACKAGE_LMDB && !defined PACKAGE_PMDK
    if (argc == 3 && strcmp(argv[2], "pmdk") == 0) { /* so that the table has its other rows */
        puts("pmdk is left out, since its package could not be downloaded");
        return 0;
    }
#endif
    /* Before anything is changed */
    const struct variant *chosen[VARIANT_LIMIT];
    const int count = choose(chosen, argc - 2, argv + 2);
    TWZ_CHECK(count > 0);
    const int claim = open("/nvm/sqlite.used", O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (claim < 0) {
        perror("sqlite needs an NVM on which it has not run: /nvm/sqlite.used");
        return 2;
    }
    if (writes)
        return crash_writes(chosen[0]);

    static struct database databases[VARIANT_LIMIT];
    plan_all(scale);
    for (int n = 0; n < count; n++) {
        database_open(&databases[n], chosen[n],
                      scale * (RECORDS_A_SCALE * 1536 + ITEMS_A_SCALE * 256));
        database_load(&databases[n], load.operations, load.count);
        database_settle(&databases[n]);
        run(&databases[n], &after_load);
    }
    pin_heap();
    twz_setup_done();
    for (int n = 0; n < count; n++)
        measure(&databases[n], scale);
    return 0;
}
