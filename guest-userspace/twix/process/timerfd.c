#include <sys/timerfd.h>

#include "timer.h"

static void count_expiries(struct timer *timer, uint64_t count)
{
    timer->count += count;
    source_changed(&timer->source, POLLIN);
}

static unsigned poll_timer(const struct file *file)
{
    timer_settle(file->timer);
    return file->timer->count != 0 ? POLLIN : 0;
}

static long read_timer(struct file *file, struct transfer *transfer)
{
    if (transfer->left < sizeof file->timer->count)
        return -EINVAL;
    while (poll_timer(file) == 0)
        TRY(source_await(file, transfer->flags, TWZ_FOREVER));
    TRY(scatter(transfer, &file->timer->count, sizeof file->timer->count));
    file->timer->count = 0;
    return 0;
}

static void close_timer(struct file *file)
{
    if (file->timer != NULL)
        timer_free(file->timer);
}

static const struct file_type timer_type = {read_timer, NULL, poll_timer, close_timer};

SYSCALL(timerfd_create, int number, int flags)
{
    struct clock clock;
    if (flags & ~(TFD_CLOEXEC | TFD_NONBLOCK) ||
        (number != CLOCK_REALTIME && number != CLOCK_MONOTONIC && number != CLOCK_BOOTTIME))
        return -EINVAL;
    LOCKED;
    TRY(clock_find(number, &clock));
    struct file *file = file_new_nameless(&timer_type, 0, O_RDWR | flags, "anon_inode:[timerfd]");
    if (file != NULL)
        file->timer = timer_new(NULL, -1, clock);
    if (file == NULL || file->timer == NULL) {
        file_release(file);
        return -ENOMEM;
    }
    file->timer->expire = count_expiries;
    file->source = &file->timer->source;
    return install(file, flags);
}

/* The clock is never set, so TFD_TIMER_CANCEL_ON_SET has nothing to do. */
SYSCALL(timerfd_settime, int descriptor, int flags, const struct itimerspec *new,
        struct itimerspec *old)
{
    struct itimerspec setting;
    GET(setting, new);
    LOCKED;
    const struct file *file = OPEN_FILE_AT(descriptor);
    if (file->type != &timer_type || flags & ~(TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET))
        return -EINVAL;
    const struct itimerspec before = timer_state(file->timer);
    TRY(timer_arm(file->timer, setting, flags & TFD_TIMER_ABSTIME));
    return old == NULL ? 0 : PUT(old, before);
}

SYSCALL(timerfd_gettime, int descriptor, struct itimerspec *out)
{
    LOCKED;
    const struct file *file = OPEN_FILE_AT(descriptor);
    if (file->type != &timer_type)
        return -EINVAL;
    const struct itimerspec state = timer_state(file->timer);
    return PUT(out, state);
}
