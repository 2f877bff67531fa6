/* A socket's queue. A stream's packets may be read in parts or several at once. */
#include "socket.h"

#define STREAM_PACKET (0x8000 - sizeof(struct packet))
#define UDP_LIMIT 65507
#define LOCAL_OVERHEAD 32 /* of a datagram, within the send buffer */
#define SMALLEST_COST 256

struct packet {
    struct packet *next;
    size_t size, taken;
    struct envelope envelope;
    char data[];
};

static SHARED struct event drained;

static size_t cost_of(const struct packet *packet)
{
    return most(packet->size, SMALLEST_COST);
}

bool has_room_at(const struct socket *sender, const struct socket *receiver)
{
    const int size = sender->family == AF_UNIX ? sender->options[SEND_BUFFER]
                                               : receiver->options[RECEIVE_BUFFER];
    return receiver->queued < (size_t)size;
}

long await_room(const struct socket *socket, int flags, uint64_t deadline)
{
    if (socket->file->flags & O_NONBLOCK || flags & MSG_DONTWAIT)
        return -EAGAIN;
    long result = await(&drained, deadline);
    return result == -ETIMEDOUT ? -EAGAIN : result;
}

void room_made(void)
{
    announce(&drained);
}

static void drop_first(struct socket *socket)
{
    struct packet *packet = socket->first;
    socket->first = packet->next;
    socket->queued -= cost_of(packet);
    drop_files(&packet->envelope);
    shared_free(packet, sizeof *packet + packet->size);
}

void drop_packets(struct socket *socket)
{
    while (socket->first != NULL)
        drop_first(socket);
}

long socket_waiting(const struct file *file)
{
    const struct socket *socket = file->socket;
    size_t size = 0;
    for (const struct packet *each = socket->first; each != NULL; each = each->next) {
        size += each->size - each->taken;
        if (socket->kind == SOCK_DGRAM)
            break;
    }
    return socket->listening ? -EINVAL : (long)size;
}

static long deliver(const struct socket *sender, struct socket *receiver, struct transfer *transfer,
                    size_t size, struct envelope *envelope)
{
    struct transfer attempt = *transfer;
    struct packet *packet = shared_new_untouched(sizeof *packet + size);
    long result = packet == NULL || clear(packet, sizeof *packet) < 0
                      ? -ENOBUFS
                      : gather(&attempt, packet->data, size);
    if (result < 0) {
        shared_free(packet, sizeof *packet + size);
        return result == -ENOSPC ? -ENOBUFS : result;
    }
    *transfer = attempt;
    packet->size = size;
    packet->envelope = *envelope;
    struct address *from = &packet->envelope.address;
    *from = sender->own;
    if (sender->family == AF_INET && from->internet.sin_addr.s_addr == INADDR_ANY)
        from->internet.sin_addr.s_addr = __builtin_bswap32(INADDR_LOOPBACK);
    envelope->file_count = 0;
    *(receiver->first == NULL ? &receiver->first : &receiver->last->next) = packet;
    receiver->last = packet;
    receiver->queued += cost_of(packet);
    source_changed(&receiver->source, POLLIN);
    return 0;
}

static long discard(struct transfer *transfer)
{
    transfer->done += transfer->left;
    transfer->left = 0;
    return 0;
}

static long broken(const struct socket *socket, const struct transfer *transfer)
{
    if (!(transfer->flags & MSG_NOSIGNAL) && transfer->done == 0 && socket->kind == SOCK_STREAM)
        raise_signal(SIGPIPE);
    return -EPIPE;
}

