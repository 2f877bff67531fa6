#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "show.h"

static struct {
    pthread_mutex_t mutex;
    volatile long count;
} *shared;

static void prepare(int protocol)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    SHOW(pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST) +
         pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED) +
         pthread_mutexattr_setprotocol(&attributes, protocol) +
         pthread_mutex_init(&shared->mutex, &attributes));
    shared->count = 0;
}

static void *add(void *unused)
{
    for (int n = 0; n < 50; n++) {
        pthread_mutex_lock(&shared->mutex);
        const long seen = shared->count;
        sched_yield();
        shared->count = seen + 1;
        pthread_mutex_unlock(&shared->mutex);
    }
    return unused;
}

static void *abandon(void *unused)
{
    pthread_mutex_lock(&shared->mutex);
    return unused;
}

static void contend(int protocol)
{
    pthread_t thread;
    prepare(protocol);
    pid_t child = CHILD(add(NULL));
    MUST(pthread_create(&thread, NULL, add, NULL));
    add(NULL);
    pthread_join(thread, NULL);
    show_end("adder", child);
    SHOW(shared->count);

    child = CHILD(abandon(NULL); shared->count = 0; usleep(5000); raise(SIGKILL));
    while (shared->count != 0)
        usleep(500);
    SHOW(pthread_mutex_lock(&shared->mutex));
    SHOW(pthread_mutex_consistent(&shared->mutex) + pthread_mutex_unlock(&shared->mutex));
    show_end("owner", child);
    MUST(pthread_create(&thread, NULL, abandon, NULL) + pthread_join(thread, NULL));
    SHOW(pthread_mutex_trylock(&shared->mutex));
    SHOW(pthread_mutex_unlock(&shared->mutex));
    SHOW(pthread_mutex_lock(&shared->mutex));
}

static void by_hand(void)
{
    unsigned word = 0, other = 5;
    SHOW(syscall(SYS_futex, &word, FUTEX_UNLOCK_PI, 0, NULL, NULL, 0));
    SHOW(syscall(SYS_futex, &word, FUTEX_LOCK_PI, 0, NULL, NULL, 0) + (word == (unsigned)gettid()));
    SHOW(syscall(SYS_futex, &word, FUTEX_TRYLOCK_PI, 0, NULL, NULL, 0));
    SHOW(syscall(SYS_futex, &word, FUTEX_UNLOCK_PI, 0, NULL, NULL, 0) + word);
    SHOW(syscall(SYS_futex, &word, FUTEX_WAKE_OP, 1, 1L, &other,
                 FUTEX_OP(FUTEX_OP_ADD, 3, FUTEX_OP_CMP_EQ, 5)) +
         other);
    SHOW(syscall(SYS_futex, &word, FUTEX_WAIT_BITSET, 0, NULL, NULL, 0));
}

/* In a file, as a pool's locks are */
void mutexes(void)
{
    const int file = MUST(open("mutex", O_RDWR | O_CREAT, 0600));
    MUST(ftruncate(file, sizeof *shared) + unlink("mutex"));
    shared = (void *)MUST(mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
    contend(PTHREAD_PRIO_NONE);
    contend(PTHREAD_PRIO_INHERIT);
    by_hand();
    MUST(close(file));
}
