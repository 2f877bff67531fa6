/* Calls that add, remove and list names. */
#include <dirent.h>

#include "pfs.h"

#define PERMISSIONS 07777U
#define DOT_ENTRIES 2
#define NO_REPLACE 1U

uint32_t creation_mask = 022;

static void touch(struct inode *directory)
{
    directory->modified = wall_time();
    inode_save(directory);
}

static long add_name(struct place *place, struct inode *inode)
{
    struct inode *directory = place->directory;
    inode->links++;
    inode_save(inode);
    long result = directory->system->add(directory, place->name, inode);
    if (result < 0) {
        inode->links--;
        inode_save(inode);
        return result;
    }
    inode_set_parent(inode, directory);
    touch(directory);
    return 0;
}

static long remove_name(struct place *place)
{
    struct inode *directory = place->directory;
    TRY(directory->system->remove(directory, place->name));
    touch(directory);
    inode_unlinked(place->inode);
    return 0;
}

static long check_new(const struct place *place, uint32_t mode)
{
    if (place->inode != NULL)
        return -EEXIST;
    if (place->needs_directory && !S_ISDIR(mode))
        return -ENOENT;
    return place->directory->system->add == NULL ? -EPERM : 0;
}

long create_at(struct place *place, uint32_t mode, const char *link_text)
{
    TRY(check_new(place, mode));
    const struct file_system *system = place->directory->system;
    struct inode *inode = inode_new(system, link_text == NULL ? mode & ~creation_mask : mode);
    if (inode == NULL)
        return -ENOSPC;
    inode->modified = wall_time();
    inode->size = link_text == NULL ? 0 : strlen(link_text);
    long result = system->create(inode, link_text);
    if (result == 0)
        result = add_name(place, inode);
    if (result == 0)
        place->inode = inode;
    inode_release(inode);
    return result;
}

static long create_own(int directory, const char *path, uint32_t mode, const char *link_text)
{
    struct place place;
    LOCKED;
    TRY(resolve(directory, path, AT_SYMLINK_NOFOLLOW, &place));
    return create_at(&place, mode, link_text);
}

static long create(int directory, const char *path, uint32_t mode, const char *link_text)
{
    return ROUTE(create_own(directory, path, mode, link_text), PFS_MAKE,
                 link_text == NULL ? mode & ~creation_mask : mode, (uintptr_t)link_text,
                 {WAY(directory, path, AT_SYMLINK_NOFOLLOW)});
}

SYSCALL(mkdirat, int directory, const char *path, uint32_t mode)
{
    return create(directory, path, S_IFDIR | (mode & PERMISSIONS), NULL);
}

SYSCALL(mknodat, int directory, const char *path, uint32_t mode)
{
    if ((mode & S_IFMT) == 0)
        mode |= S_IFREG;
    if (!S_ISREG(mode) && !S_ISFIFO(mode) && !S_ISSOCK(mode))
        return LACKS("making device files", EPERM);
    return create(directory, path, mode & (S_IFMT | PERMISSIONS), NULL);
}

SYSCALL(symlinkat, const char *target, int directory, const char *path)
{
    char text[PATH_MAX];
    if (TRY(copy_text(text, target, sizeof text)) == 0)
        return -ENOENT;
    return create(directory, path, S_IFLNK | 0777, text);
}

static long link_own(int old_directory, const char *old, int directory, const char *path, int flags)
{
    struct inode *inode;
    struct place place;
    LOCKED;
    TRY(look_up(old_directory, old, flags, &inode));
    TRY(resolve(directory, path, AT_SYMLINK_NOFOLLOW, &place));
    TRY(check_new(&place, inode->mode));
    if (S_ISDIR(inode->mode))
        return -EPERM;
    if (inode->links == 0)
        return -ENOENT;
    return inode->system == place.directory->system ? add_name(&place, inode) : -EXDEV;
}

SYSCALL(linkat, int old_directory, const char *old, int directory, const char *path, int flags)
{
    flags = flags & AT_SYMLINK_FOLLOW ? 0 : AT_SYMLINK_NOFOLLOW;
    return ROUTE(link_own(old_directory, old, directory, path, flags), PFS_LINK, 0, 0,
                 {WAY(old_directory, old, flags), WAY(directory, path, AT_SYMLINK_NOFOLLOW)});
}

static long check_movable(const struct place *place)
{
    if (place->directory->system->remove == NULL)
        return -EPERM;
    return place->name.length == 0 || place->inode->system != place->directory->system ? -EBUSY : 0;
}

static long check_removable(const struct place *place, bool as_directory)
{
    struct inode *inode = place->inode;
    struct listing listing;
    uint64_t cursor = 0;
    if (S_ISDIR(inode->mode) != as_directory)
        return as_directory ? -ENOTDIR : -EISDIR;
    TRY(check_movable(place));
    return as_directory && TRY(inode->system->next(inode, &cursor, &listing)) ? -ENOTEMPTY : 0;
}

static long unlink_own(int directory, const char *path, int flags)
{
    struct place place;
    LOCKED;
    TRY(resolve(directory, path, AT_SYMLINK_NOFOLLOW, &place));
    if (place.inode == NULL)
        return -ENOENT;
    TRY(check_removable(&place, flags & AT_REMOVEDIR));
    return remove_name(&place);
}

