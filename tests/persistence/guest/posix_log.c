/* Appends to a file below /nvm, and replaces another by renaming. With `verify` it checks what a
 * power cut left. */
#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define RECORDS 4
#define RECORD_SIZE 1500L

static char record[RECORD_SIZE];

static void verify(void)
{
    int log = open("/nvm/data/log", O_RDONLY), count = open("/nvm/data/count", O_RDONLY);
    char counted = 0, found = 0;
    if (count >= 0 && read(count, &counted, 1) != 1)
        counted = -1;
    for (long size; (size = read(log, record, RECORD_SIZE)) > 0;) {
        found++;
        assert(size == RECORD_SIZE && record[0] == found);
        assert(memcmp(record, record + 1, RECORD_SIZE - 1) == 0);
    }
    assert(counted >= 0 && (count < 0) == (counted == 0));
    assert(found == counted || found == counted + 1);
    printf("%d\n", counted);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "verify") == 0) {
        verify();
        return 0;
    }
    mkdir("/nvm/data", 0755);
    int log = open("/nvm/data/log", O_WRONLY | O_CREAT | O_APPEND, 0644);
    for (int n = 1; n <= RECORDS; n++) {
        memset(record, n, RECORD_SIZE);
        write(log, record, RECORD_SIZE);
        int draft = open("/nvm/data/draft", O_RDWR | O_CREAT, 0644);
        ftruncate(draft, 1);
        char *count = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, draft, 0);
        *count = (char)n;
        if (argc == 1)
            msync(count, 1, MS_SYNC);
        munmap(count, 1);
        close(draft);
        rename("/nvm/data/draft", "/nvm/data/count");
    }
    return 0;
}
