/* YCSB on one LevelDB database. Each client thread has a range of keys of its own, so the model of
 * the sqlite study can work out every answer beforehand. A record is one value, so an update reads
 * it first. */
#include <endian.h>
#include <leveldb/c.h>

#include "../../lib/fs/harness.h"
#include "../../lib/sqlite/model.h"
#include "../../lib/sqlite/ycsb.h"

/* In all, so the threads share them */
#define RECORDS_A_SCALE 480
#define ROUNDS_A_SCALE 16
#define SCAN_ROUNDS_A_SCALE 8
/* 1/32 of the default, so that even the smallest scale writes tables and compacts them */
#define WRITE_BUFFER (128 << 10)
#define RECORD_SIZE ((size_t)FIELDS * FIELD_SIZE)

struct key {
    uint64_t client, number; /* big-endian, for the order of bytes */
};

struct phase {
    const char *name;
    struct operation *operations;
    uint64_t count;
};

static leveldb_t *database;
static leveldb_readoptions_t *reading;
static leveldb_writeoptions_t *writing;

static void require_no(const char *error)
{
    if (error != NULL) {
        twz_printf("LevelDB: %s\n", error);
        exit(1);
    }
}

static uint64_t fold_record(uint64_t digest, int64_t key, const char *record, size_t size)
{
    TWZ_CHECK(record != NULL && size == RECORD_SIZE);
    digest = fold(digest, key);
    for (int n = 0; n < FIELDS; n++)
        digest = fold_field(digest, record + n * FIELD_SIZE);
    return digest;
}

static uint64_t scan(const struct key *first, uint64_t count)
{
    uint64_t digest = 0;
    leveldb_iterator_t *cursor = leveldb_create_iterator(database, reading);
    leveldb_iter_seek(cursor, (const char *)first, sizeof *first);
    for (; count > 0 && leveldb_iter_valid(cursor); count--, leveldb_iter_next(cursor)) {
        struct key key;
        size_t size;
        memcpy(&key, leveldb_iter_key(cursor, &size), sizeof key);
        if (key.client != first->client)
            break;
        const char *record = leveldb_iter_value(cursor, &size);
        digest = fold_record(digest, (int64_t)be64toh(key.number), record, size);
    }
    leveldb_iter_destroy(cursor);
    return digest;
}

static void put(const struct key *key, const char *record)
{
    char *error = NULL;
    leveldb_put(database, writing, (const char *)key, sizeof *key, record, RECORD_SIZE, &error);
    require_no(error);
}

static uint64_t apply(unsigned thread, const struct operation *operation)
{
    const struct key key = {htobe64(thread), htobe64(operation->key)};
    if (operation->kind == SCAN)
        return scan(&key, operation->number);
    if (operation->kind == INSERT) {
        char record[RECORD_SIZE];
        for (int n = 0; n < FIELDS; n++)
            make_field(record + n * FIELD_SIZE, operation->number, n);
        put(&key, record);
        return fold(0, 1);
    }
    size_t size;
    char *error = NULL;
    char *record = leveldb_get(database, reading, (const char *)&key, sizeof key, &size, &error);
    require_no(error);
    TWZ_CHECK(record != NULL && size == RECORD_SIZE);
    uint64_t digest = operation->kind == UPDATE ? 0 : fold_record(0, operation->key, record, size);
    if (operation->kind != READ) {
        make_field(record + operation->field * FIELD_SIZE, operation->number, operation->field);
        put(&key, record);
        digest = fold(digest, 1);
    }
    leveldb_free(record);
    return digest;
}

static struct phase new_phase(const char *name, uint64_t count)
{
    return (struct phase){name, zeroed(count, sizeof(struct operation)), count};
}

static void plan(unsigned thread, struct phase *phases, struct operation *whole_scan)
{
    const uint64_t records = RECORDS_A_SCALE * scale / threads;
    struct ycsb ycsb = {.random = (uint64_t)thread << 32, .key_space = records};
    phases[0] = new_phase("ycsb_load", records);
    for (uint64_t n = 0; n < records; n++)
        phases[0].operations[n] = ycsb_operation(&ycsb, INSERT, false);
    for (int n = 0; n < YCSB_MIXES; n++) {
        const struct mix *mix = &ycsb_mixes[n];
        const uint64_t in_all = (mix->usual == SCAN ? SCAN_ROUNDS_A_SCALE : ROUNDS_A_SCALE) * scale;
        const uint64_t rounds = in_all < threads ? 1 : in_all / threads;
        phases[1 + n] = new_phase(mix->name, rounds * YCSB_ROUND);
        for (uint64_t round = 0; round < rounds; round++)
            ycsb_round(&ycsb, mix, &phases[1 + n].operations[round * YCSB_ROUND]);
    }
    struct model model = {0};
    for (struct phase *phase = phases; phase <= phases + YCSB_MIXES; phase++)
        for (uint64_t n = 0; n < phase->count; n++)
            phase->operations[n].answer = model_apply(&model, &phase->operations[n]);
    whole_scan->answer = model_apply(&model, whole_scan);
    model_free(&model);
}

static struct operation whole_scans[MAX_THREADS];

static void work(unsigned thread)
{
    struct phase phases[1 + YCSB_MIXES];
    whole_scans[thread] = (struct operation){.kind = SCAN, .table = RECORDS, .number = UINT32_MAX};
    plan(thread, phases, &whole_scans[thread]);
    meet();
    if (thread == 0)
        twz_setup_done();
    for (const struct phase *phase = phases; phase <= phases + YCSB_MIXES; phase++) {
        begin_row(thread, phase->name);
        for (uint64_t n = 0; n < phase->count; n++)
            TWZ_CHECK(apply(thread, &phase->operations[n]) == phase->operations[n].answer);
        end_row(thread, phase->name, phase->count);
    }
}

static void open_database(void)
{
    char *error = NULL;
    leveldb_options_t *options = leveldb_options_create();
    leveldb_options_set_create_if_missing(options, true);
    leveldb_options_set_write_buffer_size(options, WRITE_BUFFER);
    database = leveldb_open(options, path_of("leveldb").text, &error);
    require_no(error);
    leveldb_options_destroy(options);
}

int main(int argc, char **argv)
{
    harness_start(argc, argv, argc > 2 ? argv[2] : NULL);
    reading = leveldb_readoptions_create();
    writing = leveldb_writeoptions_create();
    open_database();
    /* This starts LevelDB's thread, which would otherwise inherit a client's binding to a core. */
    leveldb_compact_range(database, NULL, 0, NULL, 0);
    has_background_threads = true;
    run_on_all(work);

    /* What the files hold, without the memory table */
    leveldb_close(database);
    open_database();
    for (unsigned thread = 0; thread < threads; thread++)
        TWZ_CHECK(apply(thread, &whole_scans[thread]) == whole_scans[thread].answer);
    leveldb_close(database);
    return 0;
}
