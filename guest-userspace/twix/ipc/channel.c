/* Pipes and FIFOs, and the ring of bytes behind them. */
#include <sys/socket.h>

#include "../fs/file.h"

#define LARGEST_FOR_USERS 0x100000UL /* Linux's pipe-max-size */

static size_t room_in(const struct channel *channel)
{
    return channel->capacity - (channel->tail - channel->head);
}

static long take(const struct channel *channel, struct transfer *transfer, size_t size)
{
    const size_t at = channel->head & (channel->capacity - 1),
                 first = least(size, channel->capacity - at);
    TRY(scatter(transfer, channel->data + at, first));
    return scatter(transfer, channel->data, size - first);
}

static long give(struct channel *channel, struct transfer *transfer, size_t size)
{
    const size_t at = channel->tail & (channel->capacity - 1),
                 first = least(size, channel->capacity - at);
    TRY(gather(transfer, channel->data + at, first));
    return gather(transfer, channel->data, size - first);
}

long channel_waiting(const struct file *file)
{
    return (long)(file->channel->tail - file->channel->head);
}

long channel_read(struct file *file, struct transfer *transfer)
{
    struct channel *channel = file->channel;
    while (transfer->left != 0 && channel->head == channel->tail) {
        if (channel->writers == 0 || channel->ended)
            return 0;
        TRY(source_await(file, transfer->flags, TWZ_FOREVER));
    }
    long result = take(channel, transfer, least(channel_waiting(file), transfer->left));
    if (!(transfer->flags & MSG_PEEK) && transfer->done != 0) {
        const bool was_full = room_in(channel) < PIPE_BUF;
        channel->head += transfer->done;
        if (channel->head == channel->tail) /* so that small exchanges stay on one page */
            channel->head = channel->tail = 0;
        source_changed(&channel->source, was_full ? POLLOUT : 0);
    }
    return result;
}

static long write_some(struct channel *channel, struct transfer *transfer)
{
    const size_t size = least(transfer->left, room_in(channel)), before = transfer->done;
    if (channel->data == NULL)
        channel->data = shared_new_untouched(channel->capacity);
    long result = channel->data == NULL ? -ENOMEM : give(channel, transfer, size);
    if (result < 0) {
        transfer->done = before;
        return result;
    }
    channel->tail += size;
    source_changed(&channel->source, POLLIN);
    return 0;
}

long channel_write(struct file *file, struct transfer *transfer)
{
    struct channel *channel = file->channel;
    const size_t needed = transfer->left <= PIPE_BUF ? transfer->left : 1;
    while (transfer->left != 0) {
        /* A signal and the heap need the whole lock. */
        if (is_sharing() && (channel->readers == 0 || channel->data == NULL))
            lock_whole();
        if (channel->readers == 0) {
            raise_signal(SIGPIPE);
            return -EPIPE;
        }
        TRY(room_in(channel) < needed ? source_await(file, transfer->flags, TWZ_FOREVER)
                                      : write_some(channel, transfer));
    }
    return 0;
}

/* A reader that came before any writer has `meetings` plus 1 as its offset, and sees no hang-up. */
unsigned channel_poll(const struct file *file)
{
    const struct channel *channel = file->channel;
    const bool hung_up = channel->writers == 0 && file->offset != channel->meetings + 1UL;
    unsigned events = 0;
    if (is_readable(file))
        events |= (channel_waiting(file) != 0 ? POLLIN | POLLRDNORM : 0) | (hung_up ? POLLHUP : 0);
    if (is_writable(file))
        events |= (room_in(channel) >= PIPE_BUF ? POLLOUT | POLLWRNORM : 0) |
                  (channel->readers == 0 ? POLLERR : 0);
    return events;
}

static void leave_pipe(struct file *file)
{
    struct channel *pipe = file->channel;
    pipe->readers -= is_readable(file);
    pipe->writers -= is_writable(file);
    if (pipe->readers == 0 || pipe->writers == 0)
        source_changed(&pipe->source, POLLIN | POLLOUT);
    if (pipe->readers == 0 && pipe->writers == 0) {
        file->inode->pipe = NULL;
        shared_free(pipe->data, pipe->capacity);
        shared_free(pipe, sizeof *pipe);
    }
}

static const struct file_type pipe_type = {channel_read, channel_write,   channel_poll,
                                           leave_pipe,   channel_waiting, .is_shared = true};

bool is_pipe(const struct file *file)
{
    return file->type == &pipe_type;
}

long pipe_resize(struct file *file, uint64_t size)
{
    struct channel *pipe = file->channel;
    const size_t held = channel_waiting(file);
    if (size > INT32_MAX + 1UL)
        return -EINVAL;
    size = 2UL << (63 - __builtin_clzl(most(size, TWZ_PAGE_SIZE) - 1));
    if (size > most(LARGEST_FOR_USERS, pipe->capacity) && !is_root())
        return -EPERM;
    if (size < held)
        return -EBUSY;
    char *data = shared_new_untouched(size);
    struct transfer transfer = one_buffer(data, held);
    if (data == NULL || take(pipe, &transfer, held) < 0) {
        shared_free(data, size);
        return -ENOMEM;
    }
    shared_free(pipe->data, pipe->capacity);
    pipe->data = data;
    pipe->capacity = size;
    pipe->head = 0;
    pipe->tail = held;
    source_changed(&pipe->source, POLLOUT);
    return (long)size;
}

static long join_pipe(struct file *file)
{
    struct inode *inode = file->inode;
    if (!is_readable(file) && !is_writable(file))
        return -EINVAL;
    if (inode->pipe == NULL) {
        inode->pipe = shared_new(sizeof *inode->pipe);
        if (inode->pipe == NULL)
            return -ENOMEM;
        inode->pipe->capacity = CHANNEL_SIZE;
    }
    file->type = &pipe_type;
    file->channel = inode->pipe;
    file->source = &inode->pipe->source;
    inode->pipe->readers += is_readable(file);
    inode->pipe->writers += is_writable(file);
    return 0;
}

long fifo_open(struct file *file)
{
    TRY(join_pipe(file));
    struct channel *pipe = file->channel;
    if (file->inode->system == NULL) /* a pipe, through /proc/self/fd */
        return 0;
    if (pipe->readers != 0 && pipe->writers != 0) {
        pipe->meetings++;
        announce(&pipe->source.changes);
        return 0;
    }
    if (file->flags & O_NONBLOCK) {
        file->offset = pipe->meetings + 1UL;
        return is_readable(file) ? 0 : -ENXIO;
    }
    /* The other end may have closed again by the time that this one wakes. */
    for (uint32_t seen = pipe->meetings; pipe->meetings == seen;)
        TRY(await(&pipe->source.changes, TWZ_FOREVER));
    return 0;
}

SYSCALL(pipe2, int *out, int flags)
{
    if (flags & ~(O_CLOEXEC | O_NONBLOCK))
        return flags & O_DIRECT ? LACKS("pipes of packets", EINVAL) : -EINVAL;
    LOCKED;
    struct file *reader = file_new_nameless(NULL, S_IFIFO, O_RDONLY | flags, NULL);
    struct file *writer = reader == NULL ? NULL : file_new(NULL, reader->inode, O_WRONLY | flags);
    if (writer == NULL || join_pipe(reader) < 0 || join_pipe(writer) < 0) {
        file_release(reader);
        file_release(writer);
        return -ENOMEM;
    }
    return install_pair(reader, writer, flags, out);
}

SYSCALL(pipe, int *out)
{
    return sys_pipe2(out, 0);
}
