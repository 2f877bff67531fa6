/* Local sockets: AF_UNIX, and TCP as if the machine had only a loopback interface. A connection is
 * two channels, and a listener has one that carries only its changes. */
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "../entry/task.h"
#include "../fs/file.h"

#define FIRST_FREE_PORT 32768
#define LOOPBACK_NET 127

struct address {
    socklen_t length; /* 0 if unbound */
    union {
        sa_family_t family;
        struct sockaddr_un local;
        struct sockaddr_in internet;
        char bytes[sizeof(struct sockaddr_un) + 1]; /* a path need not end in NUL */
    };
};

struct socket {
    struct file *file;
    struct socket *next_bound;
    struct socket *next_waiting; /* in a listener's queue, which starts at the listener */
    struct inode *name;          /* if it is bound to a path */
    int family, kind;
    bool listening;
    struct ucred peer_identity;
    struct address own, peer;
};

static SHARED struct socket *bound;
static SHARED uint16_t ports_given;

#define SOCKET_AT(descriptor)                                                                      \
    ({                                                                                             \
        struct socket *found = FILE_AT(descriptor)->socket;                                        \
        if (found == NULL)                                                                         \
            return -ENOTSOCK;                                                                      \
        found;                                                                                     \
    })

static bool is_connected(const struct socket *socket)
{
    return socket->file->out != NULL;
}

static long socket_read(struct file *file, struct transfer *transfer)
{
    return is_connected(file->socket) ? channel_read(file, transfer) : -ENOTCONN;
}

static long socket_write(struct file *file, struct transfer *transfer)
{
    return is_connected(file->socket) ? channel_write(file, transfer) : -ENOTCONN;
}

static unsigned socket_poll(const struct file *file)
{
    if (file->socket->listening)
        return file->socket->next_waiting != NULL ? POLLIN | POLLRDNORM : 0;
    if (!is_connected(file->socket))
        return POLLOUT | POLLHUP;
    bool no_input = file->in->writers == 0 || file->in->ended;
    bool no_output = file->out->readers == 0 || file->out->ended;
    return (channel_poll(file) & ~(POLLHUP | POLLERR)) | (no_output ? POLLOUT : 0) |
           (no_input ? POLLIN | POLLRDNORM | POLLRDHUP : 0) | (no_input && no_output ? POLLHUP : 0);
}

static void socket_close(struct file *file)
{
    struct socket *socket = file->socket;
    channel_detach(file);
    if (socket == NULL)
        return;
    for (struct socket **link = &bound; *link != NULL; link = &(*link)->next_bound) {
        if (*link == socket) {
            *link = socket->next_bound;
            break;
        }
    }
    while (socket->listening && socket->next_waiting != NULL) {
        struct socket *waiting = socket->next_waiting;
        socket->next_waiting = waiting->next_waiting;
        file_release(waiting->file);
    }
    inode_release(socket->name);
    shared_free(socket, sizeof *socket);
}

static const struct file_type socket_type = {socket_read, socket_write, socket_poll, socket_close};

static struct file *socket_new(int family, int type)
{
    struct file *file = file_new_nameless(&socket_type, S_IFSOCK, O_RDWR | (type & SOCK_NONBLOCK));
    if (file == NULL)
        return NULL;
    file->socket = shared_new(sizeof *file->socket);
    if (file->socket == NULL) {
        file_release(file);
        return NULL;
    }
    file->socket->file = file;
    file->socket->family = family;
    file->socket->kind = type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC);
    file->socket->peer_identity.pid = this_process->pid;
    return file;
}

static long join(struct file *one, struct file *other)
{
    struct channel *there = channel_new(), *back = channel_new();
    if (one == NULL || other == NULL || there == NULL || back == NULL) {
        shared_free(there, sizeof *there);
        shared_free(back, sizeof *back);
        return -ENOMEM;
    }
    there->has_messages = back->has_messages = one->socket->kind != SOCK_STREAM;
    attach_writer(one, there);
    attach_reader(other, there);
    attach_writer(other, back);
    attach_reader(one, back);
    return 0;
}

