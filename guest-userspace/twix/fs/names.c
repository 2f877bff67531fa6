/* Calls that add and remove names. Their checks come in Linux's order. */
#include "pfs.h"

#define NO_REPLACE 1U /* RENAME_, like the next two */
#define EXCHANGE 2U
#define WHITEOUT 4U

uint32_t creation_mask = 022;

/* In place of what had the name, which the caller then unlinks */
static long add_name(const struct place *place, struct inode *inode)
{
    struct inode *directory = place->directory;
    inode->links++;
    inode->changed = wall_time();
    inode_save(inode);
    long result = directory->system->add(directory, place->name, inode);
    if (result < 0) {
        inode->links--;
        inode_save(inode);
        return result;
    }
    inode_set_parent(inode, directory);
    directory->subdirectories += S_ISDIR(inode->mode);
    inode_touch(directory);
    return 0;
}

/* The name is gone from its directory. If the file `moves`, it has its new parent already. */
static void forget_name(const struct place *place, bool moves)
{
    struct inode *inode = place->inode;
    place->directory->subdirectories -= S_ISDIR(inode->mode);
    if (!moves && inode->uses != 0)
        label_as_deleted(place);
    if (!moves && !S_ISDIR(inode->mode) && inode->parent == place->directory)
        inode_set_parent(inode, NULL);
    inode_unlinked(inode);
}

static long remove_name(const struct place *place, bool moves)
{
    TRY(place->directory->system->remove(place->directory, place->name));
    inode_touch(place->directory);
    forget_name(place, moves);
    return 0;
}

static long check_new(const struct place *place, uint32_t mode)
{
    if (place->inode != NULL)
        return -EEXIST;
    if ((place->needs_directory && !S_ISDIR(mode)) || place->directory->system->add == NULL)
        return -ENOENT;
    return 0;
}

static long make_inode(struct inode *directory, uint32_t mode, const char *link_text,
                       struct inode **made)
{
    TRY(permit(directory, W_OK | X_OK));
    if ((S_ISCHR(mode) || S_ISBLK(mode)) && this_actor()->user != 0)
        return -EPERM;
    struct inode *inode = inode_new(directory->system, mode);
    if (inode == NULL)
        return -ENOSPC;
    set_ownership(inode, rule_create(this_actor(), ownership_of(directory), mode));
    inode->size = link_text == NULL ? 0 : strlen(link_text);
    long result = inode->system->create(inode, link_text);
    if (result < 0)
        inode_release(inode);
    *made = inode;
    return result;
}

long create_at(struct place *place, uint32_t mode, uint32_t device, const char *link_text)
{
    struct inode *inode;
    TRY(check_new(place, mode));
    TRY(make_inode(place->directory, mode, link_text, &inode));
    inode->device = device;
    long result = add_name(place, inode);
    if (result == 0)
        place->inode = inode;
    inode_release(inode);
    return result;
}

long create_nameless(struct inode *directory, uint32_t mode, struct inode **made)
{
    char name[32];
    if (directory->system->create == NULL)
        return -EOPNOTSUPP;
    TRY(make_inode(directory, mode, NULL, made));
    if (directory->system->orphan != NULL)
        directory->system->orphan(*made);
    twz_format(name, sizeof name, "#%lu", (*made)->number);
    label_as_deleted(
        &(struct place){.directory = directory, .name = {name, strlen(name)}, .inode = *made});
    return 0;
}

static long create_own(int directory, const char *path, uint32_t mode, uint64_t detail)
{
    struct place place;
    TRY(resolve(directory, path, THE_NAME, &place));
    return S_ISLNK(mode) ? create_at(&place, mode, 0, (const char *)detail)
                         : create_at(&place, mode, detail, NULL);
}

static long create_locking(int directory, const char *path, uint32_t mode, uint64_t detail)
{
    LOCKED;
    return create_own(directory, path, mode, detail);
}

/* `detail` is a link's text or a device's number. */
static long create(int directory, const char *path, uint32_t mode, uint64_t detail)
{
    return ROUTE(create_locking(directory, path, mode, detail), PFS_MAKE, mode, detail,
                 {WAY(directory, path, THE_NAME)});
}

