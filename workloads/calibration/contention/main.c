/* contention [PASSES]: what sharing costs. A helper thread runs each kernel beside the main one. */
#include "../../lib/team.h"

#define ROUNDS 1000
#define QUEUE_SLOTS 64

static OWN_LINE atomic_ulong counter;
static OWN_LINE atomic_int spin_lock;
static OWN_LINE volatile uint64_t neighbours[2];
static OWN_LINE uint64_t guarded[32];
static OWN_LINE pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static OWN_LINE atomic_ulong produced;
static OWN_LINE atomic_ulong consumed;
static OWN_LINE uint64_t queue[QUEUE_SLOTS];
static OWN_LINE atomic_ulong request;
static OWN_LINE atomic_ulong reply;
static OWN_LINE pthread_rwlock_t shared_lock = PTHREAD_RWLOCK_INITIALIZER;

static uint64_t together(work *task)
{
    team_run(task);
    return counter + guarded[0] + neighbours[1];
}

static void add_atomically(int thread)
{
    for (int n = 0; n < ROUNDS; n++)
        counter += thread + 1;
}

static void share_falsely(int thread)
{
    for (int n = 0; n < 4 * ROUNDS; n++)
        neighbours[thread] += scattered(n);
}

static void take_spin_lock(int thread)
{
    for (int n = 0; n < ROUNDS / 2; n++) {
        uint32_t value = think(n + thread, 6);
        while (atomic_exchange(&spin_lock, 1) != 0)
            while (spin_lock != 0)
                __builtin_ia32_pause();
        guarded[value % COUNT(guarded)] += value;
        atomic_store_explicit(&spin_lock, 0, memory_order_release);
    }
}

static void take_mutex(int thread)
{
    for (int n = 0; n < ROUNDS / 4; n++) {
        uint32_t value = think(n + thread, 20);
        pthread_mutex_lock(&mutex);
        guarded[value % COUNT(guarded)] += value;
        pthread_mutex_unlock(&mutex);
    }
}

static void pass_messages(int thread)
{
    atomic_ulong *own = thread == 0 ? &produced : &consumed;
    for (uint64_t n = *own, end = n + ROUNDS; n < end; n++) {
        while (thread == 0 ? n - consumed == QUEUE_SLOTS : n == produced)
            __builtin_ia32_pause();
        if (thread == 0)
            queue[n % QUEUE_SLOTS] = think(n, 2);
        else
            guarded[0] += queue[n % QUEUE_SLOTS];
        atomic_store_explicit(own, n + 1, memory_order_release);
    }
}

/* Without a pause, so that each hand-off's latency counts */
static void ask_and_answer(int thread)
{
    atomic_ulong *own = thread == 0 ? &request : &reply;
    for (uint64_t n = *own + 1, end = n + ROUNDS / 8; n < end; n++) {
        while (thread == 1 && request != n)
            continue;
        atomic_store_explicit(own, n, memory_order_release);
        while (thread == 0 && reply != n)
            continue;
    }
}

static void read_mostly(int thread)
{
    uint64_t sum = 0;
    for (int n = 0; n < ROUNDS / 8; n++) {
        uint32_t value = think(n + thread, 6);
        if (n % 16 == 0) {
            pthread_rwlock_wrlock(&shared_lock);
            guarded[value % COUNT(guarded)]++;
        } else {
            pthread_rwlock_rdlock(&shared_lock);
            sum += guarded[value % COUNT(guarded)];
        }
        pthread_rwlock_unlock(&shared_lock);
    }
    neighbours[thread] = sum;
}

static uint64_t atomics(void)
{
    return together(add_atomically);
}
static uint64_t false_sharing(void)
{
    return together(share_falsely);
}
static uint64_t spinning(void)
{
    return together(take_spin_lock);
}
static uint64_t locking(void)
{
    return together(take_mutex);
}
static uint64_t messages(void)
{
    return together(pass_messages);
}
static uint64_t requests(void)
{
    return together(ask_and_answer);
}
static uint64_t reading(void)
{
    return together(read_mostly);
}

int main(int argc, char **argv)
{
    static const struct kernel kernels[] = {
        {"atomics", atomics}, {"false_sharing", false_sharing}, {"spin_lock", spinning},
        {"mutex", locking},   {"messages", messages},           {"requests", requests},
        {"rwlock", reading},
    };
    team_start(2);
    together(add_atomically);
    return run_kernels(kernels, COUNT(kernels), argc, argv);
}
