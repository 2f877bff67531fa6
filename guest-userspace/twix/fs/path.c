/* From paths to inodes, and back. */
#include "pfs.h"

#define LINK_LIMIT 40
#define DELETED " (deleted)"

SHARED struct inode *root_directory;

/* Its address, or an error. `room` has PATH_MAX bytes. */
static long text_of(struct inode *link, char *room)
{
    if (link->system->read_link == NULL)
        return (long)link->origin;
    TRY(link->system->read_link(link, room));
    return (long)room;
}

/* Puts a link's text in front of the rest of the path. */
static __attribute__((noinline)) long expand(char *path, const char *rest, struct inode *link)
{
    char made[PATH_MAX];
    const char *text = (char *)TRY(text_of(link, made));
    size_t length = strlen(text), rest_size = strlen(rest) + 1;
    if (length + rest_size > PATH_MAX)
        return -ENAMETOOLONG;
    memmove(path + length, rest, rest_size);
    return copy(path, text, length);
}

static long step(struct place *place)
{
    struct inode *directory = place->directory;
    struct name name = place->name;
    if (!S_ISDIR(directory->mode))
        return -ENOTDIR;
    TRY(permit(directory, X_OK));
    if (name.length > NAME_MAX)
        return -ENAMETOOLONG;
    if (name.text[0] == '.' && (name.length == 1 || (name.length == 2 && name.text[1] == '.'))) {
        place->inode =
            name.length == 2 && directory->parent != NULL ? directory->parent : directory;
        place->ending = name.length == 2 ? DOT_DOT : DOT;
        return 0;
    }
    if (directory->links == 0)
        return -ENOENT;
    if (is_sharing() && directory->system != &dram_files)
        return -NEEDS_WHOLE_LOCK;
    place->inode = NULL;
    place->ending = NAMED;
    place->through = AT_MOUNT;
    long result = directory->system->find(directory, name, &place->inode);
    if (result == 0 && place->inode->parent == NULL) {
        TRY(is_sharing() ? -NEEDS_WHOLE_LOCK : 0);
        inode_set_parent(place->inode, directory);
    }
    return result == -ENOENT ? 0 : result;
}

static const char *after_slashes(const char *text)
{
    while (*text == '/')
        text++;
    return text;
}

static bool follows(const char *rest, int flags)
{
    if ((flags & THE_NAME) == THE_NAME)
        return *after_slashes(rest) != 0;
    return *rest != 0 || !(flags & AT_SYMLINK_NOFOLLOW);
}

static long walk(struct place *place, int flags)
{
    const char *at = place->path;
    for (int links = 0;;) {
        if (at == place->path && *at == '/') {
            place->inode = root_directory;
            place->ending = NAMELESS;
        }
        if (place->inode != NULL && is_below_pfs(place->inode)) {
            place->rest = at;
            return -CROSSES;
        }
        place->needs_directory = *at == '/';
        at = after_slashes(at);
        if (*at == 0)
            break;
        if (place->inode == NULL)
            return -ENOENT;
        const char *start = at;
        while (*at != 0 && *at != '/')
            at++;
        place->directory = place->inode;
        place->name = (struct name){start, at - start};
        TRY(step(place));
        if (place->inode == NULL || !S_ISLNK(place->inode->mode) || !follows(at, flags))
            continue;
        if (++links > LINK_LIMIT)
            return -ELOOP;
        if (place->inode->system->follow != NULL && TRY(place->inode->system->follow(place))) {
            place->ending = NAMELESS;
        } else {
            TRY(expand(place->path, at, place->inode));
            at = place->path;
            place->inode = place->directory;
        }
    }
    const bool is_other = place->inode != NULL && !S_ISDIR(place->inode->mode);
    return place->needs_directory && is_other && (flags & THE_NAME) != THE_NAME ? -ENOTDIR : 0;
}

/* A sharer may close the file meanwhile, but only one whose inode has a name and so stays. */
static struct inode *inode_at(int descriptor)
{
    const bool pins = is_sharing();
    const struct file *file = pins ? file_pin(descriptor) : file_at(descriptor);
    struct inode *inode = file == NULL ? NULL : file->inode;
    if (pins)
        file_unpin(descriptor);
    return inode;
}

