/* Opening a file, by its path or as a new one without. */
#include <linux/openat2.h>
#include <sys/mman.h>

#include "pfs.h"

#define PATH_FLAGS (O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
#define PASSING_FLAGS (O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC | O_CLOEXEC | O_ASYNC)
#define NAMELESS_FLAG (O_TMPFILE & ~O_DIRECTORY)
#define MEMFD_NAME_LIMIT 249

static long refuse_directory(struct file *file, struct transfer *transfer)
{
    (void)file, (void)transfer;
    return -EISDIR;
}

static long open_by_kind(struct file *file, int flags)
{
    static const struct file_type only_a_name = {.read = refuse_directory, .seeking = SEEKS};
    struct inode *inode = file->inode;
    if (flags & O_PATH || S_ISDIR(inode->mode)) {
        file->type = &only_a_name;
        return 0;
    }
    switch (inode->mode & S_IFMT) {
    case S_IFREG:
        if (inode->system->open != NULL)
            return inode->system->open(file);
        return flags & O_TRUNC ? contents_resize(inode, 0) : 0;
    case S_IFIFO:
        return fifo_open(file);
    case S_IFCHR:
        return device_open(file);
    default:
        return -ENXIO;
    }
}

static long open_inode(struct inode *inode, int flags)
{
    struct file *file = file_new(NULL, inode, flags);
    long result = file == NULL ? -ENOMEM : open_by_kind(file, flags);
    if (result < 0) {
        file_release(file);
        return result;
    }
    return install(file, flags);
}

static long check_open(const struct inode *inode, int flags)
{
    TRY(rule_open(this_actor(), ownership_of(inode), flags));
    return flags & (O_WRONLY | O_RDWR | O_TRUNC) && inode->runners != 0 ? -ETXTBSY : 0;
}

static long open_nameless(struct inode *directory, int flags, uint32_t mode)
{
    struct inode *inode;
    if (!S_ISDIR(directory->mode))
        return -ENOTDIR;
    /* A persistent object is either deleted for good, or would leak at a power cut. */
    if (directory->system == &nvm_files && !(flags & O_EXCL))
        return LACKS("O_TMPFILE without O_EXCL below /nvm", EOPNOTSUPP);
    TRY(create_nameless(directory, S_IFREG | mode, &inode));
    inode->linkable = !(flags & O_EXCL);
    long result = open_inode(inode, flags & ~O_TRUNC);
    inode_release(inode);
    return result;
}

static bool is_exclusive(int flags)
{
    return flags & O_CREAT && flags & O_EXCL;
}

static long open_path(int directory, const char *path, int flags, uint32_t mode, int following)
{
    struct place place;
    if (flags & O_CREAT) {
        TRY(resolve(directory, path, THE_NAME, &place));
        if (!following && !place.needs_directory && place.inode != NULL &&
            S_ISLNK(place.inode->mode))
            TRY(resolve(directory, path, 0, &place));
        if (place.needs_directory && place.ending == NAMED)
            return -EISDIR;
    } else {
        TRY(resolve(directory, path, following, &place));
    }
    if (is_sharing() && (place.inode == NULL ? flags & O_CREAT : !S_ISREG(place.inode->mode)))
        return -NEEDS_WHOLE_LOCK;
    if (is_exclusive(flags) || (place.inode == NULL && flags & O_CREAT)) {
        TRY(create_at(&place, S_IFREG | mode, 0, NULL));
        return open_inode(place.inode, flags & ~O_TRUNC);
    }
    if (place.inode == NULL)
        return -ENOENT;
    if (flags & NAMELESS_FLAG)
        return open_nameless(place.inode, flags, mode);
    TRY(check_open(place.inode, flags));
    return open_inode(place.inode, flags);
}

/* A sharer opens only a regular file that exists, and changes nothing in it. */
static long open_own(int directory, const char *path, int flags, uint32_t mode, int following)
{
    const bool may_share =
        !(flags & (O_EXCL | O_TRUNC | NAMELESS_FLAG)) && this_thread()->spare_file != NULL;
    (may_share ? lock_shared : lock)();
    UNLOCK_AT_END;
    const long result = open_path(directory, path, flags, mode, following);
    if (result != -NEEDS_WHOLE_LOCK)
        return result;
    lock_whole();
    return open_path(directory, path, flags, mode, following);
}

