/* Calls that change a file's mode, owner and times. Reading leaves its time of access, as on a file
 * system mounted `noatime`. */
#include <sys/time.h>
#include <utime.h>

#include "pfs.h"

#define PATH_FLAGS (AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)

static long look_up_changeable(int directory, const char *path, int flags, struct inode **found)
{
    TRY(look_up(directory, path, flags, found));
    return (*found)->system != NULL && (*found)->system->open != NULL ? -EPERM : 0;
}

/* A write may be saving the size just now. */
static long save(struct inode *inode)
{
    lock_data(inode);
    inode->changed = wall_time();
    inode_save(inode);
    unlock_data(inode);
    return 0;
}

static long change_own_mode(int directory, const char *path, int flags, uint32_t mode)
{
    struct inode *inode;
    LOCKED;
    TRY(look_up_changeable(directory, path, flags, &inode));
    if (S_ISLNK(inode->mode))
        return -EOPNOTSUPP;
    inode->mode = TRY(rule_chmod(this_actor(), ownership_of(inode), mode));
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

SYSCALL(fchmodat2, int directory, const char *path, uint32_t mode, int flags)
{
    struct stat status = {0};
    TRY(flags & ~PATH_FLAGS ? -EINVAL : sys_newfstatat(directory, path, &status, flags));
    return S_ISLNK(status.st_mode) ? -EOPNOTSUPP : change_mode(directory, path, flags, mode);
}

SYSCALL(chmod, const char *path, uint32_t mode)
{
    return change_mode(AT_FDCWD, path, 0, mode);
}

SYSCALL(fchmod, int descriptor, uint32_t mode)
{
    OPEN_FILE_AT(descriptor);
    return change_mode(descriptor, "", AT_EMPTY_PATH, mode);
}

static long change_owner(int directory, const char *path, uint32_t user, uint32_t group, int flags)
{
    struct inode *inode;
    LOCKED;
    TRY(look_up_changeable(directory, path, flags, &inode));
    struct ownership wanted = ownership_of(inode);
    TRY(rule_chown(this_actor(), &wanted, user, group));
    set_ownership(inode, wanted);
    return save(inode);
}

SYSCALL(fchownat, int directory, const char *path, uint32_t user, uint32_t group, int flags)
{
    if (flags & ~PATH_FLAGS)
        return -EINVAL;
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
    OPEN_FILE_AT(descriptor);
    return sys_fchownat(descriptor, "", user, group, AT_EMPTY_PATH);
}

static long set_times(int directory, const char *path, int flags, const struct timespec times[2])
{
    struct inode *inode;
    LOCKED;
    TRY(look_up_changeable(directory, path, flags, &inode));
    TRY(rule_set_times(this_actor(), ownership_of(inode), times));
    const int64_t now = wall_time();
    inode->accessed = time_from(times[0], inode->accessed, now);
    inode->modified = time_from(times[1], inode->modified, now);
    return save(inode);
}

SYSCALL(utimensat, int directory, const char *path, const struct timespec *given, int flags)
{
    struct timespec times[2] = {{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_NOW}};
    if (given != NULL)
        GET(times, given);
    if (times[0].tv_nsec == UTIME_OMIT && times[1].tv_nsec == UTIME_OMIT)
        return 0;
    if (flags & ~PATH_FLAGS)
        return -EINVAL;
    if (path == NULL && directory != AT_FDCWD) {
        TRY(flags != 0 ? -EINVAL : 0);
        OPEN_FILE_AT(directory);
        path = "";
        flags = AT_EMPTY_PATH;
    }
    return ROUTE(set_times(directory, path, flags, times), PFS_SET_TIME, (uintptr_t)times,
                 PFS_BOTH_TIMES, {WAY(directory, path, flags)});
}

SYSCALL(futimesat, int directory, const char *path, const struct timeval *given)
{
    struct timeval coarse[2];
    struct timespec times[2];
    if (given == NULL)
        return sys_utimensat(directory, path, NULL, 0);
    GET(coarse, given);
    for (int n = 0; n < 2; n++) {
        if ((uint64_t)coarse[n].tv_usec >= 1000000)
            return -EINVAL;
        times[n] = (struct timespec){coarse[n].tv_sec, coarse[n].tv_usec * 1000};
    }
    return sys_utimensat(directory, path, times, 0);
}

SYSCALL(utimes, const char *path, const struct timeval *given)
{
    return sys_futimesat(AT_FDCWD, path, given);
}

SYSCALL(utime, const char *path, const struct utimbuf *given)
{
    struct utimbuf seconds = {0};
    if (given != NULL)
        GET(seconds, given);
    const struct timespec times[2] = {{seconds.actime}, {seconds.modtime}};
    return sys_utimensat(AT_FDCWD, path, given == NULL ? NULL : times, 0);
}
