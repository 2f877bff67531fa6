/* sendfile, copy_file_range, splice and its kin: copies from one descriptor to another. */
#include <sys/socket.h>

#include "file.h"

#define CHUNK 4096
#define SPLICE_FLAGS (SPLICE_F_MOVE | SPLICE_F_NONBLOCK | SPLICE_F_MORE | SPLICE_F_GIFT)

struct end {
    int descriptor;
    long *given;   /* the program's variable with the position, or NULL */
    long position; /* AT_OFFSET for a stream */
    int flags;
    struct stat status;
};

static long open_end(struct end *end, bool writes)
{
    {
        LOCKED;
        const struct file *file = FILE_AT(end->descriptor);
        if (!(writes ? is_writable(file) : is_readable(file)))
            return -EBADF;
        end->flags = file->flags;
    }
    TRY(sys_newfstatat(end->descriptor, "", &end->status, AT_EMPTY_PATH));
    end->position = sys_lseek(end->descriptor, 0, SEEK_CUR);
    if (end->given == NULL) {
        end->position = end->position < 0 ? AT_OFFSET : end->position;
        return 0;
    }
    TRY(end->position);
    GET(end->position, end->given);
    return end->position < 0 ? -EINVAL : 0;
}

static long close_end(const struct end *end)
{
    if (end->given != NULL)
        return PUT(end->given, end->position);
    return end->position == AT_OFFSET ? 0 : sys_lseek(end->descriptor, end->position, SEEK_SET);
}

static long move_chunk(const struct end *end, void *chunk, size_t size, int flags, bool writes)
{
    struct transfer transfer = one_buffer(chunk, size);
    transfer.flags = flags;
    return (writes ? move_out : move_in)(end->descriptor, &transfer, end->position);
}

/* A stream gives up only what the other end has taken. Only the first chunk waits for a pipe. */
static long relay(struct end *from, struct end *to, size_t size, int flags)
{
    char chunk[CHUNK];
    long result = 0, done = 0;
    for (size = least(size, TRANSFER_LIMIT); (size_t)done < size; flags = MSG_DONTWAIT) {
        result = move_chunk(from, chunk, least(sizeof chunk, size - done), flags | MSG_PEEK, false);
        if (result > 0)
            result = move_chunk(to, chunk, result, S_ISFIFO(to->status.st_mode) ? flags : 0, true);
        if (result <= 0)
            break;
        if (from->position == AT_OFFSET)
            move_chunk(from, chunk, result, MSG_DONTWAIT, false);
        else
            from->position += result;
        to->position += to->position == AT_OFFSET ? 0 : result;
        done += result;
    }
    TRY(close_end(from));
    TRY(close_end(to));
    return done != 0 ? done : result;
}

SYSCALL(sendfile, int out, int in, long *position, size_t size)
{
    struct end from = {in, position}, to = {out};
    TRY(open_end(&from, false));
    TRY(open_end(&to, true));
    const bool takes_stream = S_ISSOCK(from.status.st_mode) && S_ISFIFO(to.status.st_mode);
    if ((from.position == AT_OFFSET && !takes_stream) || S_ISDIR(from.status.st_mode) ||
        (to.flags & O_APPEND && !S_ISFIFO(to.status.st_mode)))
        return -EINVAL;
    return relay(&from, &to, size, 0);
}

static bool are_same(const struct end *from, const struct end *to)
{
    return from->status.st_dev == to->status.st_dev && from->status.st_ino == to->status.st_ino;
}

SYSCALL(copy_file_range, int in, long *in_position, int out, long *out_position, size_t size,
        unsigned flags)
{
    struct end from = {in, in_position}, to = {out, out_position};
    if (flags != 0)
        return -EINVAL;
    TRY(open_end(&from, false));
    TRY(open_end(&to, true));
    if (S_ISDIR(from.status.st_mode))
        return -EISDIR;
    if (!S_ISREG(from.status.st_mode) || !S_ISREG(to.status.st_mode))
        return -EINVAL;
    if (to.flags & O_APPEND)
        return -EBADF;
    if (from.status.st_dev != to.status.st_dev)
        return -EXDEV;
    size = least(size, from.status.st_size - least(from.position, from.status.st_size));
    if (are_same(&from, &to) &&
        most(from.position, to.position) - least(from.position, to.position) < size)
        return -EINVAL;
    return relay(&from, &to, size, 0);
}

static bool can_peek(const struct end *end)
{
    return end->position != AT_OFFSET || S_ISFIFO(end->status.st_mode) ||
           S_ISSOCK(end->status.st_mode);
}

SYSCALL(splice, int in, long *in_position, int out, long *out_position, size_t size, unsigned flags)
{
    struct end from = {in, in_position}, to = {out, out_position};
    if (size == 0 || flags & ~SPLICE_FLAGS)
        return size == 0 ? 0 : -EINVAL;
    TRY(open_end(&from, false));
    TRY(open_end(&to, true));
    if ((!S_ISFIFO(from.status.st_mode) && !S_ISFIFO(to.status.st_mode)) || are_same(&from, &to) ||
        !can_peek(&from) || (to.flags & O_APPEND && !S_ISFIFO(to.status.st_mode)))
        return -EINVAL;
    return relay(&from, &to, size, flags & SPLICE_F_NONBLOCK ? MSG_DONTWAIT : 0);
}

SYSCALL(tee, int in, int out, size_t size, unsigned flags)
{
    struct end from = {in}, to = {out};
    const int waiting = flags & SPLICE_F_NONBLOCK ? MSG_DONTWAIT : 0;
    char chunk[CHUNK];
    if (size == 0 || flags & ~SPLICE_FLAGS)
        return flags & ~SPLICE_FLAGS ? -EINVAL : 0;
    TRY(open_end(&from, false));
    TRY(open_end(&to, true));
    if (!S_ISFIFO(from.status.st_mode) || !S_ISFIFO(to.status.st_mode) || are_same(&from, &to))
        return -EINVAL;
    size = TRY(move_chunk(&from, chunk, least(size, sizeof chunk), waiting | MSG_PEEK, false));
    return move_chunk(&to, chunk, size, waiting, true);
}

SYSCALL(vmsplice, int descriptor, const struct iovec *parts, size_t count, unsigned flags)
{
    struct transfer transfer;
    bool writes;
    TRY(flags & ~SPLICE_FLAGS ? -EINVAL : transfer_start(&transfer, parts, count));
    {
        LOCKED;
        const struct file *file = FILE_AT(descriptor);
        TRY(is_pipe(file) ? 0 : -EBADF);
        writes = is_writable(file);
    }
    transfer.flags = flags & SPLICE_F_NONBLOCK ? MSG_DONTWAIT : 0;
    return (writes ? move_out : move_in)(descriptor, &transfer, AT_OFFSET);
}
