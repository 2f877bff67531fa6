/* fcntl and ioctl. Nothing is a terminal. */
#include <sys/ioctl.h>

#include "pfs.h"

#define ALL_SEALS (F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | SEALS_OF_WRITING)

static long set_flags(struct file *file, int flags)
{
    if (flags & O_ASYNC && file->source != NULL)
        return LACKS("signals for input and output", EINVAL);
    if (flags & O_DIRECT && file->type != NULL && file->handle == 0)
        return is_pipe(file) ? LACKS("pipes of packets", EINVAL) : -EINVAL;
    if (flags & ~file->flags & O_NOATIME && file->handle == 0 &&
        !acts_as_owner(this_actor(), ownership_of(file->inode)))
        return -EPERM;
    file->flags = (file->flags & ~CHANGEABLE_FLAGS) | (flags & CHANGEABLE_FLAGS);
    return file->handle == 0 ? 0 : pfs_call(file->handle | PFS_SET_APPEND, flags & O_APPEND, 0, 0);
}

static long seals_of(const struct file *file)
{
    if (file->type != NULL || file->inode->system != &dram_files)
        return -EINVAL;
    return file->inode->seals | (file->inode->sealable ? 0 : F_SEAL_SEAL);
}

static long add_seals(struct file *file, unsigned seals)
{
    struct inode *inode = file->inode;
    if (!is_writable(file))
        return -EPERM;
    if (seals & ~ALL_SEALS)
        return -EINVAL;
    if (TRY(seals_of(file)) & F_SEAL_SEAL)
        return -EPERM;
    if (seals & ~inode->seals & F_SEAL_WRITE && inode->writing_regions != 0)
        return -EBUSY;
    lock_data(inode);
    inode->seals |= seals;
    unlock_data(inode);
    return 0;
}

static long control_open(struct file *file, int command, uintptr_t argument)
{
    switch (command) {
    case F_SETFL:
        return set_flags(file, (int)argument);
    case F_GETLK:
    case F_SETLK:
    case F_SETLKW:
    case F_OFD_GETLK:
    case F_OFD_SETLK:
    case F_OFD_SETLKW:
        return lock_records(file, command, (struct flock *)argument);
    case F_GETPIPE_SZ:
        return is_pipe(file) ? (long)file->channel->capacity : -EBADF;
    case F_SETPIPE_SZ:
        return is_pipe(file) ? pipe_resize(file, (unsigned)argument) : -EBADF;
    case F_GET_SEALS:
        return seals_of(file);
    case F_ADD_SEALS:
        return add_seals(file, argument);
    case F_GETOWN:
    case F_GETSIG:
        return 0;
    case F_GETOWN_EX:
        return clear((void *)argument, sizeof(struct f_owner_ex));
    case F_GETLEASE:
        return F_UNLCK;
    case F_SETOWN:
    case F_SETOWN_EX:
    case F_SETSIG:
        return LACKS("signals for input and output", EINVAL);
    case F_SETLEASE:
    case F_NOTIFY:
    case F_GET_RW_HINT:
    case F_SET_RW_HINT:
        return LACKS("fcntl's leases, notices and hints", EINVAL);
    default:
        return -EINVAL;
    }
}

SYSCALL(fcntl, int descriptor, int command, uintptr_t argument)
{
    LOCKED;
    struct file *file = FILE_AT(descriptor);
    switch (command) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
        if ((unsigned)argument >= soft_limit(RLIMIT_NOFILE))
            return -EINVAL;
        return duplicate(file, argument, command == F_DUPFD_CLOEXEC);
    case F_GETFD:
        return descriptors[descriptor].close_on_exec;
    case F_SETFD:
        descriptors[descriptor].close_on_exec = argument & FD_CLOEXEC;
        return 0;
    case F_GETFL:
        return file->flags;
    default:
        return file->flags & O_PATH ? -EBADF : control_open(file, command, argument);
    }
}

static long bytes_waiting(struct file *file)
{
    if (file->type != NULL && file->handle == 0)
        return file->type->waiting == NULL ? -ENOTTY : file->type->waiting(file);
    const uint64_t size = TRY(file_size(file));
    return (long)(size - least(file->offset, size));
}

SYSCALL(ioctl, int descriptor, unsigned request, int *argument)
{
    LOCKED;
    struct file *file = OPEN_FILE_AT(descriptor);
    int value;
    switch (request) {
    case FIOCLEX:
    case FIONCLEX:
        descriptors[descriptor].close_on_exec = request == FIOCLEX;
        return 0;
    case FIONBIO:
        GET(value, argument);
        file->flags = value ? file->flags | O_NONBLOCK : file->flags & ~O_NONBLOCK;
        return 0;
    case FIOASYNC:
        GET(value, argument);
        return value == 0 ? 0 : LACKS("signals for input and output", ENOTTY);
    case FIONREAD:
        value = (int)TRY(bytes_waiting(file));
        return PUT(argument, value);
    case PFS_IOCTL_RECOVER:
        return file->handle == 0 ? -ENOTTY : pfs_call(PFS_RECOVER, (uintptr_t)argument, 0, 0);
    default:
        return S_ISSOCK(file->inode->mode) && request >> 8 == SIOCGIFCONF >> 8
                   ? LACKS("ioctl on network interfaces", ENOTTY)
                   : -ENOTTY;
    }
}