/* /pfs has checked the rights, and found that it cannot serve the file. */
static __attribute__((cold)) long open_node(int directory, const char *path, int flags)
{
    struct inode *node;
    long handle = ROUTE(-ENXIO, PFS_OPEN, O_PATH, 0, {WAY(directory, path, AT_EMPTY_PATH)});
    if (!is_handle(handle))
        return -ENXIO;
    LOCKED;
    TRY(pfs_node(handle, &node));
    long result = S_ISREG(node->mode) ? -ENXIO : open_inode(node, flags);
    inode_release(node);
    return result;
}

SYSCALL(openat, int directory, const char *path, int flags, uint32_t mode)
{
    flags = flags & O_PATH ? flags & PATH_FLAGS : flags | LARGE_FILE;
    mode &= PERMISSIONS & ~creation_mask;
    if (flags & NAMELESS_FLAG && ((flags & O_ACCMODE) == O_RDONLY || !(flags & O_DIRECTORY)))
        return -EINVAL;
    if (flags & O_CREAT && flags & O_DIRECTORY)
        return -EINVAL;
    int following = flags & O_NOFOLLOW || is_exclusive(flags) ? AT_SYMLINK_NOFOLLOW : 0;
    long result = ROUTE(open_own(directory, path, flags, mode, following), PFS_OPEN, flags, mode,
                        {WAY(directory, path, following)});
    if (is_handle(result))
        return install_handle(result, flags);
    if (result == -EOPNOTSUPP && uses_pfs && flags & NAMELESS_FLAG)
        return LACKS("O_TMPFILE below /pfs", EOPNOTSUPP);
    return result == -ENXIO && uses_pfs ? open_node(directory, path, flags) : result;
}

SYSCALL(openat2, int directory, const char *path, const struct open_how *given, size_t size)
{
    struct open_how how;
    if (size != sizeof how)
        return size < sizeof how ? -EINVAL : -E2BIG;
    GET(how, given);
    const uint64_t known = how.flags & O_PATH ? PATH_FLAGS : KEPT_FLAGS | PASSING_FLAGS;
    const bool creates = how.flags & (O_CREAT | NAMELESS_FLAG);
    if (how.flags & ~known || how.mode & ~(uint64_t)(creates ? PERMISSIONS : 0))
        return -EINVAL;
    if (how.resolve != 0)
        return LACKS("openat2's limits on a lookup", EINVAL);
    return sys_openat(directory, path, (int)how.flags, how.mode);
}

SYSCALL(open, const char *path, int flags, uint32_t mode)
{
    return sys_openat(AT_FDCWD, path, flags, mode);
}

SYSCALL(creat, const char *path, uint32_t mode)
{
    return sys_openat(AT_FDCWD, path, O_CREAT | O_WRONLY | O_TRUNC, mode);
}

SYSCALL(memfd_create, const char *given, unsigned flags)
{
    char name[MEMFD_NAME_LIMIT + 1], label[2 * sizeof name];
    if (flags & ~(MFD_CLOEXEC | MFD_ALLOW_SEALING))
        return flags & MFD_HUGETLB ? LACKS("huge pages for programs", EINVAL) : -EINVAL;
    long length = copy_text(name, given, sizeof name);
    TRY(length == -ENAMETOOLONG ? -EINVAL : length);
    LOCKED;
    struct inode *inode =
        nameless_file(twz_format(label, sizeof label, "/memfd:%s (deleted)", name));
    if (inode == NULL)
        return -ENOMEM;
    inode->sealable = flags & MFD_ALLOW_SEALING;
    long result = open_inode(inode, O_RDWR | LARGE_FILE | (flags & MFD_CLOEXEC ? O_CLOEXEC : 0));
    inode_release(inode);
    return result;
}
