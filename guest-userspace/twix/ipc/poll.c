/* poll, select and epoll. Each looks at all of its files, and sleeps until any channel changes. */
#include <sys/epoll.h>
#include <sys/select.h>

#include "../entry/task.h"
#include "../fs/file.h"

#define ALWAYS_READY (POLLIN | POLLOUT | POLLRDNORM | POLLWRNORM)
#define ALWAYS_REPORTED (POLLERR | POLLHUP)
#define SET_WORDS (DESCRIPTOR_LIMIT / 64)

struct interest {
    struct interest *next;
    const struct file *epoll, *file;
    int descriptor;
    bool spent;    /* by EPOLLONESHOT */
    uint64_t seen; /* the file's changes when it was last reported, for EPOLLET */
    struct epoll_event event;
};

static SHARED struct event activity;
static SHARED struct interest *interests;

void poll_wake(void)
{
    announce(&activity);
}

static unsigned readiness(const struct file *file)
{
    return file->type == NULL || file->type->poll == NULL ? ALWAYS_READY : file->type->poll(file);
}

/* Gives 1 to look again, 0 when the time is up, or an error. */
static long wait_for_activity(uint64_t deadline)
{
    if (deadline != TWZ_FOREVER && twz_now() >= deadline)
        return 0;
    return await(&activity, deadline) == -RESTART ? -RESTART_UNHANDLED : 1;
}

static uint64_t deadline_in(int milliseconds)
{
    if (milliseconds <= 0)
        return milliseconds < 0 ? TWZ_FOREVER : 1;
    return deadline_at(uptime() + milliseconds * 1000000UL);
}

static long poll_until(struct pollfd *requests, unsigned count, uint64_t deadline,
                       const uint64_t *mask)
{
    long ready = 0;
    if (count > DESCRIPTOR_LIMIT)
        return -EINVAL;
    LOCKED;
    TRY(wait_under_mask(mask));
    do {
        for (unsigned n = 0; n < count; n++) {
            struct pollfd request;
            GET(request, &requests[n]);
            const struct file *file = file_at(request.fd);
            request.revents =
                (short)(file != NULL     ? readiness(file) & (request.events | ALWAYS_REPORTED)
                        : request.fd < 0 ? 0
                                         : POLLNVAL);
            ready += request.revents != 0;
            PUT(&requests[n].revents, request.revents);
        }
    } while (ready == 0 && TRY(wait_for_activity(deadline)));
    return ready;
}

SYSCALL(poll, struct pollfd *requests, unsigned count, int milliseconds)
{
    return poll_until(requests, count, deadline_in(milliseconds), NULL);
}

SYSCALL(ppoll, struct pollfd *requests, unsigned count, const struct timespec *timeout,
        const uint64_t *mask)
{
    uint64_t deadline;
    TRY(deadline_after(timeout, &deadline));
    return poll_until(requests, count, deadline, mask);
}

static long select_until(int count, fd_set *const sets[3], uint64_t deadline, const uint64_t *mask)
{
    static const unsigned meaning[3] = {POLLIN | ALWAYS_REPORTED, POLLOUT | POLLERR, POLLPRI};
    uint64_t wanted[3][SET_WORDS] = {0}, found[3][SET_WORDS] = {0};
    if (count < 0)
        return -EINVAL;
    count = (int)least(count, DESCRIPTOR_LIMIT);
    size_t size = (count + 63) / 64 * sizeof(uint64_t);
    long ready = 0;
    for (int set = 0; set < 3; set++)
        TRY(sets[set] == NULL ? 0 : copy(wanted[set], sets[set], size));
    LOCKED;
    TRY(wait_under_mask(mask));
    do {
        for (int set = 0; set < 3; set++) {
            for (int n = 0; n < count; n++) {
                uint64_t bit = wanted[set][n / 64] & 1UL << n % 64;
                if (bit != 0 && readiness(FILE_AT(n)) & meaning[set]) {
                    found[set][n / 64] |= bit;
                    ready++;
                }
            }
        }
    } while (ready == 0 && TRY(wait_for_activity(deadline)));
    for (int set = 0; set < 3; set++)
        TRY(sets[set] == NULL ? 0 : copy(sets[set], found[set], size));
    return ready;
}

SYSCALL(select, int count, fd_set *in, fd_set *out, fd_set *urgent, struct timeval *timeout)
{
    struct timeval time;
    uint64_t deadline = TWZ_FOREVER;
    if (timeout != NULL) {
        GET(time, timeout);
        const struct timespec span = {time.tv_sec + time.tv_usec / 1000000,
                                      time.tv_usec % 1000000 * 1000};
        TRY(deadline_after(&span, &deadline));
    }
    long result = select_until(count, (fd_set *[]){in, out, urgent}, deadline, NULL);
    if (timeout != NULL) {
        const struct timespec left = timespec_of((int64_t)time_until(deadline));
        time = (struct timeval){left.tv_sec, left.tv_nsec / 1000};
        copy(timeout, &time, sizeof time);
    }
    return result;
}