long create_locked(const char *path, uint32_t mode)
{
    int directory = AT_FDCWD;
    return ROUTE(create_own(directory, path, mode, 0), PFS_MAKE, mode, 0,
                 {WAY(directory, path, THE_NAME)}, .locked = true);
}

SYSCALL(mkdirat, int directory, const char *path, uint32_t mode)
{
    return create(directory, path, S_IFDIR | (mode & PERMISSIONS & ~creation_mask), 0);
}

SYSCALL(mknodat, int directory, const char *path, uint32_t mode, unsigned device)
{
    mode = (mode & S_IFMT ? mode : mode | S_IFREG) & (S_IFMT | PERMISSIONS) & ~creation_mask;
    if (S_ISDIR(mode) || S_ISLNK(mode) || !is_known_type(mode))
        return S_ISDIR(mode) ? -EPERM : -EINVAL;
    return create(directory, path, mode, S_ISCHR(mode) || S_ISBLK(mode) ? device : 0);
}

SYSCALL(symlinkat, const char *target, int directory, const char *path)
{
    char text[PATH_MAX];
    if (TRY(copy_text(text, target, sizeof text)) == 0)
        return -ENOENT;
    return create(directory, path, S_IFLNK | 0777, (uintptr_t)text);
}

static long link_own(int old_directory, const char *old, int directory, const char *path, int flags)
{
    struct inode *inode;
    struct place place;
    LOCKED;
    TRY(look_up(old_directory, old, flags, &inode));
    TRY(resolve(directory, path, THE_NAME, &place));
    TRY(check_new(&place, S_IFREG));
    if (inode->system != place.directory->system)
        return -EXDEV;
    TRY(permit(place.directory, W_OK));
    if (S_ISDIR(inode->mode))
        return -EPERM;
    if ((inode->links == 0 && !inode->linkable) || inode->links >= MAX_LINKS)
        return inode->links == 0 ? -ENOENT : -EMLINK;
    TRY(add_name(&place, inode));
    inode->linkable = false;
    return 0;
}

SYSCALL(linkat, int old_directory, const char *old, int directory, const char *path, int flags)
{
    if (flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH))
        return -EINVAL;
    if (flags & AT_EMPTY_PATH && !is_root())
        return -ENOENT;
    flags = (flags & AT_EMPTY_PATH) | (flags & AT_SYMLINK_FOLLOW ? 0 : AT_SYMLINK_NOFOLLOW);
    return ROUTE(link_own(old_directory, old, directory, path, flags), PFS_LINK, 0, 0,
                 {WAY(old_directory, old, flags), WAY(directory, path, THE_NAME)});
}

static long check_removal(const struct place *place, bool as_directory)
{
    TRY(rule_remove(this_actor(), ownership_of(place->directory), ownership_of(place->inode)));
    if (S_ISDIR(place->inode->mode) != as_directory)
        return as_directory ? -ENOTDIR : -EISDIR;
    if (place->directory->system->remove == NULL)
        return -EPERM;
    return place->inode->system != place->directory->system ? -EBUSY : 0;
}

static long check_empty(struct inode *inode)
{
    struct listing listing;
    uint64_t cursor = 0;
    return S_ISDIR(inode->mode) && TRY(inode->system->next(inode, &cursor, &listing)) ? -ENOTEMPTY
                                                                                      : 0;
}

static long unlink_own(int directory, const char *path, bool as_directory)
{
    static const long unnamed[] = {[DOT] = -EINVAL, [DOT_DOT] = -ENOTEMPTY, [NAMELESS] = -EBUSY};
    struct place place;
    LOCKED;
    TRY(resolve(directory, path, THE_NAME, &place));
    if (place.ending != NAMED)
        return as_directory ? unnamed[place.ending] : -EISDIR;
    if (place.inode == NULL)
        return -ENOENT;
    if (place.needs_directory && !as_directory)
        return S_ISDIR(place.inode->mode) ? -EISDIR : -ENOTDIR;
    TRY(check_removal(&place, as_directory));
    TRY(check_empty(place.inode));
    return remove_name(&place, false);
}

