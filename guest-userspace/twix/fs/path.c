/* From paths to inodes, and back. */
#include <unistd.h>

#include "../entry/task.h"
#include "pfs.h"
#include <twz/abi/twix.h>

#define LINK_LIMIT 40

SHARED struct inode *root_directory;
struct inode *working_directory;

const char *link_text(const struct inode *link)
{
    return link->device == SPECIAL_EXECUTABLE ? executable_path : link->origin;
}

/* Puts a link's text in front of the rest of the path. */
static long expand(char *path, const char *rest, const struct inode *link)
{
    const char *text = link_text(link);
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
    if (name.length > NAME_MAX)
        return -ENAMETOOLONG;
    if (name.text[0] == '.' && (name.length == 1 || (name.length == 2 && name.text[1] == '.'))) {
        place->inode =
            name.length == 2 && directory->parent != NULL ? directory->parent : directory;
        place->name.length = 0;
        return 0;
    }
    if (directory->links == 0)
        return -ENOENT;
    place->inode = NULL;
    long result = directory->system->find(directory, name, &place->inode);
    return result == -ENOENT ? 0 : result;
}

static long walk(struct place *place, bool follow)
{
    const char *at = place->path;
    for (int links = 0;;) {
        if (at == place->path && *at == '/') {
            place->inode = root_directory;
            place->name.length = 0;
        }
        if (place->inode == pfs_mount) {
            place->rest = at;
            if (place->directory->system == &descriptor_files)
                place->through = (int)descriptor_named(place->name);
            else if (place->directory != pfs_mount)
                place->through = AT_MOUNT;
            return -CROSSES;
        }
        place->needs_directory = *at == '/';
        while (*at == '/')
            at++;
        if (*at == 0)
            return place->needs_directory && place->inode != NULL && !S_ISDIR(place->inode->mode)
                       ? -ENOTDIR
                       : 0;
        if (place->inode == NULL)
            return -ENOENT;
        const char *start = at;
        while (*at != 0 && *at != '/')
            at++;
        place->directory = place->inode;
        place->name = (struct name){start, at - start};
        TRY(step(place));
        if (place->inode != NULL && S_ISLNK(place->inode->mode) && (follow || *at != 0)) {
            if (++links > LINK_LIMIT)
                return -ELOOP;
            TRY(expand(place->path, at, place->inode));
            at = place->path;
            place->inode = place->directory;
        }
    }
}

long resolve(int directory, const char *path, int flags, struct place *place)
{
    if (TRY(copy_text(place->path, path, PATH_MAX)) == 0 && (flags & AT_EMPTY_PATH) == 0)
        return -ENOENT;
    place->inode = place->path[0] == '/'   ? root_directory
                   : directory == AT_FDCWD ? working_directory
                                           : FILE_AT(directory)->inode;
    place->directory = place->inode;
    place->through = directory;
    place->name = (struct name){"", 0};
    return walk(place, (flags & AT_SYMLINK_NOFOLLOW) == 0);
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

long path_of(struct inode *directory, struct name name, char *path)
{
    char backwards[PATH_MAX], *start = &backwards[PATH_MAX - 1];
    *start = 0;
    if (name.length != 0 || directory == root_directory)
        TRY(prepend(backwards, &start, name));
    if (directory == pfs_mount) { /* so it is the working directory */
        long place = TRY(pfs_call(working_handle | PFS_PATH, (uintptr_t)path, 0, 0));
        if (path[place] != 0)
            TRY(prepend(backwards, &start, (struct name){path + place + 1, PATH_MAX - 2 - place}));
    }
    for (; directory != root_directory; directory = directory->parent) {
        struct inode *parent = directory->parent;
        struct listing listing;
        uint64_t cursor = 0;
        do {
            if (TRY(parent->system->next(parent, &cursor, &listing)) == 0)
                return -ENOENT;
        } while (listing.number != directory->number);
        TRY(prepend(backwards, &start, (struct name){listing.text, strlen(listing.text)}));
    }
    return copy_text(path, start, PATH_MAX);
}

SYSCALL(getcwd, char *out, size_t room)
{
    char path[PATH_MAX];
    LOCKED;
    size_t size = TRY(path_of(working_directory, (struct name){"", 0}, path)) + 1;
    if (size > room)
        return -ERANGE;
    TRY(copy(out, path, size));
    return (long)size;
}

static void move_to(struct inode *directory, struct file *file)
{
    struct inode *old = working_directory;
    struct file *old_file = working_file;
    working_directory = inode_hold(directory);
    working_file = file;
    working_handle = file == NULL ? 0 : file->handle;
    inode_release(old);
    file_release(old_file);
}

static long enter_own(int from, const char *path, int flags)
{
    struct inode *directory;
    LOCKED;
    TRY(look_up(from, path, flags, &directory));
    if (!S_ISDIR(directory->mode))
        return -ENOTDIR;
    move_to(directory, NULL);
    return 0;
}

static long enter(int from, const char *path, int flags)
{
    long result = ROUTE(enter_own(from, path, flags), PFS_OPEN, O_PATH | O_DIRECTORY, 0,
                        {WAY(from, path, flags)});
    if (!is_handle(result))
        return result;
    struct file *file = pfs_file_new(result, O_PATH);
    if (file == NULL)
        return -ENOMEM;
    result = pfs_on_file(file->handle, PFS_ACCESS, X_OK);
    LOCKED;
    if (result == 0)
        move_to(pfs_mount, file);
    else
        file_release(file);
    return result;
}

SYSCALL(chdir, const char *path)
{
    return enter(AT_FDCWD, path, 0);
}

SYSCALL(fchdir, int descriptor)
{
    return enter(descriptor, "", AT_EMPTY_PATH);
}

static long read_link(int directory, const char *path, char *out, int room)
{
    struct inode *link;
    LOCKED;
    TRY(look_up(directory, path, AT_SYMLINK_NOFOLLOW, &link));
    if (!S_ISLNK(link->mode) || room <= 0)
        return -EINVAL;
    size_t length = least(strlen(link_text(link)), room);
    TRY(copy(out, link_text(link), length));
    return (long)length;
}

SYSCALL(readlinkat, int directory, const char *path, char *out, int room)
{
    return ROUTE(read_link(directory, path, out, room), PFS_READ_LINK, (uintptr_t)out, room,
                 {WAY(directory, path, AT_SYMLINK_NOFOLLOW)});
}

SYSCALL(readlink, const char *path, char *out, int room)
{
    return sys_readlinkat(AT_FDCWD, path, out, room);
}
