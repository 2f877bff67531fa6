/* A socket's life: making, connecting and closing it. */
#include "socket.h"

#define TYPE_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)
#define BACKLOG_LIMIT 4096

SHARED struct socket *all_sockets;

static unsigned socket_poll(const struct file *file)
{
    const struct socket *socket = file->socket;
    if (socket->listening)
        return socket->next_waiting != NULL ? POLLIN | POLLRDNORM : 0;
    const bool is_loose = socket->kind != SOCK_DGRAM && !socket->connected;
    const bool may_send = socket->peer == NULL || has_room_at(socket, socket->peer) ||
                          (socket->no_output && socket->family == AF_INET);
    return (socket->first != NULL ? POLLIN | POLLRDNORM : 0) | (socket->error != 0 ? POLLERR : 0) |
           (socket->no_input ? POLLIN | POLLRDNORM | POLLRDHUP : 0) |
           (may_send ? POLLOUT | POLLWRNORM : 0) |
           (is_loose || (socket->no_input && socket->no_output) ? POLLHUP : 0);
}

void reset_connection(struct socket *socket, int error)
{
    socket->error = error;
    socket->no_input = socket->no_output = true;
    source_changed(&socket->source, POLLIN | POLLOUT);
}

/* TCP's peer learns only that nothing more comes, until it sends. */
static void part_from(const struct socket *closing, struct socket *peer)
{
    const bool aborts =
        closing->family == AF_INET && closing->linger.l_onoff && closing->linger.l_linger == 0;
    peer->peer = NULL;
    if (closing->kind == SOCK_DGRAM)
        source_changed(&peer->source, POLLOUT);
    else if (closing->first != NULL || aborts || (closing->accepted && closing->connecting))
        reset_connection(peer, ECONNRESET);
    else if (closing->family == AF_UNIX)
        reset_connection(peer, 0);
    peer->no_input |= closing->kind != SOCK_DGRAM;
    source_changed(&peer->source, closing->kind == SOCK_DGRAM ? 0 : POLLIN | POLLOUT);
}

static void socket_close(struct file *file)
{
    struct socket *socket = file->socket;
    if (socket == NULL)
        return;
    for (struct socket **link = &all_sockets, *each; (each = *link) != NULL;) {
        if (each == socket) {
            *link = socket->next;
            continue;
        }
        if (each->peer == socket)
            part_from(socket, each);
        link = &each->next;
    }
    while (socket->listening && socket->next_waiting != NULL) {
        struct socket *waiting = socket->next_waiting;
        socket->next_waiting = waiting->next_waiting;
        file_release(waiting->file);
    }
    drop_packets(socket);
    room_made();
    inode_release(socket->name);
    shared_free(socket, sizeof *socket);
}

const struct file_type socket_type = {socket_read, socket_write, socket_poll, socket_close,
                                      socket_waiting};

static struct file *socket_new(int family, int type)
{
    struct file *file =
        file_new_nameless(&socket_type, S_IFSOCK, O_RDWR | (type & SOCK_NONBLOCK), NULL);
    struct socket *socket = file == NULL ? NULL : shared_new(sizeof *socket);
    if (socket == NULL) {
        file_release(file);
        return NULL;
    }
    file->socket = socket;
    file->source = &socket->source;
    socket->file = file;
    socket->family = socket->own.family = socket->remote.family = family;
    socket->kind = (type & ~TYPE_FLAGS) == SOCK_RAW ? SOCK_DGRAM : type & ~TYPE_FLAGS;
    socket->peer_identity = (struct ucred){0, KEEP_ID, KEEP_ID};
    socket->next = all_sockets;
    all_sockets = socket;
    options_start(socket);
    return file;
}

static void join(struct socket *one, struct socket *other)
{
    one->peer = other;
    other->peer = one;
    one->connected = other->connected = true;
    if (one->family == AF_UNIX)
        one->peer_identity = other->peer_identity = own_identity(TWZ_EFFECTIVE);
}

