/* Linux's rules on owners, modes and times, which twix's file systems and /pfs all follow. */
#ifndef FILE_RULES_H
#define FILE_RULES_H

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <twz/abi/thread.h>
#include <unistd.h>

#define PERMISSIONS 07777U
#define NANOSECONDS 1000000000L
#define SECTOR 512
#define MAX_LINKS 65000
#define KEEP_ID UINT32_MAX

struct actor {
    uint32_t user, group;
    const struct twz_groups *others;
};

struct ownership {
    uint32_t mode, user, group;
};

static inline bool is_known_type(uint32_t mode)
{
    return S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode) || S_ISFIFO(mode) || S_ISSOCK(mode) ||
           S_ISCHR(mode) || S_ISBLK(mode);
}

static inline bool is_in_group(const struct actor *actor, uint32_t group)
{
    if (group == actor->group)
        return true;
    for (uint32_t n = 0; n < actor->others->count; n++)
        if (actor->others->ids[n] == group)
            return true;
    return false;
}

static inline bool acts_as_owner(const struct actor *actor, struct ownership file)
{
    return actor->user == 0 || actor->user == file.user;
}

/* `rights` has R_OK, W_OK and X_OK. */
static inline long rule_permit(const struct actor *actor, struct ownership file, unsigned rights)
{
    if (actor->user == 0)
        return rights & X_OK && !S_ISDIR(file.mode) && (file.mode & 0111) == 0 ? -EACCES : 0;
    unsigned shift = file.user == actor->user ? 6 : is_in_group(actor, file.group) ? 3 : 0;
    return (file.mode >> shift & rights) == rights ? 0 : -EACCES;
}

/* For a file that exists */
static inline long rule_open(const struct actor *actor, struct ownership file, uint32_t flags)
{
    const unsigned access = flags & O_ACCMODE;
    const unsigned rights =
        (access == O_WRONLY ? 0 : R_OK) | (access != O_RDONLY || flags & O_TRUNC ? W_OK : 0);
    if (flags & O_CREAT && S_ISDIR(file.mode))
        return -EISDIR;
    if (flags & O_DIRECTORY && !S_ISDIR(file.mode))
        return -ENOTDIR;
    if (flags & O_PATH)
        return 0;
    if (S_ISLNK(file.mode))
        return -ELOOP;
    if (S_ISDIR(file.mode) && rights & W_OK)
        return -EISDIR;
    if (rule_permit(actor, file, rights) < 0)
        return -EACCES;
    return flags & O_NOATIME && !acts_as_owner(actor, file) ? -EPERM : 0;
}

static inline long rule_remove(const struct actor *actor, struct ownership directory,
                               struct ownership file)
{
    if (rule_permit(actor, directory, W_OK | X_OK) < 0)
        return -EACCES;
    bool owns = acts_as_owner(actor, directory) || acts_as_owner(actor, file);
    return directory.mode & S_ISVTX && !owns ? -EPERM : 0;
}

static inline bool may_set_group(const struct actor *actor, uint32_t group)
{
    return actor->user == 0 || is_in_group(actor, group);
}

static inline struct ownership rule_create(const struct actor *actor, struct ownership directory,
                                           uint32_t mode)
{
    bool inherits = directory.mode & S_ISGID;
    struct ownership file = {mode, actor->user, inherits ? directory.group : actor->group};
    if (S_ISDIR(mode))
        file.mode = (mode & ~(S_ISUID | S_ISGID)) | (directory.mode & S_ISGID);
    else if (mode & S_IXGRP && !may_set_group(actor, file.group))
        file.mode &= ~S_ISGID;
    return file;
}

/* The new mode, or an error */
static inline long rule_chmod(const struct actor *actor, struct ownership file, uint32_t mode)
{
    if (!acts_as_owner(actor, file))
        return -EPERM;
    mode &= PERMISSIONS & ~(may_set_group(actor, file.group) ? 0 : S_ISGID);
    return (file.mode & ~PERMISSIONS) | mode;
}

static inline uint32_t without_set_ids(const struct actor *actor, struct ownership file)
{
    bool group_too = file.mode & S_IXGRP || !may_set_group(actor, file.group);
    return S_ISDIR(file.mode) ? file.mode : file.mode & ~(S_ISUID | (group_too ? S_ISGID : 0));
}

/* The mode after a write or a truncation */
static inline uint32_t rule_write(const struct actor *actor, struct ownership file)
{
    return actor->user == 0 ? file.mode : without_set_ids(actor, file);
}

static inline long rule_chown(const struct actor *actor, struct ownership *file, uint32_t user,
                              uint32_t group)
{
    const uint32_t mode = without_set_ids(actor, *file);
    const bool changes = user != KEEP_ID || group != KEEP_ID || mode != file->mode;
    user = user == KEEP_ID ? file->user : user;
    group = group == KEEP_ID ? file->group : group;
    if (actor->user != 0 && changes &&
        (actor->user != file->user || user != file->user ||
         (group != file->group && !is_in_group(actor, group))))
        return -EPERM;
    *file = (struct ownership){mode, user, group};
    return 0;
}

/* The times are utimensat's. */
static inline long rule_set_times(const struct actor *actor, struct ownership file,
                                  const struct timespec times[2])
{
    for (int n = 0; n < 2; n++) {
        long fraction = times[n].tv_nsec;
        if (fraction != UTIME_NOW && fraction != UTIME_OMIT && (uint64_t)fraction >= NANOSECONDS)
            return -EINVAL;
    }
    if (acts_as_owner(actor, file))
        return 0;
    bool touches = times[0].tv_nsec == UTIME_NOW && times[1].tv_nsec == UTIME_NOW;
    return touches ? rule_permit(actor, file, W_OK) : -EPERM;
}

/* Times are in ns since 1970, and one that does not fit becomes the nearest that does. */
static inline int64_t time_from(struct timespec given, int64_t old, int64_t now)
{
    const int64_t limit = INT64_MAX / NANOSECONDS - 1;
    if (given.tv_nsec == UTIME_OMIT || given.tv_nsec == UTIME_NOW)
        return given.tv_nsec == UTIME_NOW ? now : old;
    if (given.tv_sec > limit || given.tv_sec < -limit)
        return (given.tv_sec < 0 ? -limit : limit) * NANOSECONDS;
    return given.tv_sec * NANOSECONDS + given.tv_nsec;
}

static inline struct timespec timespec_of(int64_t time)
{
    long fraction = time % NANOSECONDS;
    return (struct timespec){time / NANOSECONDS - (fraction < 0),
                             fraction < 0 ? fraction + NANOSECONDS : fraction};
}

/* As on ext4, a count too large to keep shows as 1. */
static inline uint32_t directory_links(uint32_t subdirectories)
{
    return subdirectories >= MAX_LINKS ? 1 : 2 + subdirectories;
}

/* Where lseek goes, or for SEEK_DATA and SEEK_HOLE where its search starts */
static inline long rule_seek(uint64_t position, uint64_t size, uint64_t distance, unsigned whence)
{
    if (whence == SEEK_DATA || whence == SEEK_HOLE)
        return distance < size ? (long)distance : -ENXIO;
    distance += whence == SEEK_CUR ? position : whence == SEEK_END ? size : 0;
    return whence > SEEK_END || (long)distance < 0 ? -EINVAL : (long)distance;
}

/* Where that search ends, given the start of the page that it found */
static inline long seek_found(uint64_t start, uint64_t page, uint64_t size, unsigned whence)
{
    if (page >= size)
        return whence == SEEK_HOLE ? (long)size : -ENXIO;
    return (long)(page > start ? page : start);
}

#endif
