/* Calls that read and change a file's attributes. A file has one time, that of its last change.
 * Owners and modes are kept, but root needs only an execute bit. */
#include <sys/statfs.h>
#include <unistd.h>

#include "pfs.h"

#define PERMISSIONS 07777U
#define BLOCK 512
#define BY_DESCRIPTOR "", AT_EMPTY_PATH

static long describe(int directory, const char *path, struct stat *out, int flags)
{
    struct inode *inode;
    LOCKED;
    TRY(look_up(directory, path, flags, &inode));
    const struct timespec time = timespec_of(inode->modified);
    const struct stat status = {
        .st_dev = inode->system == NULL ? 0 : inode->system->number,
        .st_ino = inode->number,
        .st_nlink = inode->links,
        .st_mode = inode->mode,
        .st_uid = inode->user,
        .st_gid = inode->group,
        .st_rdev = S_ISCHR(inode->mode) || S_ISBLK(inode->mode) ? inode->device : 0,
        .st_size = (off_t)inode->size,
        .st_blksize = TWZ_PAGE_SIZE,
        .st_blocks = (blkcnt_t)(PAGE_UP(inode->size) / BLOCK),
        .st_atim = time,
        .st_mtim = time,
        .st_ctim = time,
    };
    return PUT(out, status);
}

SYSCALL(newfstatat, int directory, const char *path, struct stat *out, int flags)
{
    return ROUTE(describe(directory, path, out, flags), PFS_STAT, (uintptr_t)out, 0,
                 {WAY(directory, path, flags)});
}

SYSCALL(stat, const char *path, struct stat *out)
{
    return sys_newfstatat(AT_FDCWD, path, out, 0);
}

SYSCALL(lstat, const char *path, struct stat *out)
{
    return sys_newfstatat(AT_FDCWD, path, out, AT_SYMLINK_NOFOLLOW);
}

SYSCALL(fstat, int descriptor, struct stat *out)
{
    return descriptor < 0 ? -EBADF : sys_newfstatat(descriptor, "", out, AT_EMPTY_PATH);
}

static long check_access(int directory, const char *path, int wanted, int flags)
{
    struct inode *inode;
    LOCKED;
    TRY(look_up(directory, path, flags, &inode));
    return wanted & X_OK && !S_ISDIR(inode->mode) && (inode->mode & 0111) == 0 ? -EACCES : 0;
}

SYSCALL(faccessat2, int directory, const char *path, int wanted, int flags)
{
    return ROUTE(check_access(directory, path, wanted, flags), PFS_ACCESS, wanted, 0,
                 {WAY(directory, path, flags)});
}

SYSCALL(faccessat, int directory, const char *path, int wanted)
{
    return sys_faccessat2(directory, path, wanted, 0);
}

SYSCALL(access, const char *path, int wanted)
{
    return sys_faccessat2(AT_FDCWD, path, wanted, 0);
}

/* A write may be saving the size just now. */
static long save(struct inode *inode)
{
    lock_data(inode);
    inode_save(inode);
    unlock_data(inode);
    return 0;
}

static long change_own_mode(int directory, const char *path, int flags, uint32_t mode)
{
    struct inode *inode;
    LOCKED;
    TRY(look_up(directory, path, flags, &inode));
    inode->mode = (inode->mode & ~PERMISSIONS) | (mode & PERMISSIONS);
    return save(inode);
}

static long change_mode(int directory, const char *path, int flags, uint32_t mode)
{
    return ROUTE(change_own_mode(directory, path, flags, mode), PFS_CHMOD, mode, 0,
                 {WAY(directory, path, flags)});
}

SYSCALL(fchmodat, int directory, const char *path, uint32_t mode)
{
    return change_mode(directory, path, 0, mode);
}

SYSCALL(chmod, const char *path, uint32_t mode)
{
    return change_mode(AT_FDCWD, path, 0, mode);
}

SYSCALL(fchmod, int descriptor, uint32_t mode)
{
    return change_mode(descriptor, BY_DESCRIPTOR, mode);
}

static long change_owner(int directory, const char *path, uint32_t user, uint32_t group, int flags)
{
    struct inode *inode;
    LOCKED;
    TRY(look_up(directory, path, flags, &inode));
    inode->user = user == UINT32_MAX ? inode->user : user;
    inode->group = group == UINT32_MAX ? inode->group : group;
    return save(inode);
}

SYSCALL(fchownat, int directory, const char *path, uint32_t user, uint32_t group, int flags)
{
    return ROUTE(change_owner(directory, path, user, group, flags), PFS_CHOWN, user, group,
                 {WAY(directory, path, flags)});
}

