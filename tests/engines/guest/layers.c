/* Spends time in each layer below a program, on two threads, and in a child of another program. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <twz/region.h>
#include <unistd.h>

#define APART static __attribute__((noinline))

static volatile long sink;

APART void leaf(void)
{
    for (int n = 0; n < 100; n++)
        sink += n;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
APART void tree(int depth)
{
    leaf();
    for (int side = 0; side < 2 && depth > 0; side++)
        tree(depth - 1);
    sink++;
}

APART void *other_thread(void *nothing)
{
    for (int n = 0; n < 20; n++) {
        leaf();
        sched_yield();
    }
    return nothing;
}

APART int first_thread(const char *path)
{
    for (int n = 0; n < 20; n++) {
        sched_yield();
        tree(2);
    }
    return close(open(path, O_CREAT | O_RDWR, 0600));
}

int main(int argc, char **argv)
{
    pthread_t other;
    int status = 0;
    twz_setup_done();
    twz_region_begin("all");
    if (argc < 2 || pthread_create(&other, NULL, other_thread, NULL) != 0)
        return 1;
    if (first_thread(argv[1]) != 0 || pthread_join(other, NULL) != 0)
        return 2;
    /* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork,bugprone-unsafe-functions) */
    if (argc > 2 && vfork() == 0) {
        execv(argv[2], argv + 2);
        _exit(3);
    }
    wait(&status);
    twz_region_end("all");
    return status != 0;
}