static long check_kind(int family, int type, int protocol)
{
    const int kind = type & ~TYPE_FLAGS;
    if ((unsigned)kind > SOCK_PACKET)
        return -EINVAL;
    if (family != AF_UNIX && family != AF_INET)
        return LACKS("sockets other than AF_UNIX and AF_INET", EAFNOSUPPORT);
    if (family == AF_UNIX && protocol != 0 && protocol != PF_UNIX)
        return -EPROTONOSUPPORT;
    if (family == AF_INET && kind == SOCK_RAW)
        return LACKS("raw sockets", EPERM);
    if (kind != SOCK_STREAM && kind != SOCK_DGRAM &&
        (family != AF_UNIX || (kind != SOCK_SEQPACKET && kind != SOCK_RAW)))
        return -ESOCKTNOSUPPORT;
    if (family == AF_INET && protocol != 0 &&
        protocol != (kind == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP))
        return -EPROTONOSUPPORT;
    return 0;
}

SYSCALL(socket, int family, int type, int protocol)
{
    TRY(check_kind(family, type, protocol));
    LOCKED;
    return install(socket_new(family, type), type);
}

SYSCALL(socketpair, int family, int type, int protocol, int *out)
{
    TRY(check_kind(family, type, protocol));
    if (family != AF_UNIX)
        return -EOPNOTSUPP;
    LOCKED;
    struct file *one = socket_new(family, type), *other = socket_new(family, type);
    if (one == NULL || other == NULL) {
        file_release(one);
        file_release(other);
        return -ENOMEM;
    }
    join(one->socket, other->socket);
    return install_pair(one, other, type, out);
}

SYSCALL(listen, int descriptor, unsigned backlog)
{
    LOCKED;
    struct socket *socket = SOCKET_AT(descriptor);
    if (socket->kind == SOCK_DGRAM)
        return -EOPNOTSUPP;
    if (socket->connected || (socket->family == AF_UNIX && socket->own.length == 0))
        return -EINVAL;
    TRY(bind_if_unbound(socket, false));
    struct address own = socket->own;
    struct socket *rival = NULL;
    if (socket->family == AF_INET && !socket->listening)
        TRY(find_receiver(socket, &own, &rival));
    if (rival != NULL && !(rival->options[REUSES_PORT] && socket->options[REUSES_PORT]))
        return -EADDRINUSE;
    socket->listening = true;
    socket->backlog = least(backlog, BACKLOG_LIMIT);
    if (socket->family == AF_UNIX)
        socket->peer_identity = own_identity(TWZ_EFFECTIVE);
    return 0;
}

static long aim_datagrams(struct socket *socket, struct address address)
{
    struct socket *receiver;
    TRY(find_receiver(socket, &address, &receiver));
    if (socket->family == AF_UNIX && receiver == NULL)
        return -ECONNREFUSED;
    if (socket->family == AF_UNIX && receiver->connected && receiver->peer != socket)
        return -EPERM;
    TRY(bind_if_unbound(socket, true));
    socket->peer = socket->family == AF_UNIX ? receiver : NULL;
    socket->remote = socket->family == AF_UNIX ? receiver->own : address;
    socket->connected = true;
    return 0;
}

static long enter_queue(struct socket *socket, struct socket *listener, struct address address)
{
    TRY(bind_if_unbound(socket, true));
    struct file *file = socket_new(socket->family, socket->kind);
    if (file == NULL)
        return -ENOMEM;
    struct socket *served = file->socket, *last = listener;
    join(socket, served);
    socket->remote = served->own = socket->family == AF_UNIX ? listener->own : address;
    socket->peer_identity = listener->peer_identity;
    socket->no_input = socket->no_output = false;
    served->remote = socket->own;
    served->accepted = served->connecting = true;
    served->linger = listener->linger;
    memcpy(served->options, listener->options, sizeof served->options);
    while (last->next_waiting != NULL)
        last = last->next_waiting;
    last->next_waiting = served;
    listener->waiting++;
    source_changed(&listener->source, POLLIN);
    source_changed(&socket->source, POLLOUT);
    return 0;
}

