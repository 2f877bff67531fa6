/* twix's tables fill up while many threads sleep in it, on stacks that lie just above those. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <twz/twz.h>
#include <unistd.h>

#define THREADS 8
#define MAPPINGS 4096
#define PAGE 4096L

static int ends[2];

static void *read_one(void *byte)
{
    return read(ends[0], byte, 1) == 1 ? byte : NULL;
}

int main(void)
{
    static char *mapped[MAPPINGS], bytes[THREADS];
    pthread_t threads[THREADS];
    const int file = open("/tmp/file", O_RDWR | O_CREAT, 0600);
    TWZ_CHECK(pipe(ends) == 0 && ftruncate(file, MAPPINGS * PAGE) == 0);
    for (int n = 0; n < THREADS; n++)
        TWZ_CHECK(pthread_create(&threads[n], NULL, read_one, &bytes[n]) == 0);
    usleep(1000);
    for (int n = 0; n < MAPPINGS; n++) {
        mapped[n] = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, file, n * PAGE);
        TWZ_CHECK(mapped[n] != MAP_FAILED);
    }
    TWZ_CHECK(write(ends[1], "xxxxxxxx", THREADS) == THREADS);
    for (int n = 0; n < THREADS; n++) {
        void *result;
        TWZ_CHECK(pthread_join(threads[n], &result) == 0 && result == &bytes[n] && bytes[n] == 'x');
    }
    for (int n = MAPPINGS; n-- > 0;)
        TWZ_CHECK(munmap(mapped[n], PAGE) == 0);
    return 0;
}