SYSCALL(unlinkat, int directory, const char *path, int flags)
{
    return ROUTE(unlink_own(directory, path, flags), PFS_REMOVE, flags, 0,
                 {WAY(directory, path, AT_SYMLINK_NOFOLLOW)});
}

static bool lies_within(const struct inode *inode, const struct inode *directory)
{
    while (inode != NULL && inode != directory)
        inode = inode->parent;
    return inode != NULL;
}

static long rename_own(int old_directory, const char *old, int directory, const char *path,
                       unsigned flags)
{
    struct place from, to;
    if (flags & ~NO_REPLACE)
        return LACKS("exchanging two names", EINVAL);
    LOCKED;
    TRY(resolve(old_directory, old, AT_SYMLINK_NOFOLLOW, &from));
    TRY(resolve(directory, path, AT_SYMLINK_NOFOLLOW, &to));
    if (from.inode == NULL)
        return -ENOENT;
    TRY(check_movable(&from));
    if (from.directory->system != to.directory->system)
        return -EXDEV;
    if (to.inode != NULL && flags & NO_REPLACE)
        return -EEXIST;
    if (to.inode == from.inode)
        return 0;
    if (lies_within(to.directory, from.inode))
        return -EINVAL;
    if (to.inode != NULL && lies_within(from.directory, to.inode))
        return -ENOTEMPTY;
    if (to.needs_directory && !S_ISDIR(from.inode->mode))
        return -ENOTDIR;
    if (to.inode != NULL)
        TRY(check_removable(&to, S_ISDIR(from.inode->mode)));
    TRY(add_name(&to, from.inode));
    if (to.inode != NULL)
        inode_unlinked(to.inode);
    return remove_name(&from);
}

SYSCALL(renameat2, int old_directory, const char *old, int directory, const char *path,
        unsigned flags)
{
    return ROUTE(
        rename_own(old_directory, old, directory, path, flags), PFS_RENAME, flags, 0,
        {WAY(old_directory, old, AT_SYMLINK_NOFOLLOW), WAY(directory, path, AT_SYMLINK_NOFOLLOW)});
}

static long list(struct inode *directory, uint64_t *position, struct listing *listing)
{
    if (*position < DOT_ENTRIES) {
        bool up = ++*position == DOT_ENTRIES;
        listing->number = (up && directory->parent != NULL ? directory->parent : directory)->number;
        listing->type = DT_DIR;
        copy_text(listing->text, up ? ".." : ".", sizeof listing->text);
        return 1;
    }
    uint64_t cursor = *position - DOT_ENTRIES;
    long found = directory->system->next(directory, &cursor, listing);
    *position = cursor + DOT_ENTRIES;
    return found;
}

SYSCALL(getdents64, int descriptor, char *out, unsigned room)
{
    PASS_ON(descriptor, PFS_LIST, out, room);
    LOCKED;
    struct file *file = FILE_AT(descriptor);
    struct listing listing;
    uint64_t position = file->offset;
    size_t done = 0;
    if (!S_ISDIR(file->inode->mode))
        return -ENOTDIR;
    while (TRY(list(file->inode, &position, &listing))) {
        struct dirent entry;
        size_t size = offsetof(struct dirent, d_name) + 1 +
                      copy_text(entry.d_name, listing.text, sizeof entry.d_name);
        entry.d_ino = listing.number;
        entry.d_off = (off_t)position;
        entry.d_reclen = (size + 7) & -8UL;
        entry.d_type = listing.type;
        if (done + entry.d_reclen > room)
            return done == 0 ? -EINVAL : (long)done;
        TRY(copy(out + done, &entry, size));
        done += entry.d_reclen;
        file->offset = position;
    }
    return (long)done;
}

SYSCALL(umask, uint32_t mask)
{
    return __atomic_exchange_n(&creation_mask, mask & 0777, __ATOMIC_RELAXED);
}

SYSCALL(mkdir, const char *path, uint32_t mode)
{
    return sys_mkdirat(AT_FDCWD, path, mode);
}

SYSCALL(mknod, const char *path, uint32_t mode)
{
    return sys_mknodat(AT_FDCWD, path, mode);
}

SYSCALL(symlink, const char *target, const char *path)
{
    return sys_symlinkat(target, AT_FDCWD, path);
}

SYSCALL(link, const char *old, const char *path)
{
    return sys_linkat(AT_FDCWD, old, AT_FDCWD, path, 0);
}

SYSCALL(unlink, const char *path)
{
    return sys_unlinkat(AT_FDCWD, path, 0);
}

SYSCALL(rmdir, const char *path)
{
    return sys_unlinkat(AT_FDCWD, path, AT_REMOVEDIR);
}

SYSCALL(renameat, int old_directory, const char *old, int directory, const char *path)
{
    return sys_renameat2(old_directory, old, directory, path, 0);
}

SYSCALL(rename, const char *old, const char *path)
{
    return sys_renameat2(AT_FDCWD, old, AT_FDCWD, path, 0);
}
