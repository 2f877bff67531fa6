/* The buffers behind pipes and sockets; pipes, FIFOs and eventfd. */
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "../entry/task.h"
#include "../fs/file.h"

typedef uint32_t message_size; /* precedes each message */

struct channel *channel_new(void)
{
    return shared_new(sizeof(struct channel));
}

void channel_changed(struct channel *channel)
{
    announce(&channel->changes);
    poll_wake();
}

void attach_reader(struct file *file, struct channel *channel)
{
    file->in = channel;
    channel->readers++;
    channel->uses++;
}

void attach_writer(struct file *file, struct channel *channel)
{
    file->out = channel;
    channel->writers++;
    channel->uses++;
}

static void release(const struct file *file, struct channel *channel)
{
    channel_changed(channel);
    if (--channel->uses == 0) {
        if (file->inode->pipe == channel)
            file->inode->pipe = NULL;
        shared_free(channel->data, CHANNEL_SIZE);
        shared_free(channel, sizeof *channel);
    }
}

void channel_detach(struct file *file)
{
    if (file->in != NULL) {
        file->in->readers--;
        release(file, file->in);
    }
    if (file->out != NULL) {
        file->out->writers--;
        release(file, file->out);
    }
    file->in = file->out = NULL;
}

long channel_await(struct channel *channel, const struct file *file, int flags)
{
    if (file->flags & O_NONBLOCK || flags & MSG_DONTWAIT)
        return -EAGAIN;
    return await(&channel->changes, TWZ_FOREVER);
}

static long take(const struct channel *channel, uint64_t at, struct transfer *transfer, size_t size)
{
    size_t first = least(size, CHANNEL_SIZE - at % CHANNEL_SIZE);
    TRY(scatter(transfer, channel->data + at % CHANNEL_SIZE, first));
    return scatter(transfer, channel->data, size - first);
}

static long give(struct channel *channel, uint64_t at, struct transfer *transfer, size_t size)
{
    size_t first = least(size, CHANNEL_SIZE - at % CHANNEL_SIZE);
    TRY(gather(transfer, channel->data + at % CHANNEL_SIZE, first));
    return gather(transfer, channel->data, size - first);
}

static long read_some(struct channel *channel, struct transfer *transfer)
{
    uint64_t at = channel->head;
    message_size size = least(channel->tail - at, transfer->left);
    if (channel->has_messages) {
        struct transfer header = one_buffer(&size, sizeof size);
        TRY(take(channel, at, &header, sizeof size));
        at += sizeof size;
        transfer->flags = (transfer->flags & ~MSG_TRUNC) | (size > transfer->left ? MSG_TRUNC : 0);
    }
    TRY(take(channel, at, transfer, least(size, transfer->left)));
    if ((transfer->flags & MSG_PEEK) == 0) {
        channel->head = at + size;
        if (channel->head == channel->tail) /* so that small exchanges stay on one page */
            channel->head = channel->tail = 0;
        channel_changed(channel);
    }
    return 0;
}

long channel_read(struct file *file, struct transfer *transfer)
{
    struct channel *channel = file->in;
    while (transfer->left != 0) {
        if (channel->head != channel->tail) {
            TRY(read_some(channel, transfer));
            if ((transfer->flags & (MSG_WAITALL | MSG_PEEK)) != MSG_WAITALL ||
                channel->has_messages)
                break;
        } else if (channel->writers == 0 || channel->ended) {
            break;
        } else {
            TRY(channel_await(channel, file, transfer->flags));
        }
    }
    return 0;
}

static size_t room_in(const struct channel *channel)
{
    return CHANNEL_SIZE - (channel->tail - channel->head);
}

static long write_some(struct channel *channel, struct transfer *transfer)
{
    uint64_t at = channel->tail;
    message_size size = least(transfer->left, room_in(channel));
    if (channel->data == NULL)
        channel->data = shared_new_untouched(CHANNEL_SIZE);
    if (channel->data == NULL)
        return -ENOMEM;
    if (channel->has_messages) {
        struct transfer header = one_buffer(&size, sizeof size);
        TRY(give(channel, at, &header, sizeof size));
        at += sizeof size;
    }
    size_t before = transfer->done;
    long result = give(channel, at, transfer, size);
    if (result < 0) {
        transfer->done = before;
        return result;
    }
    channel->tail = at + size;
    channel_changed(channel);
    return 0;
}

