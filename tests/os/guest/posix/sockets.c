#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "show.h"

static int events(int descriptor, int milliseconds)
{
    struct pollfd request = {descriptor, POLLIN | POLLOUT, 0};
    return poll(&request, 1, milliseconds) < 0 ? -1 : request.revents;
}

static void ask(const struct sockaddr *address, socklen_t length)
{
    char text[16] = {0};
    int client = MUST(socket(address->sa_family, SOCK_STREAM, 0));
    MUST(connect(client, address, length));
    MUST(send(client, "question", 8, 0));
    MUST(shutdown(client, SHUT_WR));
    _exit(recv(client, text, sizeof text, MSG_WAITALL) == 6 && strcmp(text, "answer") == 0 ? 0 : 1);
}

static void serve(struct sockaddr *address, socklen_t length)
{
    char text[16] = {0};
    int listener = MUST(socket(address->sa_family, SOCK_STREAM, 0));
    int other = MUST(socket(address->sa_family, SOCK_STREAM, 0));
    SHOW(bind(listener, address, length) + getsockname(listener, address, &length));
    SHOW(length);
    SHOW(connect(other, address, length));
    SHOW(listen(listener, 1) + events(listener, 0));
    SHOW(bind(other, address, length));
    pid_t child = CHILD(ask(address, length));
    SHOW(events(listener, -1));
    int served = MUST(accept(listener, NULL, NULL));
    SHOW(recv(served, text, sizeof text, MSG_WAITALL));
    puts(text);
    SHOW(write(served, "answer", 6) + close(served));
    show_end("client", child);
}

static void pairs(void)
{
    char text[8];
    int ends[2];
    fd_set set;
    MUST(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
    SHOW(recv(ends[1], text, sizeof text, MSG_DONTWAIT));
    SHOW(write(ends[0], "one", 3) + write(ends[0], "a longer message", 16));
    SHOW(recv(ends[1], text, sizeof text, MSG_PEEK));
    SHOW(read(ends[1], text, sizeof text));
    SHOW(read(ends[1], text, sizeof text));
    FD_ZERO(&set);
    FD_SET(ends[1], &set);
    SHOW(select(ends[1] + 1, &set, NULL, NULL, &(struct timeval){0, 500}));
    SHOW(close(ends[0]) + events(ends[1], 0));
    SHOW(send(ends[1], "x", 1, MSG_NOSIGNAL));
    SHOW(events(999, 0));
}

static void epoll_and_eventfd(void)
{
    struct epoll_event found[2];
    eventfd_t value;
    int epoll = MUST(epoll_create1(0)), counter = MUST(eventfd(0, EFD_NONBLOCK));
    SHOW(epoll_ctl(epoll, EPOLL_CTL_ADD, counter, &(struct epoll_event){EPOLLIN, {.u32 = 5}}));
    SHOW(epoll_wait(epoll, found, 2, 0));
    pid_t child = CHILD(eventfd_write(counter, 3));
    SHOW(epoll_wait(epoll, found, 2, -1) + found[0].data.u32);
    show_end("counter", child);
    SHOW(epoll_ctl(epoll, EPOLL_CTL_MOD, counter, &(struct epoll_event){EPOLLIN | EPOLLET, {0}}));
    SHOW(epoll_wait(epoll, found, 2, 0));
    SHOW(epoll_wait(epoll, found, 2, 0));
    SHOW(eventfd_write(counter, 4) + epoll_wait(epoll, found, 2, 0));
    SHOW(eventfd_read(counter, &value) + value);
    SHOW(eventfd_read(counter, &value));
    SHOW(eventfd_write(counter, 1) + close(counter) + epoll_wait(epoll, found, 2, 0));
}

void sockets(void)
{
    struct sockaddr_un local = {AF_UNIX, "socket"};
    struct sockaddr_in loopback = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    serve((struct sockaddr *)&local, sizeof local);
    serve((struct sockaddr *)&loopback, sizeof loopback);
    pairs();
    epoll_and_eventfd();
}