static long send_connected(struct socket *socket, struct transfer *transfer,
                           struct envelope *envelope)
{
    const uint64_t deadline = socket_deadline(socket, true);
    const bool is_stream = socket->kind == SOCK_STREAM, is_tcp = socket->family == AF_INET;
    if (!socket->connected && !is_tcp)
        return -ENOTCONN;
    for (bool unsent = true; unsent;) {
        if (is_tcp && socket->error != 0 && socket->error != EPIPE && transfer->done == 0)
            return take_error(socket);
        if (socket->no_output || !socket->connected) {
            socket->error = socket->error == EPIPE ? 0 : socket->error;
            return broken(socket, transfer);
        }
        if (is_stream && transfer->left == 0)
            break;
        if (socket->peer == NULL) { /* which answers with a reset */
            reset_connection(socket, EPIPE);
            return discard(transfer);
        }
        if (has_room_at(socket, socket->peer)) {
            const size_t size = is_stream ? least(transfer->left, STREAM_PACKET) : transfer->left;
            TRY(deliver(socket, socket->peer, transfer, size, envelope));
            unsent = transfer->left != 0;
        } else {
            TRY(source_await(socket->file, transfer->flags, deadline));
        }
    }
    return 0;
}

/* UDP drops what nobody takes, and tells only a connected sender of a closed port. */
static long send_udp(struct socket *socket, struct transfer *transfer, struct envelope *envelope)
{
    struct address address = envelope->address.length != 0 ? envelope->address : socket->remote;
    struct socket *receiver;
    if (envelope->address.length == 0 && !socket->connected)
        return -EDESTADDRREQ;
    if (transfer->flags & MSG_MORE)
        return LACKS("MSG_MORE on UDP", EOPNOTSUPP);
    if (address.internet.sin_port == 0 || transfer->left > UDP_LIMIT)
        return address.internet.sin_port == 0 ? -EINVAL : -EMSGSIZE;
    TRY(take_error(socket));
    TRY(bind_if_unbound(socket, false));
    TRY(find_receiver(socket, &address, &receiver));
    if (receiver != NULL && has_room_at(socket, receiver))
        return deliver(socket, receiver, transfer, transfer->left, envelope);
    if (receiver == NULL && socket->connected) {
        socket->error = ECONNREFUSED;
        source_changed(&socket->source, POLLIN | POLLOUT);
    }
    return discard(transfer);
}

static long send_datagram(struct socket *socket, struct transfer *transfer,
                          struct envelope *envelope)
{
    const uint64_t deadline = socket_deadline(socket, true);
    for (;;) {
        struct socket *receiver = socket->peer;
        if (envelope->address.length != 0)
            TRY(find_receiver(socket, &envelope->address, &receiver));
        else if (!socket->connected)
            return -ENOTCONN;
        if (receiver == NULL) {
            socket->connected &= envelope->address.length != 0;
            return -ECONNREFUSED;
        }
        if (receiver->no_input || (receiver->connected && receiver->peer != socket))
            return receiver->no_input ? -EPIPE : -EPERM;
        if (has_room_at(socket, receiver))
            return deliver(socket, receiver, transfer, transfer->left, envelope);
        TRY(await_room(socket, transfer->flags, deadline));
    }
}

long send_packets(struct socket *socket, struct transfer *transfer, struct envelope *envelope)
{
    if (socket->family == AF_UNIX && socket->kind != SOCK_STREAM &&
        transfer->left > (size_t)socket->options[SEND_BUFFER] - LOCAL_OVERHEAD)
        return -EMSGSIZE;
    if (socket->kind != SOCK_DGRAM)
        return send_connected(socket, transfer, envelope);
    if (socket->no_output)
        return -EPIPE;
    return (socket->family == AF_INET ? send_udp : send_datagram)(socket, transfer, envelope);
}

static void take_envelope(struct packet *packet, bool peeks, struct envelope *envelope)
{
    const size_t size = packet->envelope.file_count * sizeof(struct file *);
    *envelope = packet->envelope;
    if (!peeks || size == 0) {
        packet->envelope.file_count = 0;
        return;
    }
    envelope->files = (struct file **)shared_new(size);
    envelope->file_count = envelope->files == NULL ? 0 : envelope->file_count;
    for (unsigned n = 0; n < envelope->file_count; n++)
        (envelope->files[n] = packet->envelope.files[n])->uses++;
}

