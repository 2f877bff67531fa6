/* setsockopt and getsockopt. */
#include <netinet/tcp.h>

#include "socket.h"

#define SMALLEST_BUFFER 4608

/* After the first five, they tune a network that is not there, so they are only kept. */
static const struct option {
    int level, name, first;
    enum { FLAG, NUMBER, BUFFER } form;
} options[] = {
    [REUSES_ADDRESS] = {SOL_SOCKET, SO_REUSEADDR},
    [REUSES_PORT] = {SOL_SOCKET, SO_REUSEPORT},
    [PASSES_CREDENTIALS] = {SOL_SOCKET, SO_PASSCRED},
    [SEND_BUFFER] = {SOL_SOCKET, SO_SNDBUF, DEFAULT_BUFFER, BUFFER},
    [RECEIVE_BUFFER] = {SOL_SOCKET, SO_RCVBUF, DEFAULT_BUFFER, BUFFER},
    {SOL_SOCKET, SO_KEEPALIVE},
    {SOL_SOCKET, SO_BROADCAST},
    {SOL_SOCKET, SO_DONTROUTE},
    {SOL_SOCKET, SO_OOBINLINE},
    {SOL_SOCKET, SO_PRIORITY, 0, NUMBER},
    {SOL_IP, IP_TOS, 0, NUMBER},
    {SOL_IP, IP_TTL, 64, NUMBER},
    {SOL_TCP, TCP_NODELAY},
    {SOL_TCP, TCP_CORK},
    {SOL_TCP, TCP_QUICKACK, 1},
    {SOL_TCP, TCP_KEEPIDLE, 7200, NUMBER},
    {SOL_TCP, TCP_KEEPINTVL, 75, NUMBER},
    {SOL_TCP, TCP_KEEPCNT, 9, NUMBER},
    {SOL_TCP, TCP_USER_TIMEOUT, 0, NUMBER},
    {SOL_TCP, TCP_DEFER_ACCEPT, 0, NUMBER},
};
_Static_assert(sizeof options / sizeof *options == OPTION_COUNT, "each has its place");

void options_start(struct socket *socket)
{
    for (int n = 0; n < OPTION_COUNT; n++)
        socket->options[n] = options[n].first;
}

uint64_t socket_deadline(const struct socket *socket, bool sends)
{
    const struct timeval time = socket->timeouts[sends];
    const struct timespec span = {time.tv_sec, time.tv_usec * 1000};
    uint64_t deadline = TWZ_FOREVER;
    if (span.tv_sec != 0 || span.tv_nsec != 0)
        deadline_after(&span, &deadline);
    return deadline;
}

static long find_option(const struct socket *socket, int level, int name)
{
    if (level != SOL_SOCKET && socket->family == AF_UNIX)
        return -EOPNOTSUPP;
    if (level == SOL_TCP && socket->kind != SOCK_STREAM)
        return -ENOPROTOOPT;
    for (int n = 0; n < OPTION_COUNT; n++) {
        if (options[n].level == level && options[n].name == name)
            return n;
    }
    return LACKS("a socket option", ENOPROTOOPT);
}

static long set_timeout(struct timeval *kept, const void *given, size_t size)
{
    struct timeval time;
    TRY(size < sizeof time ? -EINVAL : copy(&time, given, sizeof time));
    if ((uint64_t)time.tv_usec >= 1000000)
        return -EDOM;
    *kept = time.tv_sec < 0 ? (struct timeval){0, 1} : time;
    return 0;
}

SYSCALL(setsockopt, int descriptor, int level, int name, const void *given, int size)
{
    LOCKED;
    struct socket *socket = SOCKET_AT(descriptor);
    int value;
    TRY(size < (int)sizeof value ? -EINVAL : copy(&value, given, sizeof value));
    switch (level == SOL_SOCKET ? name : -1) {
    case SO_RCVTIMEO:
    case SO_SNDTIMEO:
        return set_timeout(&socket->timeouts[name == SO_SNDTIMEO], given, size);
    case SO_LINGER:
        return size < (int)sizeof socket->linger
                   ? -EINVAL
                   : copy(&socket->linger, given, sizeof socket->linger);
    case SO_TYPE:
    case SO_DOMAIN:
    case SO_PROTOCOL:
    case SO_ERROR:
    case SO_ACCEPTCONN:
        return -ENOPROTOOPT;
    default:
        break;
    }
    const long place = TRY(find_option(socket, level, name));
    /* Linux doubles a buffer's size, to allow for its own bookkeeping. */
    if (options[place].form == BUFFER)
        value = (int)most(2 * least((unsigned)value, DEFAULT_BUFFER), SMALLEST_BUFFER);
    socket->options[place] = options[place].form == FLAG ? value != 0 : value;
    return 0;
}

static long give_value(void *out, int *length, const void *value, size_t size)
{
    int room;
    GET(room, length);
    if (room < 0)
        return -EINVAL;
    room = (int)least(room, size);
    TRY(copy(out, value, room));
    return PUT(length, room);
}

SYSCALL(getsockopt, int descriptor, int level, int name, void *out, int *length)
{
    LOCKED;
    struct socket *socket = SOCKET_AT(descriptor);
    int value;
    switch (level == SOL_SOCKET ? name : -1) {
    case SO_PEERCRED:
        return give_value(out, length, &socket->peer_identity, sizeof socket->peer_identity);
    case SO_RCVTIMEO:
    case SO_SNDTIMEO:
        return give_value(out, length, &socket->timeouts[name == SO_SNDTIMEO],
                          sizeof(struct timeval));
    case SO_LINGER:
        return give_value(out, length, &socket->linger, sizeof socket->linger);
    case SO_TYPE:
        value = socket->kind;
        break;
    case SO_DOMAIN:
        value = socket->family;
        break;
    case SO_PROTOCOL:
        value = socket->family == AF_UNIX     ? 0
                : socket->kind == SOCK_STREAM ? IPPROTO_TCP
                                              : IPPROTO_UDP;
        break;
    case SO_ACCEPTCONN:
        value = socket->listening;
        break;
    case SO_ERROR:
        value = (int)-take_error(socket);
        break;
    default:
        value = socket->options[TRY(find_option(socket, level, name))];
    }
    return give_value(out, length, &value, sizeof value);
}
