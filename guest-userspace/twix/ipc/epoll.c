/* epoll. An interest is in two lists: its epoll's, and its file's watchers. */
#include <sys/epoll.h>

#include "../fs/file.h"

#define NESTING_LIMIT 4
#define INPUT (EPOLLIN | EPOLLRDNORM | EPOLLRDHUP)
#define OUTPUT (EPOLLOUT | EPOLLWRNORM)
#define WITH_EXCLUSIVE                                                                             \
    (EPOLLEXCLUSIVE | EPOLLIN | EPOLLOUT | EPOLLERR | EPOLLHUP | EPOLLWAKEUP | EPOLLET)

struct interest {
    struct interest *next, *next_watcher;
    struct file *epoll, *file;
    int descriptor;
    bool spent;    /* by EPOLLONESHOT */
    uint64_t seen; /* the file's edges when it was last reported, for EPOLLET */
    struct epoll_event event;
};

static const struct file_type epoll_type;

static void remove_interest(struct interest *interest)
{
    struct interest **link = &interest->epoll->interests;
    while (*link != interest)
        link = &(*link)->next;
    *link = interest->next;
    for (link = &interest->file->watchers; *link != interest;)
        link = &(*link)->next_watcher;
    *link = interest->next_watcher;
    shared_free(interest, sizeof *interest);
}

void epoll_forget(struct file *file)
{
    while (file->watchers != NULL)
        remove_interest(file->watchers);
}

static void close_epoll(struct file *epoll)
{
    while (epoll->interests != NULL)
        remove_interest(epoll->interests);
}

static uint64_t edges_of(const struct interest *interest)
{
    const struct file *file = interest->file;
    const uint32_t wanted = interest->event.events;
    uint64_t edges = 1;
    if (file->type != &epoll_type)
        return edges + (wanted & INPUT || !(wanted & OUTPUT) ? file->source->arrivals : 0) +
               (wanted & OUTPUT ? file->source->departures : 0);
    for (const struct interest *each = file->interests; each != NULL; each = each->next)
        edges += edges_of(each);
    return edges;
}

static unsigned events_of(const struct interest *interest)
{
    if (interest->spent ||
        (interest->event.events & EPOLLET && interest->seen == edges_of(interest)))
        return 0;
    return readiness(interest->file) & (interest->event.events | POLLERR | POLLHUP);
}

static unsigned poll_epoll(const struct file *epoll)
{
    for (const struct interest *each = epoll->interests; each != NULL; each = each->next) {
        if (events_of(each) != 0)
            return POLLIN | POLLRDNORM;
    }
    return 0;
}

static const struct file_type epoll_type = {.poll = poll_epoll, .close = close_epoll};

SYSCALL(epoll_create1, int flags)
{
    if (flags & ~EPOLL_CLOEXEC)
        return -EINVAL;
    LOCKED;
    return install(file_new_nameless(&epoll_type, 0, O_RDWR, "anon_inode:[eventpoll]"), flags);
}

SYSCALL(epoll_create, int size)
{
    return size <= 0 ? -EINVAL : sys_epoll_create1(0);
}

/* How many epolls lie in a row from the file down; past the limit if `sought` is among them */
static unsigned depth_below(const struct file *file, const struct file *sought)
{
    unsigned depth = 0;
    if (file == sought || file->type != &epoll_type)
        return file == sought ? NESTING_LIMIT + 1 : 0;
    for (const struct interest *each = file->interests; each != NULL; each = each->next)
        depth = most(depth, depth_below(each->file, sought));
    return depth + 1;
}

static unsigned depth_above(const struct file *file)
{
    unsigned depth = 0;
    for (const struct interest *each = file->watchers; each != NULL; each = each->next_watcher)
        depth = most(depth, 1 + depth_above(each->epoll));
    return depth;
}