SYSCALL(pselect6, int count, fd_set *in, fd_set *out, fd_set *urgent,
        const struct timespec *timeout, const uint64_t *const *mask_and_size)
{
    const uint64_t *mask = NULL;
    uint64_t deadline;
    TRY(deadline_after(timeout, &deadline));
    if (mask_and_size != NULL)
        TRY(copy((void *)&mask, (const void *)mask_and_size, sizeof(uintptr_t)));
    return select_until(count, (fd_set *[]){in, out, urgent}, deadline, mask);
}

void epoll_forget(const struct file *file)
{
    for (struct interest **link = &interests, *each; (each = *link) != NULL;) {
        if (each->file == file || each->epoll == file) {
            *link = each->next;
            shared_free(each, sizeof *each);
        } else {
            link = &each->next;
        }
    }
}

static uint64_t changes_of(const struct file *file)
{
    return 1UL + (file->in == NULL ? 0 : file->in->changes.count) +
           (file->out == NULL ? 0 : file->out->changes.count);
}

static unsigned events_of(const struct interest *interest)
{
    if (interest->spent ||
        (interest->event.events & EPOLLET && interest->seen == changes_of(interest->file)))
        return 0;
    return readiness(interest->file) & (interest->event.events | ALWAYS_REPORTED);
}

static unsigned poll_epoll(const struct file *epoll)
{
    for (const struct interest *each = interests; each != NULL; each = each->next) {
        if (each->epoll == epoll && events_of(each) != 0)
            return POLLIN;
    }
    return 0;
}

static const struct file_type epoll_type = {.poll = poll_epoll};

SYSCALL(epoll_create1, int flags)
{
    LOCKED;
    struct file *epoll = file_new_nameless(&epoll_type, 0, O_RDWR);
    if (epoll != NULL)
        epoll->watched = true;
    return install(epoll, flags);
}

SYSCALL(epoll_create, int size)
{
    return size <= 0 ? -EINVAL : sys_epoll_create1(0);
}

SYSCALL(epoll_ctl, int epoll_descriptor, int operation, int descriptor,
        const struct epoll_event *given)
{
    LOCKED;
    struct file *epoll = FILE_AT(epoll_descriptor), *file = FILE_AT(descriptor);
    struct interest wanted = {.epoll = epoll, .file = file, .descriptor = descriptor};
    if (file->type == NULL || file->type->poll == NULL)
        return -EPERM;
    if (epoll->type != &epoll_type || operation < EPOLL_CTL_ADD || operation > EPOLL_CTL_MOD)
        return -EINVAL;
    if (file->type == &epoll_type)
        return LACKS("nested epoll", EINVAL);
    if (operation != EPOLL_CTL_DEL)
        GET(wanted.event, given);
    struct interest **link = &interests, *found;
    while ((found = *link) != NULL &&
           (found->epoll != epoll || found->file != file || found->descriptor != descriptor))
        link = &found->next;
    if ((found == NULL) != (operation == EPOLL_CTL_ADD))
        return found == NULL ? -ENOENT : -EEXIST;
    if (operation == EPOLL_CTL_DEL) {
        *link = found->next;
        shared_free(found, sizeof *found);
        return 0;
    }
    if (found == NULL)
        found = *link = shared_new(sizeof *found);
    if (found == NULL)
        return -ENOMEM;
    wanted.next = found->next;
    *found = wanted;
    file->watched = true;
    poll_wake();
    return 0;
}

/* The next call starts after the last that was reported, so that none starves. */
static void rotate_after(struct interest *last)
{
    struct interest *end = last;
    while (end->next != NULL)
        end = end->next;
    end->next = interests;
    interests = last->next;
    last->next = NULL;
}

SYSCALL(epoll_pwait, int descriptor, struct epoll_event *out, int room, int milliseconds,
        const uint64_t *mask)
{
    uint64_t deadline = deadline_in(milliseconds);
    long ready = 0;
    LOCKED;
    struct file *epoll = FILE_AT(descriptor);
    if (epoll->type != &epoll_type || room <= 0)
        return -EINVAL;
    HOLD(epoll);
    TRY(wait_under_mask(mask));
    do {
        for (struct interest *each = interests; each != NULL; each = each->next) {
            const struct epoll_event event = {each->epoll == epoll ? events_of(each) : 0,
                                              each->event.data};
            if (event.events == 0)
                continue;
            PUT(&out[ready], event);
            each->seen = changes_of(each->file);
            each->spent = each->event.events & EPOLLONESHOT;
            if (++ready == room)
                rotate_after(each);
        }
    } while (ready == 0 && TRY(wait_for_activity(deadline)));
    return ready;
}

SYSCALL(epoll_wait, int descriptor, struct epoll_event *out, int room, int milliseconds)
{
    return sys_epoll_pwait(descriptor, out, room, milliseconds, NULL);
}
