#include <fcntl.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "show.h"

#define RW (PROT_READ | PROT_WRITE)

static void segments(void)
{
    struct shmid_ds status;
    const int id = MUST(shmget(IPC_PRIVATE, 5000, 0600));
    char *first = (char *)MUST(shmat(id, NULL, 0));
    volatile char *second = (char *)MUST(shmat(id, NULL, SHM_RDONLY));
    APART(first[4999] = 9);
    APART(second[0] = 1);
    SHOW(second[4999] + shmctl(id, IPC_STAT, &status) + status.shm_segsz + status.shm_nattch);
    SHOW(shmat(id, first, 0));
    SHOW(shmctl(id, IPC_RMID, NULL) + shmdt(first) + second[4999]);
    SHOW(shmdt(first));
    SHOW(shmdt((char *)second) + shmctl(id, IPC_STAT, &status));
    SHOW(shmget(IPC_PRIVATE, 0, 0600));
}

static void semaphores(void)
{
    const int id = MUST(semget(IPC_PRIVATE, 2, 0600));
    SHOW(semctl(id, 0, SETALL, (unsigned short[]){1, 0}));
    SHOW(semop(id, (struct sembuf[]){{0, -1, 0}, {1, -1, IPC_NOWAIT}}, 2));
    APART(semop(id, &(struct sembuf){0, 5, SEM_UNDO}, 1));
    SHOW(semctl(id, 0, GETVAL));
    SHOW(semop(id, &(struct sembuf){2, 1, 0}, 1));
    SHOW(semtimedop(id, &(struct sembuf){0, 0, 0}, 1, &(struct timespec){0, 1000000}));
    const pid_t child = CHILD(SHOW(semop(id, &(struct sembuf){1, -1, 0}, 1)));
    while (semctl(id, 1, GETNCNT) == 0)
        usleep(1000);
    MUST(semctl(id, 0, IPC_RMID));
    show_end("waiter", child);
}

static void queues(void)
{
    struct {
        long type;
        char text[8];
    } letter = {0, "letter"};
    const int id = MUST(msgget(IPC_PRIVATE, 0600));
    SHOW(msgsnd(id, &letter, 6, 0));
    for (letter.type = 3; letter.type > 0; letter.type--)
        MUST(msgsnd(id, &letter, 3 + letter.type, 0));
    SHOW(msgrcv(id, &letter, 2, 0, 0));
    SHOW(msgrcv(id, &letter, 8, -2, 0) + letter.type);
    SHOW(msgrcv(id, &letter, 2, 3, MSG_EXCEPT | MSG_NOERROR) + letter.type);
    SHOW(msgrcv(id, &letter, 8, 1, IPC_NOWAIT));
    SHOW(msgctl(id, IPC_RMID, NULL));
}

static void sealed(void)
{
    char path[64] = {0}, name[64];
    const int file = MUST(memfd_create("notes", MFD_ALLOW_SEALING));
    snprintf(name, sizeof name, "/proc/self/fd/%d", file);
    SHOW(readlink(name, path, sizeof path) + write(file, "abc", 3));
    puts(path);
    void *mapped = (void *)MUST(mmap(NULL, 3, RW, MAP_SHARED, file, 0));
    SHOW(mmap(NULL, 3, RW, MAP_SHARED_VALIDATE | MAP_SYNC, file, 0));
    SHOW(fcntl(file, F_ADD_SEALS, F_SEAL_WRITE));
    SHOW(fcntl(file, F_ADD_SEALS, F_SEAL_GROW) + pwrite(file, "x", 1, 0));
    SHOW(write(file, "d", 1));
    SHOW(munmap(mapped, 3) + fcntl(file, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SEAL));
    SHOW(mmap(NULL, 3, RW, MAP_SHARED, file, 0));
    SHOW(fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK));
    SHOW(fcntl(file, F_GET_SEALS) + ftruncate(file, 1) + close(file));
}

static void in_memory(void)
{
    char name[64], other[80], byte = 1;
    struct stat status;
    snprintf(name, sizeof name, "/dev/shm/posix-%d", getpid());
    const int file = MUST(shm_open(name + strlen("/dev/shm"), O_RDWR | O_CREAT | O_EXCL, 0600));
    char *mapped = (char *)MUST(mmap(NULL, 1 << 14, RW, MAP_SHARED, file, 0));
    SHOW(fallocate(file, 0, 0, 1 << 14));
    APART(memset(mapped, 'm', 1 << 14));
    SHOW(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 100, 9000));
    SHOW(fstat(file, &status) + status.st_blocks + lseek(file, 0, SEEK_HOLE));
    SHOW(pread(file, &byte, 1, 5000) + byte + mapped[99] + mapped[100] + mapped[9100]);

    const int nameless = MUST(open("/dev/shm", O_TMPFILE | O_RDWR, 0600));
    char own[64];
    snprintf(own, sizeof own, "/proc/self/fd/%d", nameless);
    snprintf(other, sizeof other, "%s-other", name);
    SHOW(linkat(AT_FDCWD, own, AT_FDCWD, other, AT_SYMLINK_FOLLOW));
    SHOW(syscall(SYS_renameat2, AT_FDCWD, name, AT_FDCWD, other, 2)); /* RENAME_EXCHANGE */
    SHOW(stat(other, &status) + status.st_size + status.st_nlink);
    MUST(unlink(name) + unlink(other) + close(file) + close(nameless));
}

void sharing(void)
{
    segments();
    semaphores();
    queues();
    sealed();
    in_memory();
}
