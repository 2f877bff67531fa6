/* Lloyd's k-means for a fixed number of rounds, with no persistence code. The sums are integers,
 * so the output is the same with any number of threads. The error must never grow, and the last
 * round is done again by one thread. */
#include <string.h>

#include "../../lib/threads.h"

#define DIMENSIONS 3
#define CLUSTERS 32
#define SIDE 1000

struct point {
    int32_t at[DIMENSIONS];
    uint32_t cluster;
};

struct totals {
    _Alignas(64) uint64_t counts[CLUSTERS];
    uint64_t sums[CLUSTERS][DIMENSIONS];
    uint64_t error; /* the squared distances, each rounded down */
};

static struct point *points;
static uint64_t rounds, count, digest;
static unsigned threads;
static double means[CLUSTERS][DIMENSIONS];
static struct totals shares[MAX_THREADS], whole;
static pthread_barrier_t barrier;

static void assign(uint64_t first, uint64_t end, struct totals *totals)
{
    memset(totals, 0, sizeof *totals);
    for (struct point *point = points + first; point < points + end; point++) {
        double least = DIMENSIONS * SIDE * SIDE;
        unsigned nearest = 0;
        for (unsigned cluster = 0; cluster < CLUSTERS; cluster++) {
            double distance = 0;
            for (int n = 0; n < DIMENSIONS; n++) {
                const double step = point->at[n] - means[cluster][n];
                distance += step * step;
            }
            if (distance < least) {
                least = distance;
                nearest = cluster;
            }
        }
        point->cluster = nearest;
        totals->counts[nearest]++;
        for (int n = 0; n < DIMENSIONS; n++)
            totals->sums[nearest][n] += point->at[n];
        totals->error += (int64_t)least;
    }
}

static void gather(uint64_t round)
{
    const uint64_t earlier_error = whole.error;
    memset(&whole, 0, sizeof whole);
    for (const struct totals *share = shares; share < shares + threads; share++) {
        for (int cluster = 0; cluster < CLUSTERS; cluster++) {
            whole.counts[cluster] += share->counts[cluster];
            for (int n = 0; n < DIMENSIONS; n++)
                whole.sums[cluster][n] += share->sums[cluster][n];
        }
        whole.error += share->error;
    }
    TWZ_CHECK(round == 0 || whole.error <= earlier_error + count);
    digest = fold(digest, whole.error);
}

static void move_means(void)
{
    for (int cluster = 0; cluster < CLUSTERS; cluster++)
        for (int n = 0; n < DIMENSIONS && whole.counts[cluster] > 0; n++)
            means[cluster][n] = (double)whole.sums[cluster][n] / (double)whole.counts[cluster];
}

static void work(unsigned thread)
{
    for (uint64_t round = 0; round < rounds; round++) {
        assign(count * thread / threads, count * (thread + 1) / threads, &shares[thread]);
        pthread_barrier_wait(&barrier);
        if (thread == 0) {
            gather(round);
            if (round + 1 < rounds)
                move_means();
        }
        pthread_barrier_wait(&barrier);
    }
}

static uint64_t digest_of_clusters(void)
{
    uint64_t sum = 0;
    for (uint64_t n = 0; n < count; n++)
        sum = fold(sum, points[n].cluster);
    return sum;
}

int main(int argc, char **argv)
{
    rounds = number_argument(argc, argv, 1, "the rounds", 4, UINT32_MAX);
    threads = threads_argument(argc, argv, 2);
    count = number_argument(argc, argv, 3, "the points", 10000, 1 << 24);
    points = zeroed(count, sizeof *points);
    uint64_t random = 0;
    for (int n = 0; n < DIMENSIONS; n++) {
        for (int cluster = 0; cluster < CLUSTERS; cluster++)
            means[cluster][n] = (double)draw(&random, SIDE);
        for (uint64_t point = 0; point < count; point++)
            points[point].at[n] = (int32_t)draw(&random, SIDE);
    }
    TWZ_CHECK(pthread_barrier_init(&barrier, NULL, threads) == 0);

    twz_setup_done();
    twz_region_begin("work");
    run_threads(threads, work);
    twz_region_end("work");

    const uint64_t clusters = digest_of_clusters();
    struct totals again;
    assign(0, count, &again);
    TWZ_CHECK(digest_of_clusters() == clusters && again.error == whole.error);
    TWZ_CHECK(memcmp(again.counts, whole.counts, sizeof again.counts) == 0);
    TWZ_CHECK(memcmp(again.sums, whole.sums, sizeof again.sums) == 0);
    printf("%lu points, mean squared distance %lu: %016lx\n", count, whole.error / count,
           digest ^ clusters);
    return 0;
}