SYSCALL(socket, int family, int type)
{
    int kind = type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (family != AF_UNIX && family != AF_INET)
        return LACKS("sockets other than AF_UNIX and AF_INET", EAFNOSUPPORT);
    if (kind != SOCK_STREAM && (kind != SOCK_SEQPACKET || family != AF_UNIX))
        return LACKS("datagram sockets other than from socketpair", EPROTONOSUPPORT);
    LOCKED;
    return install(socket_new(family, type), type);
}

SYSCALL(socketpair, int family, int type, int protocol, int *out)
{
    int kind = type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (family != AF_UNIX || protocol != 0)
        return -EOPNOTSUPP;
    if (kind != SOCK_STREAM && kind != SOCK_SEQPACKET && kind != SOCK_DGRAM)
        return -EINVAL;
    LOCKED;
    struct file *one = socket_new(family, type), *other = socket_new(family, type);
    if (join(one, other) < 0) {
        file_release(one);
        file_release(other);
        return -ENOMEM;
    }
    return install_pair(one, other, type, out);
}

static long get_address(const struct socket *socket, struct address *address, const void *given,
                        socklen_t length)
{
    *address = (struct address){.length = length};
    if (length > sizeof address->local ||
        length < (socket->family == AF_INET ? sizeof address->internet : sizeof(sa_family_t) + 1))
        return -EINVAL;
    TRY(copy(address->bytes, given, length));
    if (address->family != socket->family)
        return -EAFNOSUPPORT;
    if (address->family == AF_INET)
        address->length = sizeof address->internet;
    else if (address->local.sun_path[0] != 0)
        address->length = sizeof(sa_family_t) + strlen(address->local.sun_path) + 1;
    return 0;
}

static long put_address(const struct socket *socket, struct address address, void *out,
                        socklen_t *length)
{
    socklen_t room;
    if (out == NULL)
        return 0;
    address.family = socket->family;
    if (address.length == 0)
        address.length = socket->family == AF_INET ? sizeof address.internet : sizeof(sa_family_t);
    GET(room, length);
    TRY(copy(out, address.bytes, least(room, address.length)));
    return PUT(length, address.length);
}

static bool has_path(const struct address *address)
{
    return address->family == AF_UNIX && address->local.sun_path[0] != 0;
}

static bool is_this_host(const struct address *address)
{
    uint32_t host = __builtin_bswap32(address->internet.sin_addr.s_addr);
    return address->family != AF_INET || host == INADDR_ANY || host >> 24 == LOOPBACK_NET;
}

static struct socket *bound_to(const struct address *address, const struct inode *name)
{
    struct socket *each = bound;
    for (; each != NULL; each = each->next_bound) {
        const struct address *own = &each->own;
        if (each->name == name && own->family == address->family &&
            (name != NULL ||
             (own->family == AF_INET ? own->internet.sin_port == address->internet.sin_port
                                     : own->length == address->length &&
                                           memcmp(own->bytes, address->bytes, own->length) == 0)))
            break;
    }
    return each;
}

static long bind_to(struct socket *socket, struct address address)
{
    if (address.family == AF_INET && address.internet.sin_port == 0) {
        unsigned tries = 0;
        do
            address.internet.sin_port = __builtin_bswap16(FIRST_FREE_PORT | ports_given++);
        while (bound_to(&address, NULL) != NULL && ++tries < FIRST_FREE_PORT);
    }
    if (has_path(&address)) {
        struct place place;
        TRY(resolve(AT_FDCWD, address.local.sun_path, AT_SYMLINK_NOFOLLOW, &place));
        TRY(place.inode != NULL ? -EADDRINUSE : create_at(&place, S_IFSOCK | 0777, NULL));
        socket->name = inode_hold(place.inode);
    } else if (bound_to(&address, NULL) != NULL) {
        return -EADDRINUSE;
    }
    socket->own = address;
    socket->next_bound = bound;
    bound = socket;
    return 0;
}

