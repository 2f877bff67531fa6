/* What a benchmark relies on under Linux. With the argument "fault" or "exit", it fails so. */
#define _GNU_SOURCE 1 /* NOLINT(bugprone-reserved-identifier) */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <time.h>
#include <twz/persist.h>
#include <twz/print.h>
#include <twz/region.h>
#include <unistd.h>

#define SIZE 4096
#define SLEEPERS 2
#define MOST_THREADS 8
#define ROUNDS 3

static __attribute__((noinline)) void store_wildly(void)
{
    *(volatile int *)0x1230 = 1;
}

static void direct_access(void)
{
    const int file = open("/nvm/file", O_RDWR | O_CREAT, 0600);
    TWZ_CHECK(file >= 0 && ftruncate(file, SIZE) == 0);
    /* Only DAX grants MAP_SYNC. */
    char *data = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED_VALIDATE | MAP_SYNC, file, 0);
    TWZ_CHECK(data != MAP_FAILED);
    memset(data, 1, SIZE);
    twz_region_begin("persist");
    twz_persist(data, SIZE);
    twz_region_end("persist");

    /* No dirty bit says that the page has changed again. */
    TWZ_CHECK(msync(data, SIZE, MS_SYNC) == 0);
    memset(data, 2, SIZE);
    twz_region_begin("msync");
    TWZ_CHECK(msync(data, SIZE, MS_SYNC) == 0);
    twz_region_end("msync");
    char last = 0;
    TWZ_CHECK(pread(file, &last, 1, SIZE - 1) == 1 && last == 2);
}

/* Thread N sleeps for N + 1 ms. */
static void *sleeper(void *argument)
{
    const long number = (long)argument;
    char name[16];
    twz_region_begin(twz_format(name, sizeof name, "sleep-%ld", number));
    nanosleep(&(struct timespec){.tv_nsec = (number + 1) * 1000000}, NULL);
    twz_region_end(name);
    return NULL;
}

static __thread volatile sig_atomic_t signals;
static pthread_barrier_t all_ready;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long rounds_done;

static void count_signal(int number)
{
    (void)number;
    signals++;
}

/* All cores at once use one folder and one address space, so they contend and shoot down TLBs. */
static void *contend(void *argument)
{
    const long core = (long)argument;
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(core, &only);
    TWZ_CHECK(sched_setaffinity(0, sizeof only, &only) == 0 && sched_getcpu() == core);
    char name[32];
    twz_format(name, sizeof name, "/nvm/core-%ld", core);
    pthread_barrier_wait(&all_ready);
    for (long round = 1; round <= ROUNDS; round++) {
        const long value = core << 8 | round;
        const int file = open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
        TWZ_CHECK(file >= 0 && write(file, &value, sizeof value) == sizeof value);
        long *seen = mmap(NULL, SIZE, PROT_READ, MAP_SHARED, file, 0);
        TWZ_CHECK(seen != MAP_FAILED && *seen == value && munmap(seen, SIZE) == 0);
        TWZ_CHECK(close(file) == 0 && unlink(name) == 0);
        TWZ_CHECK(raise(SIGUSR1) == 0 && signals == round);
        pthread_mutex_lock(&lock);
        rounds_done++;
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

static void run_threads(long count, void *(*work)(void *))
{
    pthread_t threads[MOST_THREADS];
    for (long n = 0; n < count; n++)
        TWZ_CHECK(pthread_create(&threads[n], NULL, work, (void *)n) == 0);
    for (long n = 0; n < count; n++)
        TWZ_CHECK(pthread_join(threads[n], NULL) == 0);
}

int main(int argc, char **argv)
{
    struct utsname system;
    TWZ_CHECK(argc == 2 && uname(&system) == 0);
    twz_printf("%s %s\n", system.release, argv[1]);
    if (strcmp(argv[1], "fault") == 0)
        store_wildly();
    if (strcmp(argv[1], "exit") == 0)
        return 42;

    char bytes[8];
    TWZ_CHECK(getrandom(bytes, sizeof bytes, GRND_NONBLOCK) == sizeof bytes);
    twz_setup_done();
    direct_access();
    run_threads(SLEEPERS, sleeper);
    const long cores = sysconf(_SC_NPROCESSORS_ONLN);
    signal(SIGUSR1, count_signal);
    pthread_barrier_init(&all_ready, NULL, cores);
    run_threads(cores, contend);
    TWZ_CHECK(rounds_done == cores * ROUNDS);
    if (fork() == 0) {
        twz_row("linux", "cores", "child", (double)cores, "cores", 1);
        _exit(0);
    }
    TWZ_CHECK(wait(NULL) > 0);
    return 0;
}
