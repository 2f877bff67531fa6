/* The addresses of sockets: binding one, and finding who has it. */
#include "../fs/pfs.h"
#include "socket.h"

#define FIRST_FREE_PORT 32768
#define FREE_PORTS 28232
#define FIRST_USER_PORT 1024
#define LOOPBACK_NET 127
#define LOOPBACK __builtin_bswap32(INADDR_LOOPBACK)
#define AUTOMATIC_DIGITS 5

static SHARED uint32_t names_given;

long get_address(const struct socket *socket, struct address *address, const void *given,
                 socklen_t length)
{
    const bool is_local = socket->family == AF_UNIX;
    *address = (struct address){.length = is_local ? length : sizeof address->internet};
    if (length > (is_local ? sizeof address->local : sizeof(struct sockaddr_storage)) ||
        length < (is_local ? sizeof(sa_family_t) + 1 : sizeof address->internet))
        return -EINVAL;
    TRY(copy(address->bytes, given, address->length));
    if (address->family != socket->family)
        return is_local ? -EINVAL : -EAFNOSUPPORT;
    if (!is_local)
        memset(address->internet.sin_zero, 0, sizeof address->internet.sin_zero);
    else if (address->local.sun_path[0] != 0)
        address->length = sizeof(sa_family_t) + strlen(address->local.sun_path) + 1;
    return 0;
}

long put_address(struct address address, void *out, socklen_t *length)
{
    int room;
    if (out == NULL)
        return 0;
    if (address.length == 0 && address.family != AF_UNSPEC)
        address.length = address.family == AF_INET ? sizeof address.internet : sizeof(sa_family_t);
    GET(room, length);
    TRY(room < 0 ? -EINVAL : copy(out, address.bytes, least(room, address.length)));
    return PUT(length, address.length);
}

static bool has_path(const struct address *address)
{
    return address->family == AF_UNIX && address->local.sun_path[0] != 0;
}

static uint32_t host_of(const struct address *address)
{
    return address->internet.sin_addr.s_addr;
}

static bool is_this_host(const struct address *address)
{
    return address->family != AF_INET || host_of(address) == INADDR_ANY ||
           __builtin_bswap32(host_of(address)) >> 24 == LOOPBACK_NET;
}

/* For a port or an abstract name. Each kind of socket has its own. */
static bool answers_at(const struct socket *socket, int kind, const struct address *address)
{
    const struct address *own = &socket->own;
    if (own->length == 0 || own->family != address->family || socket->kind != kind ||
        socket->accepted)
        return false;
    if (own->family == AF_UNIX)
        return own->length == address->length && !memcmp(own->bytes, address->bytes, own->length);
    return own->internet.sin_port == address->internet.sin_port &&
           (host_of(own) == host_of(address) || host_of(own) == INADDR_ANY ||
            host_of(address) == INADDR_ANY);
}

static bool is_taken(const struct socket *socket, const struct address *address, bool may_share)
{
    may_share &= socket->family == AF_INET;
    for (const struct socket *each = all_sockets; each != NULL; each = each->next) {
        const bool shares =
            (socket->options[REUSES_PORT] && each->options[REUSES_PORT]) ||
            (socket->options[REUSES_ADDRESS] && each->options[REUSES_ADDRESS] && !each->listening);
        if (answers_at(each, socket->kind, address) && !(may_share && shares))
            return true;
    }
    return false;
}

static long choose_name(const struct socket *socket, struct address *address)
{
    for (unsigned tries = 0; tries < FREE_PORTS; tries++) {
        const uint32_t number = names_given++;
        if (socket->family == AF_INET) {
            address->internet.sin_port = __builtin_bswap16(FIRST_FREE_PORT + number % FREE_PORTS);
        } else {
            /* The leading digit pads the others, and then makes way for the abstract name's NUL. */
            twz_format(address->local.sun_path, AUTOMATIC_DIGITS + 2, "%x",
                       0x100000 | (number & 0xfffff));
            address->local.sun_path[0] = 0;
            address->length = sizeof(sa_family_t) + 1 + AUTOMATIC_DIGITS;
        }
        if (!is_taken(socket, address, false))
            return 0;
    }
    return -EADDRINUSE;
}

