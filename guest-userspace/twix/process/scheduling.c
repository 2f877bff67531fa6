/* Where and how a thread is scheduled. */
#include <sched.h>

#include "../entry/task.h"

#define NICEST 19
#define NICE_BASE 20 /* the system call gives this less the niceness */

#define TASK(tid)                                                                                  \
    ({                                                                                             \
        struct task *named = task_find(tid);                                                       \
        if (named == NULL)                                                                         \
            return -ESRCH;                                                                         \
        named;                                                                                     \
    })

uint64_t cores_of(const struct task *task)
{
    return ((1UL << twz_info().cores) - 1) & ~task->kept_from;
}

SYSCALL(sched_getaffinity, int tid, unsigned size, uint64_t *out)
{
    if (size == 0 || size % sizeof *out != 0)
        return -EINVAL;
    LOCKED;
    const uint64_t cores = cores_of(TASK(tid));
    PUT(out, cores);
    return sizeof cores;
}

SYSCALL(sched_setaffinity, int tid, unsigned size, const uint64_t *given)
{
    uint64_t cores = 0;
    TRY(copy(&cores, given, least(size, sizeof cores)));
    LOCKED;
    struct task *task = TASK(tid);
    TRY(may_control(task) ? 0 : -EPERM);
    TRY(twz_syscall(TWZ_SYS_THREAD_BIND, (uintptr_t)&task->state, cores, 0));
    task->kept_from = ~cores;
    return 0;
}

SYSCALL(getcpu, unsigned *core_out, unsigned *node)
{
    twz_id state;
    unsigned core = TRY(twz_syscall(TWZ_SYS_THREAD_SELF, (uintptr_t)&state, 0, 0));
    if (node != NULL)
        TRY(clear(node, sizeof *node));
    return core_out == NULL ? 0 : PUT(core_out, core);
}

SYSCALL(sched_yield, void)
{
    return twz_syscall(TWZ_SYS_THREAD_YIELD, 0, 0, 0);
}

static bool is_meant(const struct task *task, int kind, unsigned who)
{
    if (kind == PRIO_PROCESS)
        return task == task_find((int)who);
    if (kind == PRIO_PGRP)
        return task->process->group == (who == 0 ? this_process->group : (int)who);
    return task->identity.users[TWZ_REAL] == (who == 0 ? own_user(TWZ_REAL) : who);
}

#define EACH_TASK(task)                                                                            \
    for (const struct process *owner = all_processes; owner != NULL; owner = owner->next)          \
        for (struct task * (task) = owner->tasks; (task) != NULL; (task) = (task)->next)

SYSCALL(getpriority, int kind, unsigned who)
{
    long result = -ESRCH;
    if ((unsigned)kind > PRIO_USER)
        return -EINVAL;
    LOCKED;
    EACH_TASK(task)
    {
        if (is_meant(task, kind, who) && NICE_BASE - task->niceness > result)
            result = NICE_BASE - task->niceness;
    }
    return result;
}

/* Refusing would stop `nice`, so it is kept and noted: all threads get equal turns. */
SYSCALL(setpriority, int kind, unsigned who, int niceness)
{
    long result = -ESRCH;
    if ((unsigned)kind > PRIO_USER)
        return -EINVAL;
    niceness = niceness > NICEST ? NICEST : niceness < -NICE_BASE ? -NICE_BASE : niceness;
    LOCKED;
    EACH_TASK(task)
    {
        const uint64_t allowed = owner->limits[RLIMIT_NICE].rlim_cur;
        if (!is_meant(task, kind, who))
            continue;
        if (!may_control(task)) {
            result = -EPERM;
        } else if (niceness < task->niceness && !is_root() &&
                   (uint64_t)(NICE_BASE - niceness) > allowed) {
            result = -EACCES;
        } else {
            task->niceness = niceness;
            result = result == -ESRCH ? 0 : result;
        }
    }
    return result == 0 && niceness != 0 ? LACKS("priorities that change a thread's turns", 0)
                                        : result;
}

static bool is_real_time(int policy)
{
    return policy == SCHED_FIFO || policy == SCHED_RR;
}

SYSCALL(sched_get_priority_min, int policy)
{
    const bool is_plain = policy == SCHED_OTHER || policy == SCHED_BATCH || policy == SCHED_IDLE ||
                          policy == SCHED_DEADLINE;
    return is_real_time(policy) ? 1 : is_plain ? 0 : -EINVAL;
}

SYSCALL(sched_get_priority_max, int policy)
{
    return is_real_time(policy) ? 99 : sys_sched_get_priority_min(policy);
}

SYSCALL(sched_getscheduler, int tid)
{
    LOCKED;
    TRY(tid < 0 ? -EINVAL : 0);
    TASK(tid);
    return SCHED_OTHER;
}

SYSCALL(sched_getparam, int tid, int *priority)
{
    TRY(priority == NULL ? -EINVAL : sys_sched_getscheduler(tid));
    return clear(priority, sizeof *priority);
}

SYSCALL(sched_setscheduler, int tid, int policy, const int *given)
{
    int priority;
    TRY(given == NULL ? -EINVAL : sys_sched_getscheduler(tid));
    GET(priority, given);
    policy &= ~SCHED_RESET_ON_FORK;
    if (priority < TRY(sys_sched_get_priority_min(policy)) ||
        priority > sys_sched_get_priority_max(policy))
        return -EINVAL;
    return policy == SCHED_OTHER ? 0 : LACKS("scheduling policies other than SCHED_OTHER", EPERM);
}

SYSCALL(sched_setparam, int tid, const int *given)
{
    return sys_sched_setscheduler(tid, SCHED_OTHER, given);
}