static long connect_stream(struct socket *socket, struct address address)
{
    const uint64_t deadline = socket_deadline(socket, true);
    struct socket *listener;
    for (;;) {
        if (socket->connected || socket->listening)
            return socket->listening && socket->family == AF_UNIX ? -EINVAL : -EISCONN;
        TRY(find_receiver(socket, &address, &listener));
        if (listener == NULL || !listener->listening)
            return -ECONNREFUSED;
        /* TCP would try again until there is room, so its queue has no limit here. */
        if (socket->family == AF_INET || listener->waiting <= listener->backlog)
            return enter_queue(socket, listener, address);
        TRY(await_room(socket, 0, deadline));
    }
}

SYSCALL(connect, int descriptor, const void *given, socklen_t length)
{
    struct address address;
    sa_family_t family;
    LOCKED;
    struct socket *socket = SOCKET_AT(descriptor);
    TRY(length < sizeof family ? -EINVAL : copy(&family, given, sizeof family));
    if (family == AF_UNSPEC && socket->kind == SOCK_DGRAM) {
        socket->connected = false;
        socket->peer = NULL;
        return 0;
    }
    TRY(get_address(socket, &address, given, length));
    if (socket->kind == SOCK_DGRAM)
        return aim_datagrams(socket, address);
    if (socket->connecting) {
        socket->connecting = false;
        return socket->connected ? 0 : socket->error != 0 ? take_error(socket) : -ECONNABORTED;
    }
    HOLD(socket->file);
    long result = connect_stream(socket, address);
    if (socket->family == AF_UNIX || !(held->flags & O_NONBLOCK) ||
        (result != 0 && result != -ECONNREFUSED))
        return result;
    /* Linux tells the outcome only afterwards, even on the loopback interface. */
    socket->connecting = true;
    if (result != 0)
        reset_connection(socket, ECONNREFUSED);
    return -EINPROGRESS;
}

SYSCALL(accept4, int descriptor, void *out, socklen_t *length, int flags)
{
    if (flags & ~TYPE_FLAGS)
        return -EINVAL;
    LOCKED;
    struct socket *listener = SOCKET_AT(descriptor);
    const uint64_t deadline = socket_deadline(listener, false);
    if (listener->kind == SOCK_DGRAM)
        return -EOPNOTSUPP;
    HOLD(listener->file);
    while (listener->listening && listener->next_waiting == NULL)
        TRY(listener->no_input ? -EINVAL : source_await(held, 0, deadline));
    if (!listener->listening)
        return -EINVAL;
    struct socket *served = listener->next_waiting;
    TRY(put_address(served->remote, out, length));
    served->file->uses++; /* so that it stays in the queue if no descriptor is free */
    const long number = TRY(install(served->file, flags));
    served->file->uses--;
    served->file->flags |= flags & SOCK_NONBLOCK;
    listener->next_waiting = served->next_waiting;
    listener->waiting--;
    served->next_waiting = NULL;
    served->connecting = false;
    room_made();
    return number;
}

SYSCALL(accept, int descriptor, void *out, socklen_t *length)
{
    return sys_accept4(descriptor, out, length, 0);
}

SYSCALL(shutdown, int descriptor, int how)
{
    LOCKED;
    struct socket *socket = SOCKET_AT(descriptor), *peer = socket->peer;
    if (how != SHUT_RD && how != SHUT_WR && how != SHUT_RDWR)
        return -EINVAL;
    if (socket->family == AF_INET && !socket->connected && !socket->listening)
        return -ENOTCONN;
    socket->no_input |= how != SHUT_WR;
    socket->no_output |= how != SHUT_RD;
    source_changed(&socket->source, POLLIN | POLLOUT);
    if (peer != NULL && socket->kind != SOCK_DGRAM) {
        peer->no_input |= socket->no_output;
        peer->no_output |= socket->no_input && socket->family == AF_UNIX;
        source_changed(&peer->source, POLLIN | POLLOUT);
    }
    return 0;
}
