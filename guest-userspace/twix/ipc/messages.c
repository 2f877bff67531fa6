/* sendmsg, recvmsg and their kin, with the descriptors and credentials that they pass. */
#include "../fs/pfs.h"
#include "socket.h"

/* Linux's forms, whose lengths are whole words */
struct message {
    void *name;
    socklen_t name_size;
    const struct iovec *parts;
    size_t part_count;
    char *control;
    size_t control_size;
    int flags;
};

struct control {
    size_t size; /* with this header */
    int level, type;
};

struct counted_message {
    struct message message;
    unsigned size;
};

void drop_files(struct envelope *envelope)
{
    const unsigned count = envelope->file_count;
    envelope->file_count = 0;
    for (unsigned n = 0; n < count; n++)
        file_release(envelope->files[n]);
    if (count != 0)
        shared_free((void *)envelope->files, count * sizeof(struct file *));
}

static long pack_files(struct envelope *envelope, const int *given, size_t count)
{
    struct file *files[RIGHTS_LIMIT];
    const size_t before = envelope->file_count, all = before + count;
    if (all > RIGHTS_LIMIT || count == 0)
        return count == 0 ? 0 : -EINVAL;
    for (size_t n = 0; n < all; n++) {
        int descriptor = -1;
        TRY(n < before ? 0 : copy(&descriptor, &given[n - before], sizeof descriptor));
        files[n] = n < before ? envelope->files[n] : FILE_AT(descriptor);
    }
    struct file **kept = (struct file **)shared_new(all * sizeof(struct file *));
    if (kept == NULL)
        return -ENOMEM;
    for (size_t n = 0; n < all; n++)
        (kept[n] = files[n])->uses++;
    drop_files(envelope);
    envelope->files = kept;
    envelope->file_count = all;
    return 0;
}

static bool is_own(uint32_t id, const uint32_t *ids)
{
    return id == ids[TWZ_REAL] || id == ids[TWZ_EFFECTIVE] || id == ids[TWZ_SAVED];
}

static long pack_credentials(struct envelope *envelope, const void *given, size_t size)
{
    const struct twz_identity *own = &this_thread()->task->identity;
    struct ucred *sender = &envelope->sender;
    TRY(size != sizeof *sender ? -EINVAL : copy(sender, given, size));
    if (!is_root() && (sender->pid != this_process->pid || !is_own(sender->uid, own->users) ||
                       !is_own(sender->gid, own->groups)))
        return -EPERM;
    return sender->pid <= 0 || process_find(sender->pid) == NULL ? -ESRCH : 0;
}

static long pack(const struct socket *socket, const struct message *message,
                 struct envelope *envelope)
{
    struct control header;
    for (size_t at = 0; at + sizeof header <= message->control_size;
         at += CMSG_ALIGN(header.size)) {
        const char *data = message->control + at + sizeof header;
        GET(header, message->control + at);
        if (header.size < sizeof header || header.size > message->control_size - at)
            return -EINVAL;
        const size_t size = header.size - sizeof header;
        if (socket->family == AF_INET && header.level != SOL_SOCKET)
            return LACKS("control messages on IP sockets", EINVAL);
        if (header.level != SOL_SOCKET)
            continue;
        if (header.type != SCM_RIGHTS && header.type != SCM_CREDENTIALS)
            return -EINVAL;
        if (socket->family == AF_UNIX)
            TRY(header.type == SCM_RIGHTS
                    ? pack_files(envelope, (const int *)data, size / sizeof(int))
                    : pack_credentials(envelope, data, size));
    }
    return 0;
}

static long send_message(int descriptor, const struct message *message, struct transfer *transfer,
                         int flags)
{
    struct envelope envelope = {.sender = own_identity(TWZ_REAL)};
    LOCKED;
    struct socket *socket = SOCKET_AT(descriptor);
    const bool is_addressed = message->name != NULL && message->name_size != 0;
    if (flags & (MSG_OOB | MSG_FASTOPEN))
        return LACKS("out-of-band data and TCP's fast open", EOPNOTSUPP);
    if (is_addressed && socket->family == AF_UNIX && socket->kind == SOCK_STREAM)
        return socket->connected ? -EISCONN : -EOPNOTSUPP;
    if (is_addressed && socket->kind == SOCK_DGRAM)
        TRY(get_address(socket, &envelope.address, message->name, message->name_size));
    HOLD(socket->file);
    transfer->flags = flags;
    long result = pack(socket, message, &envelope);
    if (result == 0)
        result = send_packets(socket, transfer, &envelope);
    drop_files(&envelope);
    return transfer->done != 0 ? (long)transfer->done : result;
}

/* Adds as much as fits at `*used`. */
static long put_control(struct message *message, size_t *used, int type, const void *data,
                        size_t size)
{
    const size_t room = message->control == NULL ? 0 : message->control_size - *used;
    const struct control header = {least(sizeof header + size, room), SOL_SOCKET, type};
    message->flags |= header.size < sizeof header + size ? MSG_CTRUNC : 0;
    if (room < sizeof header)
        return 0;
    PUT(message->control + *used, header);
    TRY(copy(message->control + *used + sizeof header, data, header.size - sizeof header));
    *used += least(CMSG_ALIGN(header.size), room);
    return 0;
}

