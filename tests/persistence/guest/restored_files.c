/* For one power cut, after both files have been changed since the last checkpoint */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <twz/twz.h>
#include <unistd.h>

static void show(const char *what, long result)
{
    printf("%s %ld\n", what, result < 0 ? -errno : result);
}

int main(void)
{
    char byte;
    int kept = open("/nvm/kept", O_CREAT | O_RDWR, 0600);
    int gone = open("/nvm/gone", O_CREAT | O_RDWR, 0600);
    int in_pfs = open("/pfs/file", O_CREAT | O_RDWR, 0600);
    int in_tmp = open("/tmp/file", O_CREAT | O_RDWR, 0600);
    const int all[] = {kept, gone, in_pfs, in_tmp};
    for (int n = 0; n < 4; n++)
        TWZ_CHECK(write(all[n], "a", 1) == 1);

    if (twz_checkpoint_wait(TWZ_CHECKPOINT_NOW) == 0) {
        for (int n = 0; n < 4; n++)
            TWZ_CHECK(write(all[n], "bc", 2) == 2);
        TWZ_CHECK(close(gone) == 0 && unlink("/nvm/gone") == 0);
        puts("never seen");
        fflush(stdout);
        return sleep(100);
    }
    show("kept", lseek(kept, 0, SEEK_END));
    show("gone", pread(gone, &byte, 1, 0));
    show("gone", write(gone, "d", 1));
    show("pfs", pread(in_pfs, &byte, 1, 0));
    show("pfs", lseek(open("/pfs/file", O_RDONLY), 0, SEEK_END));
    show("tmp", lseek(in_tmp, 0, SEEK_END));
    return 0;
}
