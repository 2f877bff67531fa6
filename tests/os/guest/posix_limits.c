/* Processes and files give back what they took, and full memory is an error that loses nothing. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <twz/twz.h>
#include <unistd.h>

static char block[1 << 16];

static struct twz_info machine(void)
{
    struct twz_info info;
    usleep(1000); /* for threads that are still ending */
    twz_syscall(TWZ_SYS_INFO, (uintptr_t)&info, 0, 0);
    return info;
}

static void *use_file(void *path)
{
    int file = open(path, O_RDWR | O_CREAT, 0600);
    TWZ_CHECK(unlink(path) == 0 && write(file, block, 5000) == 5000);
    return malloc(200000);
}

static void run_children(char *own_path, int count)
{
    for (int n = 0; n < count; n++) {
        int status;
        if (fork() == 0) {
            pthread_t thread;
            pthread_create(&thread, NULL, use_file, "/tmp/file");
            use_file("/nvm/file");
            pthread_join(thread, NULL);
            execl(own_path, own_path, "child", NULL);
        }
        TWZ_CHECK(wait(&status) > 0 && status == 0);
    }
}

static void fill(const char *path)
{
    int file = open(path, O_RDWR | O_CREAT, 0600);
    long size = 0;
    memset(block, 7, sizeof block);
    for (long part; (part = write(file, block, sizeof block)) > 0;)
        size += part;
    TWZ_CHECK(errno == ENOSPC && size > 10 * (long)sizeof block);
    TWZ_CHECK(lseek(file, 0, SEEK_END) == size);
    TWZ_CHECK(pread(file, block, 1, size - 1) == 1 && block[0] == 7);
    TWZ_CHECK(close(file) == 0 && unlink(path) == 0);
    free(use_file((char *)path));
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        return 0;
    run_children("/proc/self/exe", 2);
    const struct twz_info before = machine();
    run_children("/proc/self/exe", 20);
    const struct twz_info after = machine();
    TWZ_CHECK(after.objects == before.objects && after.threads == before.threads);
    /* A view's hash table takes its 16 pages as they are touched. */
    TWZ_CHECK(after.dram_pages_free + 16 >= before.dram_pages_free);
    TWZ_CHECK(after.nvm_pages_free == before.nvm_pages_free);
    fill("/tmp/large");
    fill("/nvm/large");
    return 0;
}
