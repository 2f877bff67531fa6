#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <time.h>

#include "show.h"

#define WORKERS 4
#define ROUNDS 20

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn_changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t done;
static long turn;
static double sum;
static int file;
static _Thread_local long own = 100;

static void *take_turns(void *argument)
{
    long number = (long)argument;
    pthread_barrier_wait(&barrier);
    for (int round = 0; round < ROUNDS; round++) {
        MUST(write(file, &"abcd"[number], 1));
        pthread_mutex_lock(&mutex);
        while (turn % WORKERS != number)
            pthread_cond_wait(&turn_changed, &mutex);
        sum = sum * 1.01 + 1.0 / (double)++turn;
        own += number;
        pthread_cond_broadcast(&turn_changed);
        pthread_mutex_unlock(&mutex);
    }
    return (void *)own;
}

static void *post(void *argument)
{
    sem_post(&done);
    return argument;
}

static void *block(void *argument)
{
    int ends[2];
    MUST(pipe(ends));
    sem_post(&done);
    MUST(read(ends[0], &argument, 1));
    return NULL;
}

static pthread_t start(void *(*function)(void *), long argument)
{
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, function, (void *)argument) == 0 ? 0 : -1);
    return thread;
}

void threads(void)
{
    pthread_t workers[WORKERS];
    void *result;
    struct timespec soon;
    file = MUST(open("turns", O_WRONLY | O_CREAT, 0644));
    pthread_barrier_init(&barrier, NULL, WORKERS);
    sem_init(&done, 0, 0);
    for (long n = 0; n < WORKERS; n++)
        workers[n] = start(take_turns, n);
    for (long n = 0; n < WORKERS; n++)
        SHOW(pthread_join(workers[n], &result) + (long)result);
    printf("%.17g\n", sum);
    SHOW(lseek(file, 0, SEEK_END) + own);

    for (int n = 0; n < 3; n++)
        SHOW(pthread_detach(start(post, 0)) + sem_wait(&done));
    clock_gettime(CLOCK_REALTIME, &soon);
    soon.tv_nsec += soon.tv_nsec < 999000000 ? 500000 : 0;
    SHOW(sem_timedwait(&done, &soon));

    pthread_t blocked = start(block, 0);
    sem_wait(&done);
    show_end("exit with a blocked thread", CHILD(start(block, 0); sem_wait(&done); _exit(4)));
    show_end("exec with a blocked thread",
             CHILD(start(block, 0); sem_wait(&done); execl(own_path, "posix", "executed", NULL)));
    SHOW(pthread_cancel(blocked) + pthread_join(blocked, &result) + (result == PTHREAD_CANCELED));
}
