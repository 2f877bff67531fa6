/* poll and select. Each looks at all of its files, and sleeps until any source changes. */
#include <sys/select.h>
#include <sys/socket.h>

#include "../fs/file.h"

#define ALWAYS_READY (POLLIN | POLLOUT | POLLRDNORM | POLLWRNORM)
#define SET_WORDS (DESCRIPTOR_LIMIT / 64)

static SHARED struct event activity;

void source_changed(struct source *source, unsigned edges)
{
    source->arrivals += (edges & POLLIN) != 0;
    source->departures += (edges & POLLOUT) != 0;
    announce(&source->changes);
    /* Its sleepers have the whole lock, so sharers may race here: any change of the count will do.
     */
    if (activity.has_sleepers)
        announce(&activity);
}

long source_await(const struct file *file, int flags, uint64_t deadline)
{
    if (file->flags & O_NONBLOCK || flags & MSG_DONTWAIT)
        return -EAGAIN;
    long result = await(&file->source->changes, deadline);
    if (deadline == TWZ_FOREVER)
        return result;
    return result == -ETIMEDOUT ? -EAGAIN : result == -RESTART ? -RESTART_UNHANDLED : result;
}

unsigned readiness(const struct file *file)
{
    return file->type == NULL || file->type->poll == NULL ? ALWAYS_READY : file->type->poll(file);
}

long wait_for_activity(uint64_t deadline)
{
    if (deadline != TWZ_FOREVER && twz_now() >= deadline)
        return 0;
    return await(&activity, deadline) == -RESTART ? -RESTART_UNHANDLED : 1;
}

uint64_t deadline_in(int milliseconds)
{
    if (milliseconds <= 0)
        return milliseconds < 0 ? TWZ_FOREVER : 1;
    return deadline_at(uptime() + milliseconds * 1000000UL);
}

static long poll_until(struct pollfd *requests, unsigned count, uint64_t deadline,
                       const uint64_t *mask, size_t mask_size)
{
    long ready = 0;
    if (count > soft_limit(RLIMIT_NOFILE))
        return -EINVAL;
    LOCKED;
    TRY(wait_under_mask(mask, mask_size));
    do {
        for (unsigned n = 0; n < count; n++) {
            struct pollfd request;
            GET(request, &requests[n]);
            const struct file *file = file_at(request.fd);
            if (file == NULL || file->flags & O_PATH)
                request.revents = request.fd < 0 ? 0 : POLLNVAL;
            else
                request.revents = (short)(readiness(file) & (request.events | POLLERR | POLLHUP));
            ready += request.revents != 0;
            PUT(&requests[n].revents, request.revents);
        }
    } while (ready == 0 && TRY(wait_for_activity(deadline)));
    return keep_own_mask(ready);
}

/* The system calls leave the time that remains, which C libraries hide. */
static long leave_rest(struct timespec *timeout, uint64_t deadline, long result)
{
    const struct timespec left = timespec_of((int64_t)time_until(deadline));
    if (timeout != NULL)
        copy(timeout, &left, sizeof left);
    return result;
}

SYSCALL(poll, struct pollfd *requests, unsigned count, int milliseconds)
{
    return poll_until(requests, count, deadline_in(milliseconds), NULL, 0);
}

SYSCALL(ppoll, struct pollfd *requests, unsigned count, struct timespec *timeout,
        const uint64_t *mask, size_t mask_size)
{
    uint64_t deadline;
    TRY(deadline_after(timeout, &deadline));
    return leave_rest(timeout, deadline, poll_until(requests, count, deadline, mask, mask_size));
}

struct mask {
    const uint64_t *signals;
    size_t size;
};

static long select_until(int count, fd_set *const sets[3], uint64_t deadline, struct mask mask)
{
    static const unsigned meaning[3] = {POLLIN | POLLERR | POLLHUP, POLLOUT | POLLERR, POLLPRI};
    uint64_t wanted[3][SET_WORDS], found[3][SET_WORDS];
    if (count < 0)
        return -EINVAL;
    LOCKED;
    /* Programs pass their limit, with sets that are smaller; Linux stops at its table's end. */
    count = (int)least(count, next_descriptor(FD_SETSIZE) < 0 ? FD_SETSIZE : DESCRIPTOR_LIMIT);
    size_t size = (count + 63) / 64 * sizeof(uint64_t);
    long ready = 0;
    for (int set = 0; set < 3; set++) {
        TRY(sets[set] == NULL ? clear(wanted[set], size) : copy(wanted[set], sets[set], size));
        clear(found[set], size);
    }
    TRY(wait_under_mask(mask.signals, mask.size));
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
    return keep_own_mask(ready);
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
    long result = select_until(count, (fd_set *[]){in, out, urgent}, deadline, (struct mask){0});
    if (timeout != NULL) {
        const struct timespec left = timespec_of((int64_t)time_until(deadline));
        time = (struct timeval){left.tv_sec, left.tv_nsec / 1000};
        copy(timeout, &time, sizeof time);
    }
    return result;
}

SYSCALL(pselect6, int count, fd_set *in, fd_set *out, fd_set *urgent, struct timespec *timeout,
        const struct mask *given)
{
    struct mask mask = {0};
    uint64_t deadline;
    TRY(deadline_after(timeout, &deadline));
    if (given != NULL)
        GET(mask, given);
    return leave_rest(timeout, deadline,
                      select_until(count, (fd_set *[]){in, out, urgent}, deadline, mask));
}
