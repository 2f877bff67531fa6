/* Limits on resources. Each is heeded where its resource is taken. */
#include "../memory/memory.h"

void limits_start(struct process *process)
{
    struct rlimit *limits = process->limits;
    for (unsigned n = 0; n < RLIM_NLIMITS; n++)
        limits[n] = (struct rlimit){RLIM_INFINITY, RLIM_INFINITY};
    limits[RLIMIT_STACK].rlim_cur = TWZ_STACK_SIZE;
    limits[RLIMIT_CORE].rlim_cur = 0;
    limits[RLIMIT_NOFILE] = (struct rlimit){1024, DESCRIPTOR_LIMIT};
    limits[RLIMIT_NPROC] = (struct rlimit){TWZ_MAX_THREADS, TWZ_MAX_THREADS};
    limits[RLIMIT_MEMLOCK] = (struct rlimit){8 << 20, 8 << 20};
    limits[RLIMIT_SIGPENDING] = (struct rlimit){16384, 16384};
    limits[RLIMIT_NICE] = limits[RLIMIT_RTPRIO] = (struct rlimit){0, 0};
}

static long set_limit(struct process *process, unsigned resource, struct rlimit wanted)
{
    if (wanted.rlim_cur > wanted.rlim_max)
        return -EINVAL;
    if (resource == RLIMIT_NOFILE && wanted.rlim_max > DESCRIPTOR_LIMIT)
        return LACKS("more than 16,384 descriptors", EPERM);
    if (wanted.rlim_max > process->limits[resource].rlim_max && !is_root())
        return -EPERM;
    process->limits[resource] = wanted;
    if (resource == RLIMIT_CPU)
        return timers_limit_cpu(process);
    return resource == RLIMIT_STACK && process == this_process ? stack_resize() : 0;
}

SYSCALL(prlimit64, int pid, unsigned resource, const struct rlimit *new, struct rlimit *old)
{
    struct rlimit wanted;
    if (new != NULL)
        GET(wanted, new);
    LOCKED;
    const struct task *task = task_find(pid);
    if (task == NULL || resource >= RLIM_NLIMITS)
        return task == NULL ? -ESRCH : -EINVAL;
    if (task->process != this_process && !may_control(task))
        return -EPERM;
    const struct rlimit before = task->process->limits[resource];
    TRY(new == NULL ? 0 : set_limit(task->process, resource, wanted));
    return old == NULL ? 0 : PUT(old, before);
}

SYSCALL(getrlimit, unsigned resource, struct rlimit *old)
{
    return old == NULL ? -EFAULT : sys_prlimit64(0, resource, NULL, old);
}

SYSCALL(setrlimit, unsigned resource, const struct rlimit *new)
{
    return new == NULL ? -EFAULT : sys_prlimit64(0, resource, new, NULL);
}
