/* fork, vfork and clone. A child is a new view with copies of its parent's private objects. After
 * vfork it has its own copy only of twix, and so of the descriptors and the signal handlers. */
#include <sched.h>
#include <twz/view.h>

#include "../entry/task.h"
#include "../fs/file.h"
#include "../memory/memory.h"

#define THREAD_FLAGS (CLONE_THREAD | CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND)
#define OPTIONAL_FLAGS                                                                             \
    (CSIGNAL | CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID |    \
     CLONE_SYSVSEM | CLONE_DETACHED)

struct request {
    uint64_t flags;
    uint64_t stack;
    uint32_t *parent_tid, *child_tid;
    uint64_t fs;
};

/* What a child finds in its copy of twix */
static struct process *newborn;
static struct request birth;

static void prepare(struct thread *thread, const struct twz_registers *registers,
                    const struct request *request)
{
    thread->start = *registers;
    thread->start.rax = 0;
    if (request->stack != 0)
        thread->start.rsp = request->stack;
}

static void adopt(struct thread *thread, struct task *task, const struct request *request)
{
    thread->task = task;
    thread->clear_tid = request->flags & CLONE_CHILD_CLEARTID ? request->child_tid : NULL;
    if (request->flags & CLONE_SETTLS)
        thread->fs = request->fs;
    if (request->flags & CLONE_CHILD_SETTID)
        copy(request->child_tid, &task->tid, sizeof task->tid);
}

static long new_thread(const struct twz_registers *registers, const struct request *request)
{
    const struct thread *self = this_thread();
    struct task *task = shared_new(sizeof *task);
    struct thread *thread = task == NULL ? NULL : thread_new();
    if (thread == NULL) {
        shared_free(task, sizeof *task);
        return -EAGAIN;
    }
    task->process = this_process;
    task->tid = new_id();
    task->blocked = self->task->blocked;
    task->doomed = self->task->doomed;
    thread->fs = self->fs;
    prepare(thread, registers, request);
    adopt(thread, task, request);
    if (request->flags & CLONE_PARENT_SETTID)
        copy(request->parent_tid, &task->tid, sizeof task->tid);
    threaded = true;
    if (thread_launch(thread, (twz_id){0}, thread_begin, &task->state) < 0) {
        thread_discard(thread);
        shared_free(task, sizeof *task);
        return -EAGAIN;
    }
    /* The first thread stays first, and so is the first choice for a signal. */
    task->next = this_process->tasks->next;
    this_process->tasks->next = task;
    return task->tid;
}

static _Noreturn void child_begin(void)
{
    struct thread *self = this_thread();
    this_process = newborn;
    self->pfs.entries = 0;
    self->spare_file = NULL;
    adopt(self, newborn->tasks, &birth);
    if (birth.flags & CLONE_SETTLS)
        twz_syscall(TWZ_SYS_SET_BASES, self->fs, (uintptr_t)self, 0);
    if (threaded)
        files_forget_other_threads();
    forget_other_threads();
    thread_begin();
}

static long launch_child(struct process *child, bool shares_memory)
{
    twz_id id;
    struct twz_view *view = twz_view_copy(TWZ_VOLATILE);
    if (view == NULL)
        return -ENOMEM;
    twz_obj_id(view, &id);
    long result = memory_copy(view, id, shares_memory);
    if (result == 0)
        result = thread_launch(this_thread(), id, child_begin, &child->tasks->state);
    twz_obj_unmap(view);
    twz_obj_delete(id, 0); /* it lasts while it has threads, and its objects are tied to it */
    return result;
}

static long new_process(const struct twz_registers *registers, const struct request *request)
{
    struct process *child = process_new(this_process);
    if (child == NULL)
        return -ENOMEM;
    int pid = child->pid;
    child->exit_signal = (int)(request->flags & CSIGNAL);
    child->borrowing = request->flags & CLONE_VFORK;
    child->tasks->blocked = this_thread()->task->blocked;
    newborn = child;
    birth = *request;
    prepare(this_thread(), registers, request);
    if (launch_child(child, request->flags & CLONE_VM) < 0) {
        shared_free(child->tasks, sizeof *child->tasks);
        shared_free(child, sizeof *child);
        return -ENOMEM;
    }
    /* The child waits for the lock before it runs the program. */
    child->next = all_processes;
    all_processes = child;
    files_fork();
    memory_fork();
    if (request->flags & CLONE_PARENT_SETTID)
        copy(request->parent_tid, &pid, sizeof pid);
    while ((child = process_find(pid)) != NULL && child->borrowing)
        await_deaf(&this_process->changes, TWZ_FOREVER);
    return pid;
}

long clone_from(const struct twz_registers *registers)
{
    struct request request = {.flags = SIGCHLD};
    if (this_thread()->number == SYS_vfork)
        request.flags |= CLONE_VM | CLONE_VFORK;
    if (this_thread()->number == SYS_clone)
        request = (struct request){registers->rdi, registers->rsi, (uint32_t *)registers->rdx,
                                   (uint32_t *)registers->r10, registers->r8};
    if ((request.flags & CSIGNAL) > TWZ_SIGNALS)
        return -EINVAL;
    LOCKED;
    switch (request.flags & ~OPTIONAL_FLAGS) {
    case THREAD_FLAGS:
        return new_thread(registers, &request);
    case 0:
    case CLONE_VFORK:
    case CLONE_VFORK | CLONE_VM:
        return new_process(registers, &request);
    default:
        return LACKS("clone other than for a thread, fork or vfork", EINVAL);
    }
}

static long with_registers(void)
{
    this_thread()->attention = 1;
    return -NEED_REGISTERS;
}

SYSCALL(clone, void)
{
    return with_registers();
}

SYSCALL(fork, void)
{
    return with_registers();
}

SYSCALL(vfork, void)
{
    return with_registers();
}
