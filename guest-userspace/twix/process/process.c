/* The process table: identities, exit and wait. */
#include <sys/resource.h>
#include <sys/wait.h>

#include "../entry/task.h"
#include "../fs/file.h"
#include "../memory/memory.h"

#define CONTINUED_STATUS 0xffff

struct process *this_process;
SHARED struct process *all_processes;
static SHARED int ids_used;

int new_id(void)
{
    return FIRST_PID + ids_used++;
}

/* With one task, and not yet in the table */
struct process *process_new(struct process *parent)
{
    struct process *process = shared_new(sizeof *process);
    struct task *task = shared_new(sizeof *task);
    if (process == NULL || task == NULL) {
        shared_free(process, sizeof *process);
        shared_free(task, sizeof *task);
        return NULL;
    }
    task->process = process;
    process->tasks = task;
    process->pid = process->group = process->session = task->tid = new_id();
    process->parent = parent;
    process->started = uptime();
    if (parent != NULL) {
        process->group = parent->group;
        process->session = parent->session;
        process->ignored = parent->ignored;
        process->reaps_itself = parent->reaps_itself;
        process->quiet_stops = parent->quiet_stops;
    }
    return process;
}

struct process *process_find(int pid)
{
    struct process *process = pid == 0 ? this_process : all_processes;
    while (pid != 0 && process != NULL && process->pid != pid)
        process = process->next;
    return process;
}

static void reap(struct process *process)
{
    struct process **link = &all_processes;
    while (*link != process)
        link = &(*link)->next;
    *link = process->next;
    shared_free(process, sizeof *process);
}

static _Noreturn void end_run(int status)
{
    if (WIFSIGNALED(status))
        note("killed %ld", WTERMSIG(status));
    twz_exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

/* Each thread ends itself, so none dies while it holds a lock. */
void end_process(int status)
{
    if (this_process->pid == FIRST_PID)
        end_run(status);
    if (!this_process->ending) {
        this_process->ending = true;
        this_process->status = status;
        ring_all(this_process);
    }
    end_thread();
}

void tell_parent(struct process *child, int code, int status)
{
    struct process *parent = child->parent;
    if (parent == NULL)
        return;
    int number = child->zombie ? child->exit_signal : parent->quiet_stops ? 0 : SIGCHLD;
    if (number != 0)
        send_signal(parent, NULL, number, (struct sender){code, child->pid, status});
    announce(&parent->changes);
}

void stop_borrowing(void)
{
    if (this_process->borrowing) {
        this_process->borrowing = false;
        announce(&this_process->parent->changes);
    }
}

void bury_process(void)
{
    struct process *process = this_process;
    int status = process->status;
    if (process->pid == FIRST_PID)
        end_run(status);
    files_exit();
    memory_exit();
    stop_borrowing();
    for (struct process *each = all_processes, *next; each != NULL; each = next) {
        next = each->next;
        if (each->parent == process) {
            each->parent = NULL;
            if (each->zombie)
                reap(each);
        }
    }
    process->zombie = true;
    process->alarm = 0;
    if (WIFSIGNALED(status))
        tell_parent(process, CLD_KILLED, WTERMSIG(status));
    else
        tell_parent(process, CLD_EXITED, WEXITSTATUS(status));
    if (process->parent == NULL || process->parent->reaps_itself)
        reap(process);
}

SYSCALL(exit_group, int status)
{
    lock();
    end_process((status & 0xff) << 8);
}

static bool is_named_by(const struct process *child, int pid)
{
    if (pid > 0)
        return child->pid == pid;
    return pid == -1 || child->group == (pid == 0 ? this_process->group : -pid);
}

/* -1 if the child has nothing to report */
static int news_of(const struct process *child, int options)
{
    if (child->zombie)
        return options & WEXITED ? child->status : -1;
    if (child->has_news && child->stopped)
        return options & WSTOPPED ? child->status : -1;
    return child->has_news && options & WCONTINUED ? CONTINUED_STATUS : -1;
}

/* The child's ID, or 0 with WNOHANG */
static long wait_for_child(int pid, int options, int *status)
{
    LOCKED;
    for (;;) {
        bool any = false;
        for (struct process *child = all_processes; child != NULL; child = child->next) {
            if (child->parent != this_process || !is_named_by(child, pid))
                continue;
            any = true;
            *status = news_of(child, options);
            if (*status < 0)
                continue;
            int found = child->pid;
            if ((options & WNOWAIT) == 0) {
                child->has_news = false;
                if (child->zombie)
                    reap(child);
            }
            return found;
        }
        if (!any || options & WNOHANG)
            return any ? 0 : -ECHILD;
        uint32_t seen = this_process->changes.count;
        long slept = await(&this_process->changes, TWZ_FOREVER);
        /* A child's end wins over the SIGCHLD that comes with it. */
        if (slept < 0 && seen == this_process->changes.count)
            return slept;
    }
}

SYSCALL(wait4, int pid, int *status_out, int options, struct rusage *usage)
{
    int status;
    long found = TRY(wait_for_child(pid, (options & ~WNOWAIT) | WEXITED, &status));
    if (found > 0 && status_out != NULL)
        PUT(status_out, status);
    if (found > 0 && usage != NULL)
        TRY(clear(usage, offsetof(struct rusage, __reserved)));
    return found;
}

SYSCALL(waitid, int kind, int id, siginfo_t *out, int options)
{
    int status;
    if (kind != P_ALL && kind != P_PID && kind != P_PGID)
        return -EINVAL;
    int pid = kind == P_ALL ? -1 : kind == P_PID ? id : -id;
    siginfo_t info = {0};
    info.si_pid = TRY(wait_for_child(pid, options, &status));
    if (info.si_pid != 0) {
        info.si_signo = SIGCHLD;
        info.si_code = WIFCONTINUED(status) ? CLD_CONTINUED
                       : WIFSTOPPED(status) ? CLD_STOPPED
                       : WIFEXITED(status)  ? CLD_EXITED
                                            : CLD_KILLED;
        info.si_status = WIFCONTINUED(status)         ? SIGCONT
                         : info.si_code == CLD_KILLED ? WTERMSIG(status)
                                                      : WEXITSTATUS(status);
    }
    return out == NULL ? 0 : PUT(out, info);
}

SYSCALL(getpid, void)
{
    return this_process->pid;
}

SYSCALL(getppid, void)
{
    LOCKED;
    return this_process->parent == NULL ? 1 : this_process->parent->pid;
}

SYSCALL(getpgid, int pid)
{
    LOCKED;
    const struct process *process = process_find(pid);
    return process == NULL ? -ESRCH : process->group;
}

SYSCALL(getpgrp, void)
{
    return this_process->group;
}

SYSCALL(setpgid, int pid, int group)
{
    LOCKED;
    struct process *process = process_find(pid);
    if (group < 0)
        return -EINVAL;
    if (process == NULL || (process != this_process && process->parent != this_process))
        return -ESRCH;
    process->group = group == 0 ? process->pid : group;
    return 0;
}

SYSCALL(getsid, int pid)
{
    LOCKED;
    const struct process *process = process_find(pid);
    return process == NULL ? -ESRCH : process->session;
}

SYSCALL(setsid, void)
{
    LOCKED;
    if (this_process->group == this_process->pid)
        return -EPERM;
    return this_process->session = this_process->group = this_process->pid;
}
