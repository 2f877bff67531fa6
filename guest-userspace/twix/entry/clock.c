/* Clocks and sleeping. All time is simulated, so runs repeat. */
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>
#include <time.h>

#include "task.h"

#define LONGEST_SECONDS (1L << 28)
#define TICK (NANOSECONDS / 100)

/* With 32 bits of fraction */
static uint64_t ns_per_cycle, cycles_per_ns;
static int64_t boot_time;

static uint64_t scale(uint64_t value, uint64_t factor)
{
    return (unsigned __int128)value * factor >> 32;
}

void clock_start(uint64_t seconds)
{
    boot_time = (int64_t)seconds * NANOSECONDS;
    ns_per_cycle = ((uint64_t)NANOSECONDS << 32) / twz_info().clock_hz;
    cycles_per_ns = UINT64_MAX / ns_per_cycle + 1;
}

uint64_t uptime(void)
{
    return scale(twz_now(), ns_per_cycle);
}

int64_t wall_time(void)
{
    return boot_time + (int64_t)uptime();
}

uint64_t deadline_at(uint64_t uptime)
{
    return scale(uptime, cycles_per_ns) + 1;
}

uint64_t time_until(uint64_t deadline)
{
    uint64_t now = twz_now();
    return deadline > now ? scale(deadline - now, ns_per_cycle) : 0;
}

struct timespec timespec_of(int64_t nanoseconds)
{
    long fraction = (nanoseconds % NANOSECONDS + NANOSECONDS) % NANOSECONDS;
    return (struct timespec){(nanoseconds - fraction) / NANOSECONDS, fraction};
}

/* A clock's reading at boot. The CPU-time clocks count the time since the process began. */
static long offset_of(int clock, int64_t *offset)
{
    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)
        *offset = boot_time;
    else if (clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID)
        *offset = -(int64_t)this_process->started;
    else
        *offset = 0;
    return clock >= 0 && clock <= CLOCK_BOOTTIME ? 0 : -EINVAL;
}

static long deadline_from(int64_t offset, const struct timespec *given, uint64_t *deadline)
{
    struct timespec time;
    *deadline = TWZ_FOREVER;
    if (given == NULL)
        return 0;
    GET(time, given);
    if (time.tv_sec < 0 || time.tv_nsec < 0 || time.tv_nsec >= NANOSECONDS)
        return -EINVAL;
    int64_t seconds = (int64_t)least(time.tv_sec, offset / NANOSECONDS + LONGEST_SECONDS);
    int64_t moment = seconds * NANOSECONDS + time.tv_nsec - offset;
    *deadline = deadline_at(moment < 0 ? 0 : moment);
    return 0;
}

long deadline_after(const struct timespec *span, uint64_t *deadline)
{
    return deadline_from(span == NULL ? 0 : -(int64_t)uptime(), span, deadline);
}

long deadline_on(int clock, const struct timespec *moment, uint64_t *deadline)
{
    int64_t offset;
    TRY(offset_of(clock, &offset));
    return deadline_from(offset, moment, deadline);
}

SYSCALL(clock_gettime, int clock, struct timespec *out)
{
    int64_t offset;
    TRY(offset_of(clock, &offset));
    struct timespec now = timespec_of(offset + (int64_t)uptime());
    return PUT(out, now);
}

SYSCALL(clock_getres, int clock, struct timespec *out)
{
    const struct timespec resolution = {0, 1};
    int64_t offset;
    TRY(offset_of(clock, &offset));
    return out == NULL ? 0 : PUT(out, resolution);
}

SYSCALL(gettimeofday, struct timeval *out, struct timezone *zone)
{
    int64_t now = wall_time();
    const struct timeval time = {now / NANOSECONDS, now % NANOSECONDS / 1000};
    if (zone != NULL)
        TRY(clear(zone, sizeof *zone));
    return out == NULL ? 0 : PUT(out, time);
}

SYSCALL(time, time_t *out)
{
    time_t now = wall_time() / NANOSECONDS;
    if (out != NULL)
        PUT(out, now);
    return now;
}

SYSCALL(clock_nanosleep, int clock, int flags, const struct timespec *time, struct timespec *left)
{
    static const uint32_t never;
    uint64_t deadline;
    if (time == NULL)
        return -EFAULT;
    TRY(flags & TIMER_ABSTIME ? deadline_on(clock, time, &deadline)
                              : deadline_after(time, &deadline));
    while (twz_now() < deadline) {
        if (sleep_on(&never, 0, deadline) == -RESTART) {
            const struct timespec rest = timespec_of((int64_t)time_until(deadline));
            if (left != NULL && (flags & TIMER_ABSTIME) == 0)
                PUT(left, rest);
            return -RESTART_UNHANDLED;
        }
    }
    return 0;
}

SYSCALL(nanosleep, const struct timespec *span, struct timespec *left)
{
    return sys_clock_nanosleep(CLOCK_MONOTONIC, 0, span, left);
}

SYSCALL(times, struct tms *out)
{
    const struct tms times = {.tms_utime = (clock_t)((uptime() - this_process->started) / TICK)};
    if (out != NULL)
        PUT(out, times);
    return (long)(uptime() / TICK);
}

SYSCALL(getrusage, int who, struct rusage *out)
{
    long used = who == RUSAGE_CHILDREN ? 0 : (long)(uptime() - this_process->started);
    const struct rusage usage = {.ru_utime = {used / NANOSECONDS, used % NANOSECONDS / 1000}};
    return copy(out, &usage, offsetof(struct rusage, __reserved));
}