long channel_write(struct file *file, struct transfer *transfer)
{
    struct channel *channel = file->out;
    size_t needed = channel->has_messages        ? transfer->left + sizeof(message_size)
                    : transfer->left <= PIPE_BUF ? transfer->left
                                                 : 1;
    if (needed > CHANNEL_SIZE)
        return -EMSGSIZE;
    for (bool unsent = needed != 0; unsent;) {
        if (channel->readers == 0 || channel->ended) {
            if ((transfer->flags & MSG_NOSIGNAL) == 0)
                send_signal(this_process, this_thread()->task, SIGPIPE,
                            (struct sender){.pid = this_process->pid});
            return -EPIPE;
        }
        if (room_in(channel) < needed) {
            TRY(channel_await(channel, file, transfer->flags));
        } else {
            TRY(write_some(channel, transfer));
            unsent = transfer->left != 0;
        }
    }
    return 0;
}

unsigned channel_poll(const struct file *file)
{
    unsigned events = 0;
    if (file->in != NULL)
        events |= (file->in->head != file->in->tail ? POLLIN | POLLRDNORM : 0) |
                  (file->in->writers == 0 ? POLLHUP : 0);
    if (file->out != NULL)
        events |= (room_in(file->out) >= PIPE_BUF ? POLLOUT | POLLWRNORM : 0) |
                  (file->out->readers == 0 ? POLLERR : 0);
    return events;
}

static const struct file_type pipe_type = {channel_read, channel_write, channel_poll,
                                           channel_detach};

static long join_pipe(struct file *file)
{
    struct inode *inode = file->inode;
    if (!is_readable(file) && !is_writable(file))
        return -EINVAL;
    if (inode->pipe == NULL)
        inode->pipe = channel_new();
    if (inode->pipe == NULL)
        return -ENOMEM;
    file->type = &pipe_type;
    if (is_readable(file))
        attach_reader(file, inode->pipe);
    if (is_writable(file))
        attach_writer(file, inode->pipe);
    return 0;
}

long fifo_open(struct file *file)
{
    TRY(join_pipe(file));
    struct channel *pipe = file->inode->pipe;
    if (file->inode->system == NULL) /* a pipe, through /proc/self/fd */
        return 0;
    if (pipe->readers != 0 && pipe->writers != 0) {
        pipe->meetings++;
        channel_changed(pipe);
        return 0;
    }
    if (file->flags & O_NONBLOCK)
        return is_readable(file) ? 0 : -ENXIO;
    /* The other end may have closed again by the time that this one wakes. */
    for (uint32_t seen = pipe->meetings; pipe->meetings == seen;)
        TRY(await(&pipe->changes, TWZ_FOREVER));
    return 0;
}

SYSCALL(pipe2, int *out, int flags)
{
    if (flags & ~(O_CLOEXEC | O_NONBLOCK))
        return -EINVAL;
    LOCKED;
    struct file *reader = file_new_nameless(&pipe_type, S_IFIFO, O_RDONLY | flags);
    struct file *writer =
        reader == NULL ? NULL : file_new(&pipe_type, reader->inode, O_WRONLY | flags);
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

/* An eventfd's channel carries no data, only its changes. */
static long read_count(struct file *file, struct transfer *transfer, bool by_one)
{
    if (transfer->left < sizeof file->offset)
        return -EINVAL;
    while (file->offset == 0)
        TRY(channel_await(file->in, file, 0));
    uint64_t taken = by_one ? 1 : file->offset;
    TRY(scatter(transfer, &taken, sizeof taken));
    file->offset -= taken;
    channel_changed(file->in);
    return 0;
}

static long read_counter(struct file *file, struct transfer *transfer)
{
    return read_count(file, transfer, false);
}

static long read_semaphore(struct file *file, struct transfer *transfer)
{
    return read_count(file, transfer, true);
}

static long write_count(struct file *file, struct transfer *transfer)
{
    struct transfer attempt = *transfer;
    uint64_t added;
    if (transfer->left < sizeof added)
        return -EINVAL;
    TRY(gather(&attempt, &added, sizeof added));
    if (added == UINT64_MAX)
        return -EINVAL;
    while (added >= UINT64_MAX - file->offset)
        TRY(channel_await(file->in, file, 0));
    *transfer = attempt;
    file->offset += added;
    channel_changed(file->in);
    return 0;
}

static unsigned poll_count(const struct file *file)
{
    return (file->offset != 0 ? POLLIN : 0) | (file->offset < UINT64_MAX - 1 ? POLLOUT : 0);
}

SYSCALL(eventfd2, unsigned count, int flags)
{
    static const struct file_type counter = {read_counter, write_count, poll_count, channel_detach};
    static const struct file_type semaphore = {read_semaphore, write_count, poll_count,
                                               channel_detach};
    LOCKED;
    struct file *file = file_new_nameless(flags & EFD_SEMAPHORE ? &semaphore : &counter, 0,
                                          O_RDWR | (flags & EFD_NONBLOCK));
    struct channel *channel = file == NULL ? NULL : channel_new();
    if (channel == NULL) {
        file_release(file);
        return -ENOMEM;
    }
    attach_reader(file, channel);
    file->offset = count;
    return install(file, flags);
}
