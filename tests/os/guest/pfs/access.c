/* Who can reach what, and by which paths. */
#include "parts.h"

#include <signal.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <twz/abi/map.h>
#include <twz/twz.h>

#define AS(user, group, ...)                                                                       \
    CHECK(status_of(CHILD(MUST(setgid(group)); MUST(setuid(user)); __VA_ARGS__)) == 0)
#define DIES(signal, ...) CHECK(WTERMSIG(status_of(CHILD(__VA_ARGS__))) == (signal))

static twz_id source_of(const void *mapping)
{
    const struct twz_map *map = twz_obj_base((void *)(TWZ_VIEW->header.map_slot * TWZ_SLOT_SIZE));
    const struct twz_region *region = map->regions;
    while (region->start != (uintptr_t)mapping)
        region = &map->regions[region->next[0]];
    return region->source;
}

static int confined_result;

static void confine_and_create(void)
{
    twz_id context;
    struct twz_way_in way = {0};
    struct pfs_request request = {S_IFREG | 0644, .paths = {{.text = "confined"}}};
    CHECK(pfs_load(&way) == 0 && twz_context_create(&context, TWZ_VOLATILE) == 0);
    CHECK(twz_context_attach(context) == 0 && twz_context_switch(context) == 0);
    confined_result = (int)pfs_enter(&way, PFS_MAKE, (uintptr_t)&request, 0, 0);
    twz_context_switch((twz_id){0});
}

void protection(void)
{
    struct twz_way_in way = {0};
    CHECK(pfs_load(&way) == 0);
    const uintptr_t places[] = {TWZ_FILES_NVM, TWZ_FILES_MEMORY, way.entries + PAGE};
    int file = MUST(open("bytes", O_RDWR | O_CREAT, 0600));
    MUST(write(file, "12345678", 8));
    for (size_t n = 0; n < sizeof places / sizeof *places; n++) {
        int status = status_of(CHILD((void)*(volatile char *)places[n]));
        CHECK(way.flags & TWZ_FILES_UNPROTECTED ? status == 0 : WTERMSIG(status) == SIGSEGV);
        FAILS(pwrite(file, (void *)places[n], 8, 0), EFAULT);
        FAILS(pread(file, (void *)places[n], 8, 0), EFAULT);
    }
    DIES(SIGSEGV, twz_jmpp(twz_entry(way.entries, TWZ_FILES_PLAIN_ENTRY), 0, 0, 0, 0));
    CHECK(twz_syscall(TWZ_SYS_WINDOW, 0, 0, TWZ_WINDOW_OPEN) == -TWZ_EPERM);
    CHECK(twz_syscall(TWZ_SYS_FILES, PFS_OPERATIONS, 0, 0) ==
          (way.flags & TWZ_FILES_BY_SYSCALL ? -EINVAL : -ENOSYS));
    confine_and_create();
    CHECK(confined_result == -EACCES);

    /* A read-only file's mapping cannot be made writable, copied or hidden from its revocation. */
    twz_id copy;
    MUST(close(file));
    file = MUST(open("bytes", O_RDONLY));
    char *page = (char *)MUST(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, file, 0));
    CHECK(page[0] == '1');
    const twz_id window = source_of(page);
    DIES(SIGSEGV, *(volatile char *)twz_obj_map(window, TWZ_RW) = 0);
    CHECK(twz_obj_delete(window, TWZ_HIDDEN) == -TWZ_EACCES);
    CHECK(twz_obj_copy(&copy, TWZ_RW | TWZ_VOLATILE, window) == -TWZ_EACCES);
    CHECK(munmap(page, PAGE) == 0 && close(file) == 0 && unlink("bytes") == 0);
}

void permissions(void)
{
    struct stat status;
    struct pfs_report report;
    CHECK(mkdir("closed", 0750) == 0 && chown("closed", 1, 10) == 0 && mkdir("sticky", 0) == 0);
    MUST(chmod("sticky", 03777));
    put_file("closed/file", 1, 1);
    CHECK(chown("closed/file", 1, 10) == 0 && chmod("closed/file", 0460) == 0);
    int inherited = MUST(open("closed/file", O_RDWR));
    AS(1, 10, FAILS(open("closed/file", O_WRONLY), EACCES);
       FAILS(chown("closed/file", 2, -1), EPERM); FAILS(chown("closed/file", -1, 20), EPERM);
       MUST(chmod("closed/file", 04460)); put_file("sticky/mine", 1, 1));
    AS(2, 10, MUST(write(MUST(open("closed/file", O_RDWR)), "x", 1));
       FAILS(unlink("closed/file"), EACCES); FAILS(chmod("closed/file", 0777), EPERM);
       FAILS(utimensat(AT_FDCWD, "closed/file", (struct timespec[2]){0}, 0), EPERM));
    AS(3, 30, FAILS(stat("closed/file", &status), EACCES); FAILS(chdir("closed"), EACCES);
       FAILS(mkdir("new", 0777), EACCES); FAILS(rename("sticky/mine", "sticky/x"), EPERM);
       FAILS(setuid(0), EPERM); FAILS(ioctl(inherited, PFS_IOCTL_RECOVER, &report), EPERM);
       CHECK(twz_syscall(TWZ_SYS_SET_CREDENTIALS, 0, 0, 0) == -TWZ_EPERM);
       MUST(write(inherited, "y", 1)));
    CHECK(fstat(inherited, &status) == 0 && status.st_mode == (S_IFREG | 0460));
    CHECK(stat("sticky/mine", &status) == 0 && status.st_uid == 1 && status.st_gid == 0);
    MUST(close(inherited));
    remove_below(".");
}

