/* The process table: a process's start and end, and its group and session. */
#include <sys/wait.h>

#include "../memory/memory.h"

struct process *this_process;
SHARED struct process *all_processes;
SHARED uint64_t time_of_reaped;
static SHARED int ids_used;

int new_id(void)
{
    return FIRST_PID + ids_used++;
}

void inherit(struct task *task)
{
    const struct task *parent = this_thread()->task;
    task->blocked = parent->blocked;
    task->kept_from = parent->kept_from;
    task->niceness = parent->niceness;
    task->identity = parent->identity;
    memcpy(task->name, parent->name, NAME_SIZE);
}

void set_program(struct process *process, struct inode *program, const char *command, size_t size)
{
    struct inode *old = process->program;
    shared_free(process->command, process->command_size);
    process->command = size == 0 ? NULL : shared_new(least(size, COMMAND_LIMIT));
    process->command_size = process->command == NULL ? 0 : least(size, COMMAND_LIMIT);
    copy(process->command, command, process->command_size);
    process->program = program;
    if (program != NULL)
        inode_hold(program)->runners++;
    if (old != NULL)
        old->runners--;
    inode_release(old);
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
    process->pid = process->group = task->tid = new_id();
    process->session = 1; /* so the first process leads only its group, as under a shell */
    process->parent = parent;
    process->started = uptime();
    if (parent == NULL) {
        limits_start(process);
        return process;
    }
    process->group = parent->group;
    process->session = parent->session;
    process->ignored = parent->ignored;
    process->handled = parent->handled;
    process->reaps_itself = parent->reaps_itself;
    process->quiet_stops = parent->quiet_stops;
    process->undumpable = parent->undumpable;
    process->no_new_privileges = parent->no_new_privileges;
    memcpy(process->limits, parent->limits, sizeof process->limits);
    set_program(process, parent->program, parent->command, parent->command_size);
    inherit(task);
    return process;
}

void process_discard(struct process *process)
{
    set_program(process, NULL, NULL, 0);
    shared_free(process->tasks, sizeof *process->tasks);
    shared_free(process, sizeof *process);
}

struct process *process_find(int pid)
{
    struct process *process = pid == 0 ? this_process : all_processes;
    while (pid != 0 && process != NULL && process->pid != pid)
        process = process->next;
    return process;
}

struct task *task_find(int tid)
{
    if (tid == 0)
        return this_thread()->task;
    for (const struct process *each = all_processes; each != NULL; each = each->next) {
        for (struct task *task = each->tasks; task != NULL; task = task->next) {
            if (task->tid == tid)
                return task;
        }
    }
    return NULL;
}

void reap(struct process *process)
{
    struct process **link = &all_processes;
    while (*link != NULL && *link != process)
        link = &(*link)->next;
    *link = process->next;
    time_of_reaped += process->own.time;
    proc_forget(process->pid);
    process_discard(process);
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

struct notice notice_of(const struct process *child, int number, int code, int status)
{
    return (struct notice){number,
                           .code = code,
                           .pid = child->pid,
                           .user = leader_of(child)->identity.users[TWZ_REAL],
                           .value = status,
                           .user_time = (long)(process_time(child) / TICK)};
}

void tell_parent(struct process *child, int code, int status)
{
    struct process *parent = child->parent;
    if (parent == NULL)
        return;
    int number = child->zombie ? child->exit_signal : parent->quiet_stops ? 0 : SIGCHLD;
    send_signal(parent, NULL, notice_of(child, number, code, status));
    announce(&parent->changes);
}

void stop_borrowing(void)
{
    if (this_process->holds_parent && this_process->parent != NULL)
        announce(&this_process->parent->changes);
    this_process->borrowing = this_process->holds_parent = false;
}

/* The first process counts as started by a shell. */
bool is_orphaned_group(int group)
{
    for (const struct process *each = all_processes; each != NULL; each = each->next) {
        const struct process *parent = each->parent;
        if (each->group == group && !each->zombie &&
            (each->pid == FIRST_PID ||
             (parent != NULL && parent->group != group && parent->session == each->session)))
            return false;
    }
    return true;
}

/* Nobody would continue its stopped members. */
static void hang_up_if_orphaned(int group)
{
    bool has_stopped = false;
    for (const struct process *each = all_processes; each != NULL; each = each->next)
        has_stopped |= each->group == group && each->stopped;
    if (!has_stopped || !is_orphaned_group(group))
        return;
    for (struct process *each = all_processes; each != NULL; each = each->next) {
        if (each->group == group) {
            send_signal(each, NULL, (struct notice){SIGHUP, .code = SI_KERNEL});
            send_signal(each, NULL, (struct notice){SIGCONT, .code = SI_KERNEL});
        }
    }
}

static void report_end(struct process *process)
{
    const int status = process->status;
    if (WIFSIGNALED(status))
        tell_parent(process, CLD_KILLED, WTERMSIG(status));
    else
        tell_parent(process, CLD_EXITED, WEXITSTATUS(status));
    if (process->parent == NULL ||
        (process->parent->reaps_itself && process->exit_signal == SIGCHLD))
        reap(process);
}

static void give_up_children(const struct process *process)
{
    struct process *adopter = process->parent;
    while (adopter != NULL && !adopter->adopts)
        adopter = adopter->parent;
    for (struct process *each = all_processes, *next; each != NULL; each = next) {
        next = each->next;
        if (each->parent != process)
            continue;
        each->parent = adopter;
        each->exit_signal = SIGCHLD;
        send_signal(each, NULL, (struct notice){each->death_signal, .pid = process->pid});
        if (each->zombie)
            report_end(each);
        else if (each->group != process->group && each->session == process->session)
            hang_up_if_orphaned(each->group);
    }
}

void leave_resources(void)
{
    if (this_process->pid == FIRST_PID)
        end_run(this_process->status);
    timers_drop(true);
    semaphores_undo();
    files_exit();
    memory_exit();
    set_program(this_process, NULL, NULL, 0);
    stop_borrowing();
}

void bury_process(void)
{
    struct process *process = this_process;
    const struct process *parent = process->parent;
    process->zombie = true;
    drop_signals(&process->pending, UINT64_MAX);
    give_up_children(process);
    if (parent != NULL && parent->group != process->group && parent->session == process->session)
        hang_up_if_orphaned(process->group);
    report_end(process);
}

SYSCALL(exit_group, int status)
{
    lock();
    end_process((status & 0xff) << 8);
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

static int session_of_group(int group)
{
    const struct process *member = all_processes;
    while (member != NULL && member->group != group)
        member = member->next;
    return member == NULL ? 0 : member->session;
}

SYSCALL(setpgid, int pid, int group)
{
    LOCKED;
    struct process *process = process_find(pid);
    if (group < 0)
        return -EINVAL;
    if (process == NULL || (process != this_process && process->parent != this_process))
        return -ESRCH;
    if (process != this_process && process->session == this_process->session &&
        process->has_executed)
        return -EACCES;
    group = group == 0 ? process->pid : group;
    if (process->session != this_process->session || process->session == process->pid ||
        (group != process->pid && session_of_group(group) != process->session))
        return -EPERM;
    process->group = group;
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
    if (session_of_group(this_process->pid) != 0)
        return -EPERM;
    return this_process->session = this_process->group = this_process->pid;
}