static long bind_to(struct socket *socket, struct address address)
{
    const uint16_t port = __builtin_bswap16(address.internet.sin_port);
    if (address.family == AF_INET ? port == 0 : address.length == 0) {
        TRY(choose_name(socket, &address));
    } else if (has_path(&address)) {
        long result =
            create_locked(address.local.sun_path, socket->file->inode->mode & ~creation_mask);
        TRY(result == -EEXIST ? -EADDRINUSE : result);
        TRY(look_up_held(address.local.sun_path, &socket->name));
    } else if (address.family == AF_INET && port < FIRST_USER_PORT && !is_root()) {
        return -EACCES;
    } else if (is_taken(socket, &address, true)) {
        return -EADDRINUSE;
    }
    socket->own = address;
    return 0;
}

long bind_if_unbound(struct socket *socket, bool to_loopback)
{
    const struct address any = {sizeof any.internet, .internet = {AF_INET}};
    if (socket->family != AF_INET)
        return 0;
    TRY(socket->own.length == 0 ? bind_to(socket, any) : 0);
    if (to_loopback && host_of(&socket->own) == INADDR_ANY)
        socket->own.internet.sin_addr.s_addr = LOOPBACK;
    return 0;
}

static long find_by_path(const struct socket *socket, const char *path, struct socket **found)
{
    struct inode *name;
    TRY(look_up_held(path, &name));
    long result = permit(name, W_OK);
    for (*found = all_sockets; *found != NULL && (*found)->name != name;)
        *found = (*found)->next;
    inode_release(name);
    return result == 0 && *found != NULL && (*found)->kind != socket->kind ? -EPROTOTYPE : result;
}

/* A UDP socket that is connected takes only what comes from there, and has the first claim. */
static unsigned claim_of(const struct socket *receiver, const struct socket *sender)
{
    if (receiver->family == AF_UNIX)
        return 1;
    if (receiver->kind == SOCK_STREAM && !receiver->listening)
        return 0;
    if (receiver->connected)
        return answers_at(sender, SOCK_DGRAM, &receiver->remote) ? 3 : 0;
    return host_of(&receiver->own) == INADDR_ANY ? 1 : 2;
}

long find_receiver(const struct socket *socket, struct address *address, struct socket **found)
{
    unsigned best = 0;
    *found = NULL;
    if (!is_this_host(address))
        return -ENETUNREACH;
    if (has_path(address))
        return find_by_path(socket, address->local.sun_path, found);
    if (address->family == AF_INET && host_of(address) == INADDR_ANY)
        address->internet.sin_addr.s_addr = LOOPBACK;
    for (struct socket *each = all_sockets; each != NULL; each = each->next) {
        if (answers_at(each, socket->kind, address) && claim_of(each, socket) > best) {
            best = claim_of(each, socket);
            *found = each;
        }
    }
    return 0;
}

SYSCALL(bind, int descriptor, const void *given, socklen_t length)
{
    struct address address = {.family = AF_UNIX};
    LOCKED;
    struct socket *socket = SOCKET_AT(descriptor);
    if (socket->family != AF_UNIX || length != sizeof(sa_family_t))
        TRY(get_address(socket, &address, given, length));
    if (!is_this_host(&address))
        return -EADDRNOTAVAIL;
    return socket->own.length != 0 ? -EINVAL : bind_to(socket, address);
}

SYSCALL(getsockname, int descriptor, void *out, socklen_t *length)
{
    LOCKED;
    const struct socket *socket = SOCKET_AT(descriptor);
    return out == NULL ? -EFAULT : put_address(socket->own, out, length);
}

SYSCALL(getpeername, int descriptor, void *out, socklen_t *length)
{
    LOCKED;
    const struct socket *socket = SOCKET_AT(descriptor);
    if (!socket->connected)
        return -ENOTCONN;
    return out == NULL ? -EFAULT : put_address(socket->remote, out, length);
}
