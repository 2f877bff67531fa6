/* An in-memory store with no persistence code. Each thread does OPERATIONS, half of them sets, on
 * the first HOT of the KEYS. A thread gets any key but sets only its own, so that the outcome does
 * not depend on the interleaving, and a replay on a plain array can check it. */
#include <stdbool.h>

#include "../../lib/threads.h"

#define VALUE_WORDS 13
#define LOCKS 256

struct item {
    struct item *next;
    uint64_t key;
    uint64_t value[VALUE_WORDS]; /* the first counts the sets, and the others follow from it */
};

static struct {
    _Alignas(64) pthread_mutex_t mutex;
} locks[LOCKS];
static struct item **buckets;
static uint64_t operations, keys, hot, warm_up;
static unsigned threads;
static uint64_t seen[MAX_THREADS]; /* a digest of what each thread got from its own keys */

static void fill(struct item *item, uint64_t sets)
{
    for (int n = 0; n < VALUE_WORDS; n++)
        item->value[n] = sets + n * (item->key + sets);
}

/* Gives how often the key was set before. */
static uint64_t visit(uint64_t key, bool is_set)
{
    const uint64_t bucket = fold(0, key) % keys;
    pthread_mutex_t *mutex = &locks[bucket % LOCKS].mutex;
    pthread_mutex_lock(mutex);
    struct item *item = buckets[bucket];
    while (item != NULL && item->key != key)
        item = item->next;
    if (item == NULL) {
        TWZ_CHECK(is_set);
        item = zeroed(1, sizeof *item);
        *item = (struct item){buckets[bucket], key, {0}};
        fill(item, 0);
        buckets[bucket] = item;
    }
    const uint64_t sets = item->value[0];
    for (int n = 1; n < VALUE_WORDS; n++)
        TWZ_CHECK(item->value[n] == sets + n * (key + sets));
    if (is_set)
        fill(item, sets + 1);
    pthread_mutex_unlock(mutex);
    return sets;
}

static uint64_t play(unsigned thread, uint64_t count, uint64_t (*apply)(uint64_t key, bool is_set))
{
    uint64_t random = fold(0, thread), digest = 0;
    for (uint64_t n = 0; n < count; n++) {
        const bool is_set = n % 2;
        const uint64_t row = draw(&random, hot / threads);
        const unsigned owner = is_set ? thread : draw(&random, threads);
        const uint64_t sets = apply(row * threads + owner, is_set);
        if (owner == thread)
            digest = fold(digest, sets);
    }
    return digest;
}

static void work(unsigned thread)
{
    seen[thread] = play(thread, operations, visit);
}

static void warm(unsigned thread)
{
    play(thread, warm_up, visit);
}

static uint32_t *later_sets;

static uint64_t replay(uint64_t key, bool is_set)
{
    later_sets[key] += is_set;
    return 1 + later_sets[key] - is_set;
}

int main(int argc, char **argv)
{
    operations = number_argument(argc, argv, 1, "the operations", 20000, UINT32_MAX);
    threads = threads_argument(argc, argv, 2);
    keys = number_argument(argc, argv, 3, "the keys", 4096, 1 << 22);
    hot = number_argument(argc, argv, 4, "the hot keys", keys, keys);
    warm_up = number_argument(argc, argv, 5, "the operations that warm up", 0, UINT32_MAX);
    operations *= number_argument(argc, argv, 6, "the scale", 1, 1000);
    TWZ_CHECK(hot >= threads);
    buckets = zeroed(keys, sizeof(void *));
    for (uint64_t key = 0; key < keys; key++)
        visit(key, true);
    if (warm_up != 0)
        run_threads(threads, warm);

    twz_setup_done();
    twz_region_begin("work");
    run_threads(threads, work);
    twz_region_end("work");

    uint64_t digest = 0;
    later_sets = zeroed(keys, sizeof *later_sets);
    for (unsigned thread = 0; thread < threads; thread++) {
        play(thread, warm_up, replay);
        TWZ_CHECK(play(thread, operations, replay) == seen[thread]);
        digest = fold(digest, seen[thread]);
    }
    for (uint64_t key = 0; key < keys; key++)
        TWZ_CHECK(visit(key, false) == replay(key, false));
    printf("%lu operations on %lu keys: %016lx\n", operations * threads, keys, digest);
    return 0;
}
