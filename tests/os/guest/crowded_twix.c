/* Two processes of many threads on memory, pipes and files at once. It passes on Linux too:
 * FOLDER ROUNDS THREADS */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(__LINE__))
#define PAGE 4096L
#define PAGES 8
#define MOST_THREADS 32
#define RW (PROT_READ | PROT_WRITE)

static long rounds, threads, first_number;
static int common[2], counter, common_file, contested;
static long *sums, *mapped, *inherited;

static void fail(int line)
{
    printf("line %d failed, with errno %d\n", line, errno);
    exit(1);
}

static long *word(long *base, long page, long number)
{
    return (long *)((char *)base + page * PAGE) + number;
}

static void use_memory(long number, long round)
{
    long *own = mmap(NULL, PAGES * PAGE, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    long *copy = mmap(NULL, PAGES * PAGE, RW, MAP_PRIVATE, common_file, 0);
    CHECK(own != MAP_FAILED && copy != MAP_FAILED);
    for (long page = 0; page < PAGES; page++) {
        CHECK(*word(own, page, 0) == 0 && *word(copy, page, 0) == page);
        *word(own, page, 0) = *word(copy, page, 0) = number + 100;
        ++*word(mapped, page, 1 + number);
        CHECK(++*word(inherited, page, number) == round + 2);
    }
    CHECK(madvise(own, PAGE, MADV_DONTNEED) == 0 && mprotect(own, 3 * PAGE, PROT_READ) == 0);
    for (long page = 0; page < PAGES; page++)
        CHECK(*word(own, page, 0) == (page == 0 ? 0 : number + 100) &&
              *word(copy, page, 0) == number + 100);
    CHECK(munmap(own, PAGES * PAGE) == 0 && munmap(copy, PAGES * PAGE) == 0);
}

static void use_pipes(long number)
{
    for (long step = 0; step < 4; step++) {
        long message[2] = {number, ~number};
        uint64_t count = 1;
        CHECK(write(common[1], message, sizeof message) == sizeof message);
        CHECK(write(counter, &count, sizeof count) == sizeof count);
        CHECK(step != 0 || poll(&(struct pollfd){common[0], POLLIN}, 1, -1) == 1);
        CHECK(read(counter, &count, sizeof count) == sizeof count && count == 1);
        CHECK(read(common[0], message, sizeof message) == sizeof message);
        CHECK(message[0] == ~message[1]);
        __atomic_fetch_add(&sums[message[0]], 1, __ATOMIC_RELAXED);
    }
}

static void use_files(long number, long round)
{
    char path[32];
    struct stat status;
    CHECK(snprintf(path, sizeof path, "own.%ld", number) > 0);
    for (long step = 0; step < 4; step++) {
        const int file = open(path, O_RDWR | O_CREAT, 0600), other = open("common", O_RDONLY);
        const long size = (step + 4 * (round % 2)) * (long)sizeof number;
        CHECK(file >= 0 && other >= 0 && lseek(file, 0, SEEK_END) == size);
        CHECK(write(file, &number, sizeof number) == sizeof number);
        CHECK(fstat(other, &status) == 0 && status.st_size == PAGES * PAGE && close(other) == 0);
        CHECK(close(file) == 0 && stat(path, &status) == 0);
        CHECK(status.st_size == size + (long)sizeof number);
    }
    CHECK(round % 2 == 0 || unlink(path) == 0);
}

/* One descriptor that some use while others close it. It is too high for `open` to give. */
static void contest(long number)
{
    struct stat status;
    if (number % 2 == 0) {
        CHECK(dup2(common_file, contested) == contested);
        CHECK(close(contested) == 0 || errno == EBADF);
    } else {
        CHECK(fstat(contested, &status) == 0 ? status.st_size == PAGES * PAGE : errno == EBADF);
        CHECK(lseek(contested, 0, SEEK_END) == PAGES * PAGE || errno == EBADF);
    }
}

static void *work(void *given)
{
    const long number = first_number + (long)given;
    for (long round = 0; round < rounds; round++) {
        use_memory(number, round);
        contest(number);
        use_pipes(number);
        use_files(number, round);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    CHECK(argc == 4 && chdir(argv[1]) == 0);
    rounds = strtol(argv[2], NULL, 10);
    threads = strtol(argv[3], NULL, 10);
    contested = 500;
    counter = eventfd(0, EFD_SEMAPHORE);
    common_file = open("common", O_RDWR | O_CREAT, 0600);
    CHECK(threads <= MOST_THREADS && pipe(common) == 0 &&
          ftruncate(common_file, PAGES * PAGE) == 0);
    sums = mmap(NULL, PAGE, RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    mapped = mmap(NULL, PAGES * PAGE, RW, MAP_SHARED, common_file, 0);
    inherited = mmap(NULL, PAGES * PAGE, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long page = 0; page < PAGES; page++) {
        *word(mapped, page, 0) = page;
        for (long number = 0; number < 2 * threads; number++)
            *word(inherited, page, number) = 1;
    }

    const pid_t child = fork();
    first_number = child == 0 ? threads : 0;
    pthread_t handles[MOST_THREADS];
    for (long n = 0; n < threads; n++)
        CHECK(pthread_create(&handles[n], NULL, work, (void *)n) == 0);
    for (long n = 0; n < threads; n++)
        CHECK(pthread_join(handles[n], NULL) == 0);
    CHECK(*word(inherited, 0, threads - first_number) == 1);
    int status = 0;
    CHECK(child == 0 || (waitpid(child, &status, 0) == child && status == 0));
    for (long number = 0; child != 0 && number < 2 * threads; number++)
        CHECK(sums[number] == 4 * rounds && *word(mapped, PAGES - 1, 1 + number) == rounds);
    return 0;
}