static bool holds(const char *path, char first)
{
    char byte = 0;
    int file = MUST(open(path, O_RDONLY));
    return read(file, &byte, 1) == 1 && close(file) == 0 && byte == first;
}

void crossings(void)
{
    char text[PAGE];
    CHECK(mkdir("in", 0755) == 0 && symlink("/tmp", "out") == 0 &&
          symlink("/pfs/in", "/tmp/back") == 0);
    put_file("/tmp/back/file", 'i', 1);
    put_file("out/file", 'o', 1);
    CHECK(holds("/pfs/out/back/../out/file", 'o') && holds("//tmp/../pfs/./in/file", 'i'));
    CHECK(holds("../tmp/file", 'o') && holds("in/../../pfs/in/file", 'i'));
    FAILS(rename("in/file", "/tmp/other"), EXDEV);
    FAILS(link("out/file", "in/other"), EXDEV);
    CHECK(rename("/tmp/back/file", "/pfs/in/moved") == 0 && rename("out/file", "/tmp/moved") == 0);
    CHECK(symlink("/tmp/loop", "loop") == 0 && symlink("/pfs/loop", "/tmp/loop") == 0);
    FAILS(open("loop", O_RDONLY), ELOOP);
    FAILS(rmdir("/pfs"), EBUSY);
    FAILS(stat(memset(memset(text, 0, PAGE), 'n', 256), &(struct stat){0}), ENAMETOOLONG);
    CHECK(chdir("/tmp/back") == 0 && strcmp(getcwd(text, PAGE), "/pfs/in") == 0);
    CHECK(chdir("../..") == 0 && holds("pfs/in/moved", 'i') && chdir("pfs") == 0);
    int moved = MUST(open("in/moved", O_RDONLY));
    CHECK(dup2(moved, 9) == 9 && close(moved) == 0 && holds("/dev/fd/9", 'i'));

    /* Locks on different files do not meet, and parts larger than twix gathers arrive whole. */
    int file = MUST(open("parts", O_RDWR | O_CREAT, 0644));
    CHECK(flock(9, LOCK_EX) == 0 && flock(file, LOCK_EX | LOCK_NB) == 0);
    struct iovec parts[] = {{text, PAGE}, {text, PAGE}, {"end", 3}};
    CHECK(pwritev(file, parts, 3, 1) == 2 * PAGE + 3 && preadv(file, parts, 2, 4) == 2 * PAGE);
    CHECK(memcmp(text + PAGE - 3, "end", 3) == 0 && close(file) == 0 && close(9) == 0);
    remove_below(".");
}

void mappings(void)
{
    char byte;
    int file = MUST(open("mapped", O_RDWR | O_CREAT, 0644));
    MUST(pwrite(file, "a", 1, PAGE));
    volatile char *pages =
        (char *)MUST(mmap(NULL, 4 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
    CHECK(pages[0] == 0 && pages[PAGE] == 'a' && pages[2 * PAGE - 1] == 0);
    DIES(SIGBUS, (void)pages[2 * PAGE]);
    CHECK(pwrite(file, "b", 1, 3 * PAGE) == 1 && pages[2 * PAGE] == 0 && pages[3 * PAGE] == 'b');
    CHECK(status_of(CHILD(pages[5] = 'c')) == 0 && pread(file, &byte, 1, 5) == 1 && byte == 'c');
    CHECK(pwrite(file, (char *)pages + PAGE, 1, 6) == 1 && pages[6] == 'a');
    MUST(ftruncate(file, 6));
    put_file("reuses", 's', 3 * PAGE);
    DIES(SIGBUS, (void)pages[PAGE]);
    CHECK(unlink("mapped") == 0 && close(file) == 0);
    sweep_finds_no_strays();
    CHECK(pages[5] == 'c' && pages[6] == 0 && munmap((void *)pages, 4 * PAGE) == 0);
    remove_below(".");
}

/* Each boot opens the same file under the same number, and finds the last boot's handle in it. */
void stale(void)
{
    struct twz_way_in way = {0};
    struct pfs_request request = {O_RDWR | O_CREAT, 0600, {{.text = "handle"}}};
    pfs_handle earlier = 0;
    CHECK(pfs_load(&way) == 0);
    pfs_handle handle = pfs_enter(&way, PFS_OPEN, (uintptr_t)&request, 0, 0);
    if (pfs_enter(&way, handle | PFS_READ, (uintptr_t)&earlier, sizeof earlier, 0) != 0) {
        CHECK((uint16_t)earlier == (uint16_t)handle);
        dprintf(1, "error %ld\n", -pfs_enter(&way, earlier | PFS_SEEK, 0, SEEK_SET, 0));
    }
    CHECK(pfs_enter(&way, handle | PFS_WRITE, (uintptr_t)&handle, sizeof handle, 0) ==
          sizeof handle);
}
