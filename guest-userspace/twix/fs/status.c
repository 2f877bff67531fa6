/* Calls that read a file's attributes, and its file system's. */
#include <dirent.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>

#include "pfs.h"

#define STAT_FLAGS (AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH | AT_NO_AUTOMOUNT | AT_STATX_SYNC_TYPE)
#define STATX_RESERVED 0x80000000U
#define FLAGS_ARE_VALID 0x20

static void count_subdirectories(struct inode *directory)
{
    struct listing listing;
    directory->subdirectories = 0;
    for (uint64_t cursor = 0; directory->system->next(directory, &cursor, &listing) > 0;)
        directory->subdirectories += listing.type == DT_DIR;
    directory->counted = directory->system->add != NULL;
}

static uint32_t links_of(struct inode *inode)
{
    if (inode->system == NULL)
        return 1;
    if (!S_ISDIR(inode->mode) || inode->links == 0)
        return inode->links;
    if (!inode->counted)
        count_subdirectories(inode);
    return directory_links(inode->subdirectories);
}

static long describe(int directory, const char *path, struct stat *out, int flags)
{
    struct inode *inode;
    SHARING;
    TRY(look_up(directory, path, flags, &inode));
    inode_note_stores(inode);
    const struct stat status = {
        .st_dev = inode->system == NULL ? 0 : inode->system->number,
        .st_ino = inode->number,
        .st_nlink = links_of(inode),
        .st_mode = inode->mode,
        .st_uid = inode->user,
        .st_gid = inode->group,
        .st_rdev = S_ISCHR(inode->mode) || S_ISBLK(inode->mode) ? inode->device : 0,
        .st_size = (off_t)inode->size,
        .st_blksize = TWZ_PAGE_SIZE,
        .st_blocks = (blkcnt_t)(contents_pages(inode) * (TWZ_PAGE_SIZE / SECTOR)),
        .st_atim = timespec_of(inode->accessed),
        .st_mtim = timespec_of(inode->modified),
        .st_ctim = timespec_of(inode->changed),
    };
    return PUT(out, status);
}

SYSCALL(newfstatat, int directory, const char *path, struct stat *out, int flags)
{
    if (flags & ~STAT_FLAGS)
        return -EINVAL;
    windows_note_stores();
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

static struct statx_timestamp stamp_of(struct timespec time)
{
    return (struct statx_timestamp){time.tv_sec, time.tv_nsec};
}

SYSCALL(statx, int directory, const char *path, int flags, unsigned mask, struct statx *out)
{
    struct stat status = {0};
    if (mask & STATX_RESERVED || (flags & AT_STATX_SYNC_TYPE) == AT_STATX_SYNC_TYPE)
        return -EINVAL;
    TRY(sys_newfstatat(directory, path, &status, flags));
    const struct statx facts = {
        .stx_mask = STATX_BASIC_STATS,
        .stx_blksize = status.st_blksize,
        .stx_nlink = status.st_nlink,
        .stx_uid = status.st_uid,
        .stx_gid = status.st_gid,
        .stx_mode = status.st_mode,
        .stx_ino = status.st_ino,
        .stx_size = status.st_size,
        .stx_blocks = status.st_blocks,
        .stx_atime = stamp_of(status.st_atim),
        .stx_ctime = stamp_of(status.st_ctim),
        .stx_mtime = stamp_of(status.st_mtim),
        .stx_rdev_major = major(status.st_rdev),
        .stx_rdev_minor = minor(status.st_rdev),
        .stx_dev_major = major(status.st_dev),
        .stx_dev_minor = minor(status.st_dev),
    };
    return PUT(out, facts);
}

static long check_access(int directory, const char *path, int wanted, int flags)
{
    struct inode *inode;
    SHARING;
    TRY(look_up(directory, path, flags, &inode));
    return permit(inode, wanted);
}

SYSCALL(faccessat2, int directory, const char *path, int wanted, int flags)
{
    if (wanted & ~(R_OK | W_OK | X_OK) ||
        flags & ~(AT_EACCESS | AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
        return -EINVAL;
    const bool changes = !(flags & AT_EACCESS) && act_as_real(true);
    long result = ROUTE(check_access(directory, path, wanted, flags), PFS_ACCESS, wanted, 0,
                        {WAY(directory, path, flags)});
    if (changes)
        act_as_real(false);
    return result;
}

SYSCALL(faccessat, int directory, const char *path, int wanted)
{
    return sys_faccessat2(directory, path, wanted, 0);
}

SYSCALL(access, const char *path, int wanted)
{
    return sys_faccessat2(AT_FDCWD, path, wanted, 0);
}

static long describe_own_system(int directory, const char *path, int flags, struct statfs *out)
{
    struct inode *inode;
    LOCKED;
    TRY(look_up(directory, path, flags, &inode));
    const struct twz_info info = twz_info();
    const struct file_system *system = inode->system;
    struct statfs facts = {
        .f_type = system != NULL          ? system->magic
                  : S_ISFIFO(inode->mode) ? PIPEFS_MAGIC
                  : S_ISSOCK(inode->mode) ? SOCKFS_MAGIC
                                          : ANON_INODE_FS_MAGIC,
        .f_bsize = TWZ_PAGE_SIZE,
        .f_frsize = TWZ_PAGE_SIZE,
        .f_namelen = NAME_MAX,
        .f_flags = FLAGS_ARE_VALID | ST_NOSUID | ST_NOATIME,
    };
    if (system != NULL && system->create != NULL) {
        const bool in_nvm = system == &nvm_files || TWZ_VIEW->header.checkpoints != 0;
        facts.f_files = facts.f_blocks = in_nvm ? info.nvm_pages : info.dram_pages;
        facts.f_ffree = facts.f_bfree = facts.f_bavail =
            in_nvm ? info.nvm_pages_free : info.dram_pages_free;
    }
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
    return descriptor < 0 ? -EBADF : describe_system(descriptor, "", AT_EMPTY_PATH, out);
}

/* As on a file system without extended attributes: the list is empty, and the rest is refused. */
static long refuse_attribute(long found)
{
    return found < 0 ? found : LACKS("extended attributes", EOPNOTSUPP);
}

static long find_by_path(const char *path, int flags)
{
    return sys_faccessat2(AT_FDCWD, path, F_OK, flags | AT_EACCESS);
}

static long find_open(int descriptor)
{
    OPEN_FILE_AT(descriptor);
    return 0;
}

#define THREE_FORMS(name, answer)                                                                  \
    SYSCALL(name, const char *path)                                                                \
    {                                                                                              \
        return answer(find_by_path(path, 0));                                                      \
    }                                                                                              \
    SYSCALL(l##name, const char *path)                                                             \
    {                                                                                              \
        return answer(find_by_path(path, AT_SYMLINK_NOFOLLOW));                                    \
    }                                                                                              \
    SYSCALL(f##name, int descriptor)                                                               \
    {                                                                                              \
        return answer(find_open(descriptor));                                                      \
    }
THREE_FORMS(getxattr, refuse_attribute)
THREE_FORMS(setxattr, refuse_attribute)
THREE_FORMS(removexattr, refuse_attribute)
THREE_FORMS(listxattr, (long))
