#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>

#include "show.h"

#define AT(address) (struct sockaddr *)&(address), sizeof(address)

static char text[16];

static int events(int descriptor)
{
    struct pollfd request = {descriptor, POLLIN | POLLOUT | POLLRDHUP, 0};
    return poll(&request, 1, 0) < 0 ? -1 : request.revents;
}

static int option(int descriptor, int level, int name)
{
    int value;
    return getsockopt(descriptor, level, name, &value, &(socklen_t){sizeof value}) < 0 ? -1 : value;
}

static int bound(int kind, struct sockaddr_in *address)
{
    const int made = MUST(socket(AF_INET, kind, 0));
    *address = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    MUST(bind(made, AT(*address)));
    MUST(getsockname(made, (struct sockaddr *)address, &(socklen_t){sizeof *address}));
    return made;
}

static void udp(void)
{
    static char large[65508];
    struct sockaddr_in address, from;
    int waiting;
    const int server = bound(SOCK_DGRAM, &address), client = MUST(socket(AF_INET, SOCK_DGRAM, 0));
    SHOW(send(client, "x", 1, 0));
    SHOW(sendto(client, large, sizeof large, 0, AT(address)));
    SHOW(sendto(client, "first", 5, 0, AT(address)) + sendto(client, "", 0, 0, AT(address)));
    SHOW(recv(server, text, 2, MSG_PEEK | MSG_TRUNC) + ioctl(server, FIONREAD, &waiting) + waiting);
    SHOW(recvfrom(server, text, 3, 0, (struct sockaddr *)&from, &(socklen_t){sizeof from}));
    SHOW(recv(server, text, sizeof text, 0) + ntohl(from.sin_addr.s_addr));
    SHOW(sendto(server, "back", 4, 0, AT(from)) + read(client, text, sizeof text));
    SHOW(setsockopt(server, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 2000}, 16));
    SHOW(recv(server, text, sizeof text, 0));
    SHOW(listen(server, 1));
    SHOW(connect(client, AT(address)) + close(server) + send(client, "lost", 4, 0));
    SHOW(recv(client, text, sizeof text, 0));
    MUST(close(client));
}

static void tcp(void)
{
    struct sockaddr_in address;
    const int listener = bound(SOCK_STREAM, &address);
    int client = MUST(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0));
    SHOW(connect(client, AT(address)));
    SHOW(option(client, SOL_SOCKET, SO_ERROR) + close(client) + listen(listener, 4));
    for (int leaves_data = 0; leaves_data < 2; leaves_data++) {
        client = MUST(socket(AF_INET, SOCK_STREAM, 0));
        SHOW(setsockopt(client, SOL_TCP, TCP_NODELAY, &(int){5}, 4) + connect(client, AT(address)));
        SHOW(option(client, SOL_TCP, TCP_NODELAY));
        const int served = MUST(accept(listener, NULL, NULL));
        SHOW(send(client, "unread", leaves_data ? 6 : 0, 0));
        SHOW(close(served) + usleep(2000) + events(client));
        SHOW(recv(client, text, sizeof text, 0));
        SHOW(send(client, "x", 1, MSG_NOSIGNAL));
        SHOW(usleep(2000) + send(client, "x", 1, MSG_NOSIGNAL));
        MUST(close(client));
    }
    MUST(close(listener));
}

static void by_path(void)
{
    struct sockaddr_un address = {AF_UNIX, "mailbox"}, own;
    socklen_t length = sizeof own;
    const int server = MUST(socket(AF_UNIX, SOCK_DGRAM, 0));
    const int client = MUST(socket(AF_UNIX, SOCK_DGRAM, 0));
    const int stream = MUST(socket(AF_UNIX, SOCK_STREAM, 0));
    SHOW(sendto(client, "x", 1, 0, AT(address)));
    SHOW(bind(server, AT(address)) + bind(client, (struct sockaddr *)&address, 2));
    SHOW(open("mailbox", O_RDONLY));
    SHOW(connect(stream, AT(address)));
    SHOW(sendto(client, "hello", 5, 0, AT(address)));
    SHOW(recvfrom(server, text, sizeof text, 0, (struct sockaddr *)&own, &length) + length);
    SHOW(sendto(server, "hi", 2, 0, (struct sockaddr *)&own, length) + read(client, text, 9));
    SHOW(close(server) + sendto(client, "x", 1, 0, AT(address)));
    MUST(close(client) + close(stream) + unlink("mailbox"));
}

static void passing(int kind)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(2 * sizeof(int))];
    } control = {.header = {.cmsg_len = CMSG_LEN(2 * sizeof(int)),
                            .cmsg_level = SOL_SOCKET,
                            .cmsg_type = SCM_RIGHTS}};
    struct msghdr message = {.msg_iov = &(struct iovec){text, 4},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    int ends[2], passed[2];
    MUST(socketpair(AF_UNIX, kind, 0, ends));
    show_end("sender", CHILD({
                 passed[0] = passed[1] = MUST(open("passed", O_RDWR | O_CREAT, 0600));
                 memcpy(CMSG_DATA(&control.header), passed, sizeof passed);
                 MUST(write(passed[0], "abc", 3) + sendmsg(ends[0], &message, 0));
                 MUST(sendmsg(ends[0], &message, 0) + unlink("passed"));
             }));
    message.msg_iov->iov_len = sizeof text;
    SHOW(recvmsg(ends[1], &message, MSG_CMSG_CLOEXEC) + message.msg_controllen);
    memcpy(passed, CMSG_DATA(&control.header), sizeof passed);
    SHOW(lseek(passed[0], 0, SEEK_CUR) + fcntl(passed[1], F_GETFD));
    message.msg_controllen = 0;
    SHOW(recvmsg(ends[1], &message, 0) + message.msg_flags);
    SHOW(close(passed[0]) + close(passed[1]) + close(ends[0]) + events(ends[1]) + close(ends[1]));
}

static void edges(void)
{
    struct epoll_event event = {EPOLLIN | EPOLLET, {0}};
    const int inner = MUST(epoll_create1(0)), outer = MUST(epoll_create1(0));
    int ends[2];
    MUST(pipe(ends) + epoll_ctl(inner, EPOLL_CTL_ADD, ends[0], &event));
    SHOW(epoll_ctl(outer, EPOLL_CTL_ADD, inner, &(struct epoll_event){EPOLLIN, {0}}));
    SHOW(epoll_ctl(inner, EPOLL_CTL_ADD, outer, &event));
    SHOW(write(ends[1], "abc", 3) + epoll_wait(outer, &event, 1, 0));
    SHOW(epoll_wait(inner, &event, 1, 0));
    SHOW(read(ends[0], text, 1) + epoll_wait(inner, &event, 1, 0) +
         epoll_wait(outer, &event, 1, 0));
    SHOW(write(ends[1], "d", 1) + epoll_wait(inner, &event, 1, 0));
    MUST(close(inner) + close(outer) + close(ends[0]) + close(ends[1]));
}

void datagrams(void)
{
    udp();
    tcp();
    by_path();
    passing(SOCK_STREAM);
    passing(SOCK_DGRAM);
    passing(SOCK_SEQPACKET);
    edges();
}
