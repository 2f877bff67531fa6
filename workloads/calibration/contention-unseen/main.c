/* contention-unseen [PASSES]: races that were first run after the quick engine's model was final.
 * Each checks that no update was lost. */
#include <semaphore.h>

#include "../../lib/team.h"

#define THREADS 4
#define ROUNDS 150
#define TOTAL ((long)THREADS * ROUNDS)

static struct account {
    OWN_LINE pthread_spinlock_t lock;
    long balance;
} accounts[8];
static struct cell {
    OWN_LINE atomic_ulong turn;
    long value;
} cells[32];
static OWN_LINE atomic_ulong head;
static OWN_LINE atomic_ulong tail;
static OWN_LINE atomic_long count;
static OWN_LINE atomic_int flag;
static OWN_LINE long guarded;
static OWN_LINE _Atomic double total;
static OWN_LINE atomic_ulong bitmap[8];
static OWN_LINE sem_t semaphore;
static OWN_LINE volatile uint32_t results[TOTAL];

static void delay(int thread, int steps)
{
    volatile uint32_t kept = steps + thread;
    kept = think(kept, steps);
}

static void transfer(int thread)
{
    for (int n = 0; n < ROUNDS; n++) {
        uint32_t value = think(n * THREADS + thread, 2);
        struct account *from = &accounts[value % 4];
        struct account *to = &accounts[4 + value / 4 % 4];
        pthread_spin_lock(&from->lock);
        pthread_spin_lock(&to->lock);
        from->balance--;
        to->balance++;
        pthread_spin_unlock(&to->lock);
        pthread_spin_unlock(&from->lock);
    }
}

static uint64_t bank(void)
{
    team_run(transfer);
    long sum = 0;
    for (size_t n = 0; n < COUNT(accounts); n++)
        sum += accounts[n].balance;
    TWZ_CHECK(sum == 0);
    return accounts[4].balance;
}

static void borrow(int thread)
{
    for (int n = 0; n < ROUNDS; n++) {
        count++;
        delay(thread, 2);
        count--;
    }
}

static uint64_t references(void)
{
    count = 1;
    team_run(borrow);
    TWZ_CHECK(count == 1);
    return count;
}

static void take_jobs(int thread)
{
    for (long job = count++; job < TOTAL; job = count++)
        results[job] = think(job + thread, 4 + (int)job % 8);
}

static uint64_t jobs(void)
{
    count = 0;
    team_run(take_jobs);
    TWZ_CHECK(count == TOTAL + THREADS);
    return count;
}

/* The place at `end` whose cell is `ahead` turns on */
static uint64_t claim(atomic_ulong *end, uint64_t ahead)
{
    for (;;) {
        uint64_t place = *end;
        if (cells[place % COUNT(cells)].turn == place + ahead &&
            atomic_compare_exchange_weak(end, &place, place + 1))
            return place;
    }
}

static void put_and_get(int thread)
{
    long sum = 0;
    for (int n = 0; n < ROUNDS / 2; n++) {
        uint64_t place = claim(&tail, 0);
        struct cell *cell = &cells[place % COUNT(cells)];
        cell->value = thread;
        atomic_store_explicit(&cell->turn, place + 1, memory_order_release);
        place = claim(&head, 1);
        cell = &cells[place % COUNT(cells)];
        sum += cell->value - thread;
        atomic_store_explicit(&cell->turn, place + COUNT(cells), memory_order_release);
    }
    count += sum;
}

static uint64_t queue(void)
{
    count = 0;
    team_run(put_and_get);
    TWZ_CHECK(count == 0);
    return head;
}

static void lock_patiently(int thread)
{
    for (int n = 0; n < ROUNDS; n++) {
        for (int wait = 1; atomic_exchange(&flag, 1) != 0; wait += wait < 32 ? wait : 0)
            delay(thread, wait);
        guarded++;
        atomic_store_explicit(&flag, 0, memory_order_release);
        delay(thread, 4);
    }
}

static uint64_t backoff(void)
{
    guarded = 0;
    team_run(lock_patiently);
    TWZ_CHECK(guarded == TOTAL);
    return guarded;
}

static void wait_and_post(int thread)
{
    for (int n = 0; n < ROUNDS / 2; n++) {
        sem_wait(&semaphore);
        delay(thread, 4);
        sem_post(&semaphore);
    }
}

static uint64_t permits(void)
{
    int left = 0;
    team_run(wait_and_post);
    TWZ_CHECK(sem_getvalue(&semaphore, &left) == 0 && left == THREADS);
    return left;
}

static void take_bits(int thread)
{
    for (int n = 0; n < ROUNDS; n++) {
        atomic_ulong *word = &bitmap[scattered(n + thread) % COUNT(bitmap)];
        uint64_t old = *word;
        while (!atomic_compare_exchange_weak(word, &old, old | (old + 1)))
            continue;
        delay(thread, 2);
        *word ^= ~old & (old + 1);
    }
}

static uint64_t bits(void)
{
    team_run(take_bits);
    for (size_t n = 0; n < COUNT(bitmap); n++)
        TWZ_CHECK(bitmap[n] == 0);
    return 0;
}

static void add_halves(int thread)
{
    for (int n = 0; n < ROUNDS; n++) {
        delay(thread, 2);
        total += 0.5;
    }
}

static uint64_t float_sum(void)
{
    total = 0;
    team_run(add_halves);
    TWZ_CHECK(2 * total == TOTAL);
    return (uint64_t)total;
}

static void clear_results(int thread)
{
    for (int n = thread; n < TOTAL; n += THREADS)
        results[n] = 0;
}

int main(int argc, char **argv)
{
    static const struct kernel kernels[] = {
        {"bank", bank},   {"references", references}, {"jobs", jobs},
        {"queue", queue}, {"backoff", backoff},       {"semaphore", permits},
        {"bitmap", bits}, {"float_sum", float_sum},
    };
    for (size_t n = 0; n < COUNT(accounts); n++)
        pthread_spin_init(&accounts[n].lock, PTHREAD_PROCESS_PRIVATE);
    for (size_t n = 0; n < COUNT(cells); n++)
        cells[n].turn = n;
    TWZ_CHECK(sem_init(&semaphore, 0, THREADS) == 0);
    team_start(THREADS);
    team_run(clear_results);
    return run_kernels(kernels, COUNT(kernels), argc, argv);
}
