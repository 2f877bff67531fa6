#include <sys/wait.h>

#include "../entry/task.h"

#define CONTINUED_STATUS 0xffff
#define COMMON_OPTIONS (WNOHANG | WSTOPPED | WCONTINUED | __WNOTHREAD | __WCLONE | __WALL)

struct news {
    int status;
    struct notice notice;
    struct usage usage;
};

static bool is_named_by(const struct process *child, int pid, int options)
{
    if (!(options & __WALL) && (child->exit_signal == SIGCHLD) == ((options & __WCLONE) != 0))
        return false;
    if (pid > 0)
        return child->pid == pid;
    return pid == -1 || child->group == (pid == 0 ? this_process->group : -(long)pid);
}

/* -1 if the child has nothing to report */
static int status_of(const struct process *child, int options)
{
    if (child->zombie)
        return options & WEXITED ? child->status : -1;
    if (child->has_news && child->stopped)
        return options & WSTOPPED ? child->status : -1;
    return child->has_news && options & WCONTINUED ? CONTINUED_STATUS : -1;
}

static struct usage sum_of(struct usage a, struct usage b)
{
    return (struct usage){a.time + b.time, most(a.pages, b.pages)};
}

static struct news take_news(struct process *child, int status, int options)
{
    const int code = WIFCONTINUED(status) ? CLD_CONTINUED
                     : WIFSTOPPED(status) ? CLD_STOPPED
                     : WIFEXITED(status)  ? CLD_EXITED
                                          : CLD_KILLED;
    const int detail = code == CLD_CONTINUED ? SIGCONT
                       : code == CLD_KILLED  ? WTERMSIG(status)
                                             : WEXITSTATUS(status);
    const struct news news = {status, notice_of(child, SIGCHLD, code, detail),
                              sum_of(usage_of(child), child->children)};
    if (options & WNOWAIT)
        return news;
    child->has_news = false;
    if (child->zombie) {
        this_process->children = sum_of(this_process->children, news.usage);
        reap(child);
    }
    return news;
}

/* The child's ID, or 0 with WNOHANG */
static long wait_for_child(int pid, int options, struct news *news)
{
    LOCKED;
    for (;;) {
        bool any = false;
        for (struct process *child = all_processes; child != NULL; child = child->next) {
            if (child->parent != this_process || !is_named_by(child, pid, options))
                continue;
            any |= !child->zombie;
            const int status = status_of(child, options);
            if (status >= 0) {
                *news = take_news(child, status, options);
                return news->notice.pid;
            }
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

SYSCALL(wait4, int pid, int *status, int options, struct rusage *usage)
{
    struct news news = {0};
    if (options & ~COMMON_OPTIONS)
        return -EINVAL;
    long found = TRY(wait_for_child(pid, options | WEXITED, &news));
    if (found > 0 && status != NULL)
        PUT(status, news.status);
    if (found > 0 && usage != NULL)
        TRY(put_usage(news.usage, usage));
    return found;
}

SYSCALL(waitid, int kind, int id, siginfo_t *out, int options, struct rusage *usage)
{
    struct news news = {0};
    if (options & ~(COMMON_OPTIONS | WEXITED | WNOWAIT) ||
        !(options & (WEXITED | WSTOPPED | WCONTINUED)))
        return -EINVAL;
    if (kind != P_ALL && (kind != P_PID || id <= 0) && (kind != P_PGID || id < 0))
        return kind == P_PIDFD ? LACKS("descriptors for processes", EINVAL) : -EINVAL;
    const int pid = kind == P_ALL ? -1 : kind == P_PID ? id : -id;
    if (TRY(wait_for_child(pid, options, &news)) > 0 && usage != NULL)
        TRY(put_usage(news.usage, usage));
    return out == NULL ? 0 : copy(out, &news.notice, offsetof(struct notice, user_time));
}