SYSCALL(chown, const char *path, uint32_t user, uint32_t group)
{
    return sys_fchownat(AT_FDCWD, path, user, group, 0);
}

SYSCALL(lchown, const char *path, uint32_t user, uint32_t group)
{
    return sys_fchownat(AT_FDCWD, path, user, group, AT_SYMLINK_NOFOLLOW);
}

SYSCALL(fchown, int descriptor, uint32_t user, uint32_t group)
{
    return sys_fchownat(descriptor, "", user, group, AT_EMPTY_PATH);
}

static long set_time(int directory, const char *path, int flags, int64_t time, long how)
{
    struct inode *inode;
    LOCKED;
    TRY(look_up(directory, path, flags, &inode));
    if (how != UTIME_OMIT)
        inode->modified = how == UTIME_NOW ? wall_time() : time;
    return save(inode);
}

SYSCALL(utimensat, int directory, const char *path, const struct timespec *times, int flags)
{
    struct timespec given = {.tv_nsec = UTIME_NOW};
    if (times != NULL)
        GET(given, &times[1]);
    if (path == NULL) {
        path = "";
        flags = AT_EMPTY_PATH;
    }
    int64_t time = (int64_t)((uint64_t)given.tv_sec * NANOSECONDS + given.tv_nsec);
    return ROUTE(set_time(directory, path, flags, time, given.tv_nsec), PFS_SET_TIME, time,
                 given.tv_nsec, {WAY(directory, path, flags)});
}

static long resize(int directory, const char *path, off_t size)
{
    struct inode *inode;
    LOCKED;
    TRY(look_up(directory, path, 0, &inode));
    if (S_ISDIR(inode->mode))
        return -EISDIR;
    return size < 0 || !S_ISREG(inode->mode) ? -EINVAL : contents_resize(inode, size);
}

SYSCALL(truncate, const char *path, off_t size)
{
    int directory = AT_FDCWD;
    return ROUTE(resize(directory, path, size), PFS_TRUNCATE, size, 0, {WAY(directory, path, 0)});
}

SYSCALL(ftruncate, int descriptor, off_t size)
{
    PASS_ON(descriptor, PFS_RESIZE, size, 0);
    LOCKED;
    const struct file *file = FILE_AT(descriptor);
    if (size < 0 || !S_ISREG(file->inode->mode) || !is_writable(file))
        return -EINVAL;
    return contents_resize(file->inode, size);
}

/* Pages are still taken when they are first touched. */
SYSCALL(fallocate, int descriptor, int mode, off_t offset, off_t size)
{
    if (mode != 0)
        return LACKS("fallocate with a mode", EOPNOTSUPP);
    PASS_ON(descriptor, PFS_ALLOCATE, offset, size);
    LOCKED;
    const struct file *file = FILE_AT(descriptor);
    if (!is_writable(file))
        return -EBADF;
    if (offset < 0 || size <= 0 || !S_ISREG(file->inode->mode))
        return -EINVAL;
    uint64_t end = (uint64_t)offset + size;
    return end > file->inode->size ? contents_resize(file->inode, end) : 0;
}

static long describe_own_system(int directory, const char *path, int flags, struct statfs *out)
{
    struct inode *inode;
    LOCKED;
    TRY(look_up(directory, path, flags, &inode));
    const struct twz_info info = twz_info();
    bool nvm = inode->system == &nvm_files;
    const struct statfs facts = {
        .f_bsize = TWZ_PAGE_SIZE,
        .f_frsize = TWZ_PAGE_SIZE,
        .f_blocks = nvm ? info.nvm_pages : info.dram_pages,
        .f_bfree = nvm ? info.nvm_pages_free : info.dram_pages_free,
        .f_bavail = nvm ? info.nvm_pages_free : info.dram_pages_free,
        .f_namelen = NAME_MAX,
    };
    return PUT(out, facts);
}

static long describe_system(int directory, const char *path, int flags, struct statfs *out)
{
    return ROUTE(describe_own_system(directory, path, flags, out), PFS_STATFS, (uintptr_t)out, 0,
                 {WAY(directory, path, flags)});
}

SYSCALL(statfs, const char *path, struct statfs *out)
{
    return describe_system(AT_FDCWD, path, 0, out);
}

SYSCALL(fstatfs, int descriptor, struct statfs *out)
{
    return describe_system(descriptor, BY_DESCRIPTOR, out);
}

/* As on a file system without them. ENOSYS would make `ls -l` complain. */
SYSCALL(getxattr, void)
{
    return LACKS("extended attributes", EOPNOTSUPP);
}

SYSCALL(lgetxattr, void)
{
    return sys_getxattr();
}