static long unpack_files(struct message *message, size_t *used, const struct envelope *envelope,
                         int flags)
{
    int numbers[RIGHTS_LIMIT];
    const size_t room = message->control == NULL ? 0 : message->control_size - *used;
    const size_t fitting = (room - least(room, sizeof(struct control))) / sizeof(int);
    unsigned count = 0;
    for (; count < least(envelope->file_count, fitting); count++) {
        struct file *file = envelope->files[count];
        numbers[count] = (int)duplicate(file, 0, flags & MSG_CMSG_CLOEXEC);
        if (numbers[count] < 0)
            break;
        uses_pfs |= is_below_pfs(file->inode);
        has_locked |= file->inode->locks != NULL;
    }
    message->flags |= count < envelope->file_count ? MSG_CTRUNC : 0;
    return count == 0 ? 0 : put_control(message, used, SCM_RIGHTS, numbers, count * sizeof(int));
}

static long unpack_envelope(const struct socket *socket, struct message *message,
                            struct envelope *envelope, int flags)
{
    size_t used = 0;
    message->flags = (envelope->truncated ? MSG_TRUNC : 0) | (flags & MSG_CMSG_CLOEXEC);
    if (envelope->address.length == 0 || (socket->family == AF_INET && socket->kind == SOCK_STREAM))
        envelope->address = (struct address){0};
    TRY(put_address(envelope->address, message->name, &message->name_size));
    if (socket->options[PASSES_CREDENTIALS] && envelope->sender.pid != 0)
        TRY(put_control(message, &used, SCM_CREDENTIALS, &envelope->sender,
                        sizeof envelope->sender));
    TRY(unpack_files(message, &used, envelope, flags));
    message->control_size = used;
    return 0;
}

static long receive_message(int descriptor, struct message *message, struct transfer *transfer,
                            int flags)
{
    struct envelope envelope = {0};
    LOCKED;
    struct socket *socket = SOCKET_AT(descriptor);
    if (flags & (MSG_OOB | MSG_ERRQUEUE))
        return flags & MSG_OOB ? LACKS("out-of-band data and TCP's fast open", EINVAL) : -EAGAIN;
    HOLD(socket->file);
    transfer->flags = flags;
    long result = receive_packets(socket, transfer, &envelope);
    if (result == 0 || transfer->done != 0)
        result = unpack_envelope(socket, message, &envelope, flags);
    drop_files(&envelope);
    TRY(result);
    return (long)(flags & MSG_TRUNC && envelope.truncated ? envelope.whole : transfer->done);
}

SYSCALL(sendto, int descriptor, void *buffer, size_t size, int flags, void *to, socklen_t length)
{
    struct transfer transfer = one_buffer(buffer, size);
    return send_message(descriptor, &(struct message){to, length}, &transfer, flags);
}

SYSCALL(recvfrom, int descriptor, void *buffer, size_t size, int flags, void *from,
        socklen_t *length)
{
    struct transfer transfer = one_buffer(buffer, size);
    struct message message = {from};
    if (from != NULL)
        GET(message.name_size, length);
    const long done = TRY(receive_message(descriptor, &message, &transfer, flags));
    if (from != NULL)
        PUT(length, message.name_size);
    return done;
}

static long read_message(struct message *message, const struct message *given,
                         struct transfer *transfer)
{
    GET(*message, given);
    if (message->part_count > IOV_MAX || message->control_size > INT_MAX)
        return message->part_count > IOV_MAX ? -EMSGSIZE : -ENOBUFS;
    return transfer_start(transfer, message->parts, message->part_count);
}

SYSCALL(sendmsg, int descriptor, const struct message *given, int flags)
{
    struct message message;
    struct transfer transfer;
    TRY(read_message(&message, given, &transfer));
    return send_message(descriptor, &message, &transfer, flags);
}

SYSCALL(recvmsg, int descriptor, struct message *given, int flags)
{
    struct message message;
    struct transfer transfer;
    TRY(read_message(&message, given, &transfer));
    const long done = TRY(receive_message(descriptor, &message, &transfer, flags));
    PUT(given, message);
    return done;
}

static long repeat(int descriptor, struct counted_message *list, unsigned count, int flags,
                   uint64_t deadline, bool sends)
{
    unsigned done = 0;
    while (done < least(count, IOV_MAX)) {
        struct message *message = &list[done].message;
        long result = sends ? sys_sendmsg(descriptor, message, flags)
                            : sys_recvmsg(descriptor, message, flags & ~MSG_WAITFORONE);
        const unsigned size = result;
        if (result < 0)
            return done != 0 ? done : result;
        PUT(&list[done++].size, size);
        flags |= !sends && flags & MSG_WAITFORONE ? MSG_DONTWAIT : 0;
        if (deadline != TWZ_FOREVER && twz_now() >= deadline)
            break;
    }
    return done;
}

SYSCALL(sendmmsg, int descriptor, struct counted_message *list, unsigned count, int flags)
{
    return repeat(descriptor, list, count, flags, TWZ_FOREVER, true);
}

SYSCALL(recvmmsg, int descriptor, struct counted_message *list, unsigned count, int flags,
        const struct timespec *timeout)
{
    uint64_t deadline;
    TRY(deadline_after(timeout, &deadline));
    return repeat(descriptor, list, count, flags, deadline, false);
}
