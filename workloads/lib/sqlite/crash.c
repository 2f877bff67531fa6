#include "crash.h"

#include "../study.h"
#include "model.h"
#include "ycsb.h"

#define PROGRESS "/nvm/sqlite.progress"
#define BATCH 6 /* rows of `numbers`, which one transaction adds */
#define STEPS 40
#define ROOM (1UL << 20)

/* Step 0 is the batch, and step 1 its index. */
static struct operation batch[BATCH], steps[STEPS];

/* Each byte is written whole. */
struct progress {
    uint8_t done;
    uint8_t variant;
};

static void make_steps(void)
{
    struct ycsb ycsb = {.key_space = STEPS};
    for (int n = 0; n < BATCH; n++)
        batch[n] = (struct operation){ADD, NUMBERS, 0, scattered(n + 1), n, fold(0, 1)};
    steps[1] = (struct operation){.kind = INDEX, .table = NUMBERS};
    for (int n = 2; n < STEPS; n++)
        steps[n] = ycsb_operation(&ycsb, n % 3 == 1 ? UPDATE : INSERT, false);
}

static void note(int file, struct progress progress)
{
    TWZ_CHECK(pwrite(file, &progress, sizeof progress, 0) == sizeof progress && fsync(file) == 0);
}

int crash_writes(const struct variant *variant)
{
    struct database database;
    make_steps();
    database_open(&database, variant, ROOM);
    const int file = open(PROGRESS, O_WRONLY | O_CREAT, 0600);
    note(file, (struct progress){0, variant - variants});
    for (int n = 0; n < STEPS; n++) {
        if (n == 0)
            database_load(&database, batch, BATCH);
        else
            database_apply(&database, &steps[n]);
        note(file, (struct progress){n + 1, variant - variants});
    }
    return 0;
}

static bool is_after(struct database *database, int count)
{
    struct model model = {0};
    for (int n = 0; n < BATCH && count > 0; n++)
        model_apply(&model, &batch[n]);
    for (int n = 1; n < count; n++)
        model_apply(&model, &steps[n]);
    struct operation reads[2 + BATCH] = {{.kind = SCAN, .table = RECORDS, .number = UINT32_MAX},
                                         {.kind = SORT, .table = NUMBERS}};
    for (int n = 0; n < BATCH; n++)
        reads[2 + n] = (struct operation){.kind = PROBE, .table = NUMBERS, .key = batch[n].number};
    bool same = database_has_index(database) == (count > 1);
    for (int n = 0; n < 2 + BATCH && same; n++)
        same = database_apply(database, &reads[n]) == model_apply(&model, &reads[n]);
    model_free(&model);
    return same;
}

int crash_verify(void)
{
    struct progress progress;
    const int file = open(PROGRESS, O_RDONLY);
    if (file < 0 || read(file, &progress, sizeof progress) != sizeof progress) {
        puts("not created yet");
        return 0;
    }
    struct database database;
    make_steps();
    database_open(&database, &variants[progress.variant], ROOM);
    database_check(&database);
    for (int count = progress.done; count <= progress.done + 1 && count <= STEPS; count++) {
        if (is_after(&database, count)) {
            printf("%d transactions\n", count);
            return 0;
        }
    }
    printf("%d transactions had returned, and the tables differ\n", progress.done);
    return 1;
}
