/* CPU time, and the clocks that count it. twix is a library and the kernel only serves it, so all
 * of a thread's time on a core counts as the user's. */
#include <sys/times.h>
#include <time.h>

#include "task.h"

/* A negative clock has the complement of an ID above these. */
#define CLOCK_ID_SHIFT 3
#define CLOCK_OF_THREAD 4
#define CLOCK_OF_DESCRIPTOR 3

uint64_t task_time(const struct task *task)
{
    long cycles = twz_syscall(TWZ_SYS_THREAD_CYCLES, (uintptr_t)&task->state, 0, 0);
    return cycles < 0 ? 0 : nanoseconds_in(cycles);
}

uint64_t process_time(const struct process *process)
{
    uint64_t time = process->own.time;
    for (const struct task *task = process->tasks; task != NULL; task = task->next)
        time += task_time(task);
    return time;
}

struct usage usage_of(struct process *process)
{
    process->own.pages = most(process->own.pages, resident_pages(process));
    return (struct usage){process_time(process), process->own.pages};
}

long put_usage(struct usage usage, struct rusage *out)
{
    const struct timespec time = timespec_of((int64_t)usage.time);
    const struct rusage facts = {.ru_utime = {time.tv_sec, time.tv_nsec / 1000},
                                 .ru_maxrss = (long)(usage.pages * TWZ_PAGE_SIZE / 1024)};
    return copy(out, &facts, offsetof(struct rusage, __reserved));
}

static long find_cpu_clock(int id, bool of_thread, struct clock *clock)
{
    const struct task *task = of_thread ? task_find(id) : NULL;
    const struct process *process = of_thread ? NULL : process_find(id);
    if (task != NULL && task->process == this_process)
        *clock = (struct clock){CLOCK_OF_TASK, task->tid};
    else if (process != NULL)
        *clock = (struct clock){CLOCK_OF_PROCESS, process->pid};
    else
        return -EINVAL;
    return 0;
}

long clock_find(int number, struct clock *clock)
{
    switch (number) {
    case CLOCK_REALTIME:
    case CLOCK_REALTIME_COARSE:
    case CLOCK_TAI:
        *clock = (struct clock){CLOCK_OF_WALL, 0};
        return 0;
    case CLOCK_MONOTONIC:
    case CLOCK_MONOTONIC_RAW:
    case CLOCK_MONOTONIC_COARSE:
    case CLOCK_BOOTTIME:
        *clock = (struct clock){CLOCK_OF_MACHINE, 0};
        return 0;
    case CLOCK_PROCESS_CPUTIME_ID:
    case CLOCK_THREAD_CPUTIME_ID:
        return find_cpu_clock(0, number == CLOCK_THREAD_CPUTIME_ID, clock);
    default:
        if (number >= 0 || (number & CLOCK_OF_DESCRIPTOR) == CLOCK_OF_DESCRIPTOR)
            return -EINVAL;
        return find_cpu_clock(~(number >> CLOCK_ID_SHIFT), number & CLOCK_OF_THREAD, clock);
    }
}

long clock_read(struct clock clock)
{
    if (clock.kind == CLOCK_OF_MACHINE || clock.kind == CLOCK_OF_WALL)
        return clock.kind == CLOCK_OF_WALL ? wall_time() : (long)uptime();
    if (clock.kind == CLOCK_OF_TASK) {
        const struct task *task = task_find(clock.id);
        return task == NULL ? -EINVAL : (long)task_time(task);
    }
    const struct process *process = process_find(clock.id);
    return process == NULL ? -EINVAL : (long)process_time(process);
}

uint64_t clock_soonest(struct clock clock, uint64_t distance)
{
    return uptime() + distance / (clock.kind == CLOCK_OF_PROCESS ? twz_info().cores : 1);
}

SYSCALL(times, struct tms *out)
{
    LOCKED;
    const struct tms times = {.tms_utime = (clock_t)(process_time(this_process) / TICK),
                              .tms_cutime = (clock_t)(this_process->children.time / TICK)};
    if (out != NULL)
        PUT(out, times);
    return (long)(uptime() / TICK);
}

SYSCALL(getrusage, int who, struct rusage *out)
{
    if (who != RUSAGE_SELF && who != RUSAGE_CHILDREN && who != RUSAGE_THREAD)
        return -EINVAL;
    LOCKED;
    struct usage usage = who == RUSAGE_CHILDREN ? this_process->children : usage_of(this_process);
    if (who == RUSAGE_THREAD)
        usage.time = task_time(this_thread()->task);
    return put_usage(usage, out);
}
