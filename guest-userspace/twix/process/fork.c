/* fork, vfork and clone. A child is a new view with copies of its parent's private objects. After
 * vfork it has its own copy only of twix, and so of the descriptors and the signal handlers. */
#include <linux/sched.h>
#include <twz/view.h>

#include "../memory/memory.h"

#define THREAD_FLAGS (CLONE_THREAD | CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND)
#define OPTIONAL_FLAGS                                                                             \
    (CSIGNAL | CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID |    \
     CLONE_SYSVSEM | CLONE_DETACHED | CLONE_UNTRACED | CLONE_IO | CLONE_CLEAR_SIGHAND)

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
    note_actor(thread);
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
    inherit(task);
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
    self->robust_list = 0;
    thread_set_up(self);
    adopt(self, newborn->tasks, &birth);
    if (birth.flags & CLONE_SETTLS)
        twz_syscall(TWZ_SYS_SET_BASES, self->fs, (uintptr_t)self, 0);
    if (threaded)
        files_forget_other_threads();
    forget_other_threads();
    if (!(birth.flags & CLONE_VM))
        memory_child();
    if (birth.flags & CLONE_CLEAR_SIGHAND) {
        LOCKED;
        reset_actions();
    }
    leave(&self->start, 0);
}

static long launch_child(struct process *child, bool shares_memory)
{
    twz_id id;
    struct twz_view *view = twz_view_copy(TWZ_VOLATILE);
    if (view == NULL)
        return -ENOMEM;
    twz_obj_id(view, &id);
    long result = memory_copy(view, id, shares_memory, &child->map);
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
    child->holds_parent = request->flags & CLONE_VFORK;
    child->borrowing = request->flags & CLONE_VM;
    newborn = child;
    birth = *request;
    prepare(this_thread(), registers, request);
    if (launch_child(child, request->flags & CLONE_VM) < 0) {
        process_discard(child);
        return -ENOMEM;
    }
    /* The child waits for the lock before it runs the program. */
    child->next = all_processes;
    all_processes = child;
    files_fork();
    if (!child->borrowing)
        memory_fork();
    timers_limit_cpu(child);
    if (request->flags & CLONE_PARENT_SETTID)
        copy(request->parent_tid, &pid, sizeof pid);
    while ((child = process_find(pid)) != NULL && child->holds_parent)
        await_deaf(&this_process->changes, TWZ_FOREVER);
    return pid;
}

static long read_clone3(const struct clone_args *given, size_t size, struct request *request)
{
    struct clone_args wanted = {0};
    if (size < CLONE_ARGS_SIZE_VER0 || size > TWZ_PAGE_SIZE)
        return size > TWZ_PAGE_SIZE ? -E2BIG : -EINVAL;
    TRY(copy(&wanted, given, least(size, sizeof wanted)));
    if (wanted.flags & (CSIGNAL | CLONE_DETACHED) || wanted.exit_signal > TWZ_SIGNALS ||
        (wanted.stack == 0) != (wanted.stack_size == 0))
        return -EINVAL;
    if (wanted.set_tid != 0)
        return LACKS("choosing a child's ID", EPERM);
    *request =
        (struct request){wanted.flags | wanted.exit_signal, wanted.stack + wanted.stack_size,
                         (uint32_t *)wanted.parent_tid, (uint32_t *)wanted.child_tid, wanted.tls};
    return 0;
}

static bool fits_thread_limit(void)
{
    uint64_t count = 0;
    if (own_user(TWZ_REAL) == 0 || is_root())
        return true;
    for (const struct process *each = all_processes; each != NULL; each = each->next) {
        for (const struct task *task = leader_of(each); task != NULL; task = task->next)
            count += task->identity.users[TWZ_REAL] == own_user(TWZ_REAL);
    }
    return count < soft_limit(RLIMIT_NPROC);
}

long clone_from(const struct twz_registers *registers)
{
    struct request request = {.flags = SIGCHLD};
    if (this_thread()->number == SYS_vfork)
        request.flags |= CLONE_VM | CLONE_VFORK;
    if (this_thread()->number == SYS_clone)
        request = (struct request){registers->rdi, registers->rsi, (uint32_t *)registers->rdx,
                                   (uint32_t *)registers->r10, registers->r8};
    if (this_thread()->number == SYS_clone3)
        TRY(read_clone3((const void *)registers->rdi, registers->rsi, &request));
    if ((request.flags & CSIGNAL) > TWZ_SIGNALS)
        return -EINVAL;
    LOCKED;
    if (!fits_thread_limit())
        return -EAGAIN;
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

SYSCALL(clone3, void)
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
