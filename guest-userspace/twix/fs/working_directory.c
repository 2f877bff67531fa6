#include "pfs.h"

struct inode *working_directory;
struct file *working_file;
pfs_handle working_handle;

SYSCALL(getcwd, char *out, size_t room)
{
    char path[PATH_MAX];
    LOCKED;
    size_t size = TRY(path_of(working_directory, working_handle, (struct name){"", 0}, path)) + 1;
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
    TRY(S_ISDIR(directory->mode) ? permit(directory, X_OK) : -ENOTDIR);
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
    return descriptor < 0 ? -EBADF : enter(descriptor, "", AT_EMPTY_PATH);
}