static long bind_if_unbound(struct socket *socket)
{
    const struct address any = {
        .length = sizeof any.internet,
        .internet = {AF_INET, .sin_addr = {__builtin_bswap32(INADDR_LOOPBACK)}},
    };
    return socket->family == AF_INET && socket->own.length == 0 ? bind_to(socket, any) : 0;
}

SYSCALL(bind, int descriptor, const void *given, socklen_t length)
{
    struct address address;
    LOCKED;
    struct socket *socket = SOCKET_AT(descriptor);
    TRY(get_address(socket, &address, given, length));
    if (socket->own.length != 0)
        return -EINVAL;
    return is_this_host(&address) ? bind_to(socket, address) : -EADDRNOTAVAIL;
}

SYSCALL(listen, int descriptor)
{
    LOCKED;
    struct socket *socket = SOCKET_AT(descriptor);
    TRY(bind_if_unbound(socket));
    if (socket->own.length == 0 || is_connected(socket))
        return -EINVAL;
    if (!socket->listening) {
        struct channel *arrivals = channel_new();
        if (arrivals == NULL)
            return -ENOMEM;
        attach_reader(socket->file, arrivals);
        socket->listening = true;
    }
    return 0;
}

/* A listener's queue has no limit, so this never waits. */
SYSCALL(connect, int descriptor, const void *given, socklen_t length)
{
    struct address address;
    struct inode *name = NULL;
    LOCKED;
    struct socket *socket = SOCKET_AT(descriptor);
    TRY(get_address(socket, &address, given, length));
    if (socket->file->in != NULL)
        return -EISCONN;
    if (!is_this_host(&address))
        return -ENETUNREACH;
    if (has_path(&address))
        TRY(look_up(AT_FDCWD, address.local.sun_path, 0, &name));
    struct socket *listener = bound_to(&address, name), *last = listener;
    if (listener == NULL || !listener->listening)
        return -ECONNREFUSED;
    if (listener->kind != socket->kind)
        return -EPROTOTYPE;
    TRY(bind_if_unbound(socket));
    struct file *served = socket_new(socket->family, socket->kind);
    if (join(socket->file, served) < 0) {
        file_release(served);
        return -ENOMEM;
    }
    socket->peer = served->socket->own = name != NULL ? listener->own : address;
    socket->peer_identity = listener->peer_identity;
    served->socket->peer = socket->own;
    while (last->next_waiting != NULL)
        last = last->next_waiting;
    last->next_waiting = served->socket;
    channel_changed(listener->file->in);
    return 0;
}

SYSCALL(accept4, int descriptor, void *out, socklen_t *length, int flags)
{
    LOCKED;
    struct socket *listener = SOCKET_AT(descriptor);
    if (!listener->listening)
        return -EINVAL;
    HOLD(listener->file);
    while (listener->next_waiting == NULL)
        TRY(channel_await(listener->file->in, listener->file, 0));
    struct socket *served = listener->next_waiting;
    TRY(put_address(served, served->peer, out, length));
    listener->next_waiting = served->next_waiting;
    served->next_waiting = NULL;
    served->file->flags |= flags & SOCK_NONBLOCK;
    return install(served->file, flags);
}

SYSCALL(accept, int descriptor, void *out, socklen_t *length)
{
    return sys_accept4(descriptor, out, length, 0);
}

SYSCALL(getsockname, int descriptor, void *out, socklen_t *length)
{
    LOCKED;
    const struct socket *socket = SOCKET_AT(descriptor);
    return put_address(socket, socket->own, out, length);
}

SYSCALL(getpeername, int descriptor, void *out, socklen_t *length)
{
    LOCKED;
    const struct socket *socket = SOCKET_AT(descriptor);
    return is_connected(socket) ? put_address(socket, socket->peer, out, length) : -ENOTCONN;
}