static long add_interest(struct interest wanted)
{
    if (wanted.file->type == &epoll_type &&
        depth_above(wanted.epoll) + depth_below(wanted.file, wanted.epoll) > NESTING_LIMIT)
        return -ELOOP;
    struct interest *added = shared_new(sizeof *added), **link = &wanted.epoll->interests;
    if (added == NULL)
        return -ENOMEM;
    while (*link != NULL)
        link = &(*link)->next;
    *added = wanted;
    added->next_watcher = wanted.file->watchers;
    *link = wanted.file->watchers = added;
    return 0;
}

SYSCALL(epoll_ctl, int epoll_descriptor, int operation, int descriptor,
        const struct epoll_event *given)
{
    struct epoll_event event = {0};
    if (operation != EPOLL_CTL_DEL)
        GET(event, given);
    LOCKED;
    struct file *epoll = OPEN_FILE_AT(epoll_descriptor), *file = OPEN_FILE_AT(descriptor);
    if (file->type == NULL || file->type->poll == NULL)
        return -EPERM;
    if (epoll->type != &epoll_type || epoll == file || operation < EPOLL_CTL_ADD ||
        operation > EPOLL_CTL_MOD)
        return -EINVAL;
    if (event.events & EPOLLEXCLUSIVE &&
        (operation == EPOLL_CTL_MOD || file->type == &epoll_type || event.events & ~WITH_EXCLUSIVE))
        return -EINVAL;
    struct interest *found = file->watchers;
    while (found != NULL && (found->epoll != epoll || found->descriptor != descriptor))
        found = found->next_watcher;
    if ((found == NULL) != (operation == EPOLL_CTL_ADD))
        return found == NULL ? -ENOENT : -EEXIST;
    if (operation == EPOLL_CTL_ADD) {
        TRY(add_interest((struct interest){
            .epoll = epoll, .file = file, .descriptor = descriptor, .event = event}));
    } else if (operation == EPOLL_CTL_DEL) {
        remove_interest(found);
    } else if (found->event.events & EPOLLEXCLUSIVE) {
        return -EINVAL;
    } else {
        found->event = event;
        found->spent = false;
        found->seen = 0;
    }
    source_changed(&(struct source){0}, 0);
    return 0;
}

/* The next call starts after the last that was reported, so that none starves. */
static void rotate_after(struct interest *last)
{
    struct interest *end = last;
    while (end->next != NULL)
        end = end->next;
    end->next = last->epoll->interests;
    last->epoll->interests = last->next;
    last->next = NULL;
}

static long wait_until(int descriptor, struct epoll_event *out, int room, uint64_t deadline,
                       const uint64_t *mask, size_t mask_size)
{
    long ready = 0;
    LOCKED;
    struct file *epoll = OPEN_FILE_AT(descriptor);
    if (epoll->type != &epoll_type || room <= 0)
        return -EINVAL;
    HOLD(epoll);
    TRY(wait_under_mask(mask, mask_size));
    do {
        for (struct interest *each = epoll->interests; each != NULL; each = each->next) {
            const struct epoll_event event = {events_of(each), each->event.data};
            if (event.events == 0)
                continue;
            PUT(&out[ready], event);
            each->seen = edges_of(each);
            each->spent = each->event.events & EPOLLONESHOT;
            if (++ready == room)
                rotate_after(each);
        }
    } while (ready == 0 && TRY(wait_for_activity(deadline)));
    return keep_own_mask(ready);
}

SYSCALL(epoll_pwait, int descriptor, struct epoll_event *out, int room, int milliseconds,
        const uint64_t *mask, size_t mask_size)
{
    return wait_until(descriptor, out, room, deadline_in(milliseconds), mask, mask_size);
}

SYSCALL(epoll_pwait2, int descriptor, struct epoll_event *out, int room,
        const struct timespec *timeout, const uint64_t *mask, size_t mask_size)
{
    uint64_t deadline;
    TRY(deadline_after(timeout, &deadline));
    return wait_until(descriptor, out, room, deadline, mask, mask_size);
}

SYSCALL(epoll_wait, int descriptor, struct epoll_event *out, int room, int milliseconds)
{
    return wait_until(descriptor, out, room, deadline_in(milliseconds), NULL, 0);
}