SYSCALL(unlinkat, int directory, const char *path, int flags)
{
    if (flags & ~AT_REMOVEDIR)
        return -EINVAL;
    return ROUTE(unlink_own(directory, path, flags), PFS_REMOVE, flags, 0,
                 {WAY(directory, path, THE_NAME)});
}

static bool lies_within(const struct inode *inode, const struct inode *directory)
{
    while (inode != NULL && inode != directory)
        inode = inode->parent;
    return inode != NULL;
}

static long check_paths(const struct place *from, const struct place *to, unsigned flags)
{
    if (from->directory->system != to->directory->system)
        return -EXDEV;
    if (from->ending != NAMED || to->ending != NAMED)
        return from->ending == NAMED && flags & NO_REPLACE ? -EEXIST : -EBUSY;
    if (from->inode == NULL || (flags & EXCHANGE && to->inode == NULL))
        return -ENOENT;
    if (to->inode != NULL && flags & NO_REPLACE)
        return -EEXIST;
    const struct inode *arrival = flags & EXCHANGE ? to->inode : from->inode;
    if ((from->needs_directory && !S_ISDIR(from->inode->mode)) ||
        (to->needs_directory && !S_ISDIR(arrival->mode)))
        return -ENOTDIR;
    if (lies_within(to->directory, from->inode))
        return -EINVAL;
    if (to->inode != NULL && lies_within(from->directory, to->inode))
        return flags & EXCHANGE ? -EINVAL : -ENOTEMPTY;
    return 0;
}

/* A directory that moves has its ".." changed. */
static long permit_move(const struct place *from, const struct place *to)
{
    return S_ISDIR(from->inode->mode) && from->directory != to->directory
               ? permit(from->inode, W_OK)
               : 0;
}

/* In DRAM, where replacing a name cannot fail */
static long exchange(const struct place *from, const struct place *to)
{
    TRY(check_removal(to, S_ISDIR(to->inode->mode)));
    TRY(permit_move(from, to));
    TRY(permit_move(to, from));
    if (from->directory->system != &dram_files)
        return LACKS("exchanging two names below /nvm", EINVAL);
    add_name(to, from->inode);
    add_name(from, to->inode);
    forget_name(from, true);
    forget_name(to, true);
    return 0;
}

static long rename_own(int old_directory, const char *old, int directory, const char *path,
                       unsigned flags)
{
    struct place from, to;
    LOCKED;
    TRY(resolve(old_directory, old, THE_NAME, &from));
    TRY(resolve(directory, path, THE_NAME, &to));
    TRY(check_paths(&from, &to, flags));
    if (to.inode == from.inode)
        return 0;
    const bool is_directory = S_ISDIR(from.inode->mode);
    TRY(check_removal(&from, is_directory));
    if (flags & EXCHANGE)
        return exchange(&from, &to);
    TRY(to.inode == NULL ? permit(to.directory, W_OK) : check_removal(&to, is_directory));
    TRY(permit_move(&from, &to));
    TRY(to.inode == NULL ? 0 : check_empty(to.inode));
    TRY(add_name(&to, from.inode));
    if (to.inode != NULL)
        forget_name(&to, false);
    return remove_name(&from, true);
}

SYSCALL(renameat2, int old_directory, const char *old, int directory, const char *path,
        unsigned flags)
{
    if (flags > EXCHANGE)
        return (flags & ~NO_REPLACE) == WHITEOUT ? LACKS("RENAME_WHITEOUT", EINVAL) : -EINVAL;
    long result = ROUTE(rename_own(old_directory, old, directory, path, flags), PFS_RENAME, flags,
                        0, {WAY(old_directory, old, THE_NAME), WAY(directory, path, THE_NAME)});
    return result == -EINVAL && flags & EXCHANGE && uses_pfs
               ? LACKS("exchanging two names below /pfs", EINVAL)
               : result;
}

SYSCALL(umask, uint32_t mask)
{
    return __atomic_exchange_n(&creation_mask, mask & 0777, __ATOMIC_RELAXED);
}

SYSCALL(mkdir, const char *path, uint32_t mode)
{
    return sys_mkdirat(AT_FDCWD, path, mode);
}

SYSCALL(mknod, const char *path, uint32_t mode, unsigned device)
{
    return sys_mknodat(AT_FDCWD, path, mode, device);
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