static long resolve_once(int directory, const char *path, int flags, struct place *place)
{
    if (TRY(copy_text(place->path, path, PATH_MAX)) == 0 && (flags & AT_EMPTY_PATH) == 0)
        return -ENOENT;
    place->inode = place->path[0] == '/'   ? root_directory
                   : directory == AT_FDCWD ? working_directory
                                           : inode_at(directory);
    if (place->inode == NULL)
        return -EBADF;
    place->directory = place->inode;
    place->through = directory;
    place->name = (struct name){"", 0};
    place->ending = NAMELESS;
    return walk(place, flags);
}

long resolve(int directory, const char *path, int flags, struct place *place)
{
    if (is_sharing()) {
        const long result = resolve_once(directory, path, flags, place);
        if (result < 0 ? result != -NEEDS_WHOLE_LOCK
                       : place->inode == NULL || place->inode->system == &dram_files)
            return result;
        lock_whole();
    }
    return resolve_once(directory, path, flags, place);
}

long look_up(int directory, const char *path, int flags, struct inode **found)
{
    struct place place;
    TRY(resolve(directory, path, flags, &place));
    *found = place.inode;
    return place.inode == NULL ? -ENOENT : 0;
}

static long prepend(char *path, char **start, struct name name)
{
    if ((size_t)(*start - path) < name.length + 1)
        return -ENAMETOOLONG;
    *start -= name.length + 1;
    **start = '/';
    return copy(*start + 1, name.text, name.length);
}

long path_of(const struct inode *inode, pfs_handle handle, struct name name, char *path)
{
    char backwards[PATH_MAX], *start = &backwards[PATH_MAX - 1];
    *start = 0;
    if (name.length != 0 || inode == root_directory)
        TRY(prepend(backwards, &start, name));
    if (handle != 0) {
        long place = TRY(pfs_call(handle | PFS_PATH, (uintptr_t)path, 0, 0));
        if (path[place] != 0)
            TRY(prepend(backwards, &start, (struct name){path + place + 1, PATH_MAX - 2 - place}));
    }
    for (; inode != root_directory; inode = inode->parent) {
        struct inode *parent = inode->parent;
        struct listing listing;
        uint64_t cursor = 0;
        do {
            if (parent == NULL || TRY(parent->system->next(parent, &cursor, &listing)) == 0)
                return -ENOENT;
        } while (listing.number != inode->number);
        TRY(prepend(backwards, &start, (struct name){listing.text, strlen(listing.text)}));
    }
    return copy_text(path, start, PATH_MAX);
}

long label_of(const struct inode *inode, pfs_handle handle, char *path)
{
    if (inode->system == NULL && (S_ISFIFO(inode->mode) || S_ISSOCK(inode->mode)))
        return (long)strlen(twz_format(path, PATH_MAX, "%s:[%lu]",
                                       S_ISFIFO(inode->mode) ? "pipe" : "socket", inode->number));
    long length = path_of(inode, handle, (struct name){"", 0}, path);
    if (length < 0 && is_below_pfs(inode))
        return LACKS("the path of an open file below /pfs", ENOENT);
    return length == -ENOENT && inode->label != NULL ? copy_text(path, inode->label, PATH_MAX)
                                                     : length;
}

void label_as_deleted(const struct place *place)
{
    char path[PATH_MAX + sizeof DELETED];
    long length = path_of(place->directory, 0, place->name, path);
    if (length < 0)
        return;
    memcpy(path + length, DELETED, sizeof DELETED);
    shared_free_text(place->inode->label);
    place->inode->label = shared_text(path);
}

static long read_link(int directory, const char *path, int flags, char *out, int room)
{
    char made[PATH_MAX];
    struct inode *link;
    LOCKED;
    TRY(look_up(directory, path, flags, &link));
    if (!S_ISLNK(link->mode))
        return -EINVAL;
    const char *text = (char *)TRY(text_of(link, made));
    size_t length = least(strlen(text), room);
    TRY(copy(out, text, length));
    return (long)length;
}

SYSCALL(readlinkat, int directory, const char *path, char *out, int room)
{
    const int flags = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH;
    char first;
    if (room <= 0)
        return -EINVAL;
    GET(first, path);
    long result = ROUTE(read_link(directory, path, flags, out, room), PFS_READ_LINK, (uintptr_t)out,
                        room, {WAY(directory, path, flags)});
    return result == -EINVAL && first == 0 ? -ENOENT : result;
}

SYSCALL(readlink, const char *path, char *out, int room)
{
    return sys_readlinkat(AT_FDCWD, path, out, room);
}