static void tell_senders(struct socket *socket)
{
    room_made();
    for (struct socket *each = socket->kind == SOCK_DGRAM ? all_sockets : socket->peer;
         each != NULL; each = socket->kind == SOCK_DGRAM ? each->next : NULL) {
        if (each->peer == socket)
            source_changed(&each->source, POLLOUT);
    }
}

static long read_datagram(struct socket *socket, struct transfer *transfer,
                          struct envelope *envelope)
{
    struct packet *packet = socket->first;
    const size_t size = least(packet->size, transfer->left);
    long result = scatter(transfer, packet->data, size);
    take_envelope(packet, transfer->flags & MSG_PEEK, envelope);
    envelope->whole = packet->size;
    envelope->truncated = size < packet->size;
    if (!(transfer->flags & MSG_PEEK))
        drop_first(socket);
    return result;
}

/* Gives 1 where a read must stop: after descriptors, or before another sender's bytes. */
static long read_stream(struct socket *socket, struct transfer *transfer, struct envelope *envelope)
{
    const bool peeks = transfer->flags & MSG_PEEK;
    for (struct packet *packet = socket->first; packet != NULL && transfer->left != 0;) {
        const size_t size = least(packet->size - packet->taken, transfer->left);
        if (transfer->done != 0 && socket->options[PASSES_CREDENTIALS] &&
            memcmp(&envelope->sender, &packet->envelope.sender, sizeof envelope->sender) != 0)
            return 1;
        struct transfer attempt = *transfer;
        if (transfer->flags & MSG_TRUNC && socket->family == AF_INET) {
            attempt.done += size;
            attempt.left -= size;
        } else {
            TRY(scatter(&attempt, packet->data + packet->taken, size));
        }
        *transfer = attempt;
        take_envelope(packet, peeks, envelope);
        packet->taken += peeks ? 0 : size;
        const bool is_spent = packet->taken == packet->size;
        packet = packet->next;
        if (is_spent)
            drop_first(socket);
        if (envelope->file_count != 0)
            return 1;
    }
    return peeks || !(transfer->flags & MSG_WAITALL) || transfer->left == 0;
}

long receive_packets(struct socket *socket, struct transfer *transfer, struct envelope *envelope)
{
    const uint64_t deadline = socket_deadline(socket, false);
    const bool is_stream = socket->kind == SOCK_STREAM;
    for (;;) {
        if (socket->first != NULL && (is_stream || socket->error == 0)) {
            const bool was_full = socket->peer == NULL || !has_room_at(socket->peer, socket);
            long result = (is_stream ? read_stream : read_datagram)(socket, transfer, envelope);
            if (was_full || socket->kind == SOCK_DGRAM)
                tell_senders(socket);
            if (result != 0 || !is_stream)
                return result < 0 ? result : 0;
        }
        if (socket->error != 0 && socket->error != EPIPE)
            return transfer->done != 0 ? 0 : take_error(socket);
        if (socket->kind != SOCK_DGRAM && !socket->connected)
            return socket->family == AF_UNIX && is_stream ? -EINVAL : -ENOTCONN;
        if (socket->no_input || (is_stream && transfer->left == 0))
            return 0;
        TRY(source_await(socket->file, transfer->flags, deadline));
    }
}

long socket_read(struct file *file, struct transfer *transfer)
{
    struct envelope envelope = {0};
    long result = transfer->left == 0 ? 0 : receive_packets(file->socket, transfer, &envelope);
    drop_files(&envelope);
    return result;
}

long socket_write(struct file *file, struct transfer *transfer)
{
    struct envelope envelope = {.sender = own_identity(TWZ_REAL)};
    return send_packets(file->socket, transfer, &envelope);
}