SYSCALL(shutdown, int descriptor, int how)
{
    LOCKED;
    const struct socket *socket = SOCKET_AT(descriptor);
    if (how != SHUT_RD && how != SHUT_WR && how != SHUT_RDWR)
        return -EINVAL;
    if (!is_connected(socket))
        return -ENOTCONN;
    socket->file->in->ended |= how != SHUT_WR;
    socket->file->out->ended |= how != SHUT_RD;
    channel_changed(socket->file->in);
    channel_changed(socket->file->out);
    return 0;
}

static long exchange(int descriptor, struct transfer *transfer, int flags, bool sending)
{
    LOCKED;
    struct file *file = SOCKET_AT(descriptor)->file;
    if (flags & MSG_OOB)
        return LACKS("out-of-band data", EOPNOTSUPP);
    HOLD(file);
    transfer->flags = flags;
    long result = sending ? socket_write(file, transfer) : socket_read(file, transfer);
    return transfer->done != 0 ? (long)transfer->done : result;
}

SYSCALL(sendto, int descriptor, void *buffer, size_t size, int flags)
{
    struct transfer transfer = one_buffer(buffer, size);
    return exchange(descriptor, &transfer, flags, true);
}

SYSCALL(recvfrom, int descriptor, void *buffer, size_t size, int flags, void *from,
        socklen_t *length)
{
    struct transfer transfer = one_buffer(buffer, size);
    long done = TRY(exchange(descriptor, &transfer, flags, false));
    if (from != NULL)
        TRY(clear(length, sizeof *length));
    return done;
}

SYSCALL(sendmsg, int descriptor, const struct msghdr *given, int flags)
{
    struct msghdr message;
    struct transfer transfer;
    GET(message, given);
    if (message.msg_controllen != 0)
        return LACKS("control messages on sockets", EINVAL);
    TRY(transfer_start(&transfer, message.msg_iov, message.msg_iovlen));
    return exchange(descriptor, &transfer, flags, true);
}

SYSCALL(recvmsg, int descriptor, struct msghdr *given, int flags)
{
    struct msghdr message;
    struct transfer transfer;
    GET(message, given);
    TRY(transfer_start(&transfer, message.msg_iov, message.msg_iovlen));
    long done = TRY(exchange(descriptor, &transfer, flags, false));
    message.msg_namelen = message.msg_controllen = 0;
    message.msg_flags = transfer.flags & MSG_TRUNC;
    PUT(given, message);
    return done;
}

/* Most options tune a network, and there is none. */
SYSCALL(setsockopt, int descriptor, int level, int option)
{
    LOCKED;
    SOCKET_AT(descriptor);
    if (level == SOL_SOCKET && (option == SO_RCVTIMEO || option == SO_SNDTIMEO))
        return LACKS("timeouts on sockets", ENOPROTOOPT);
    return 0;
}

SYSCALL(getsockopt, int descriptor, int level, int option, void *out, socklen_t *length)
{
    LOCKED;
    const struct socket *socket = SOCKET_AT(descriptor);
    socklen_t size;
    int value = 0;
    GET(size, length);
    switch (level == SOL_SOCKET ? option : -1) {
    case SO_PEERCRED:
        size = least(size, sizeof socket->peer_identity);
        TRY(copy(out, &socket->peer_identity, size));
        return PUT(length, size);
    case SO_TYPE:
        value = socket->kind;
        break;
    case SO_ACCEPTCONN:
        value = socket->listening;
        break;
    case SO_SNDBUF:
    case SO_RCVBUF:
        value = CHANNEL_SIZE;
        break;
    case SO_ERROR:
        break;
    default:
        return LACKS("reading most socket options", ENOPROTOOPT);
    }
    size = least(size, sizeof value);
    TRY(copy(out, &value, size));
    return PUT(length, size);
}
