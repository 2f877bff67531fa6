/* A thread's life. */
#include "../fs/file.h"

#define THREAD_AREAS ((uintptr_t)twix_thread_areas)
#define ARCH_SET_FS 0x1002
#define ARCH_GET_FS 0x1003

extern char twix_thread_areas[]; /* after the last variable; see twix.ld */
void twix_fault_entry(void);

bool threaded;
static unsigned areas_used;
/* The kernel clears a thread's word once it has left its stack for good. */
static TABLE uint32_t area_taken[THREAD_LIMIT];

static uint32_t *taken_word(const struct thread *thread)
{
    return &area_taken[((uintptr_t)thread - THREAD_AREAS) / THREAD_AREA_SIZE];
}

struct thread *thread_new(void)
{
    unsigned index = 0;
    while (index < areas_used && __atomic_load_n(&area_taken[index], __ATOMIC_ACQUIRE) != 0)
        index++;
    struct thread *thread = (struct thread *)(THREAD_AREAS + (index + 1) * THREAD_AREA_SIZE) - 1;
    if (index == THREAD_LIMIT || clear(thread, sizeof *thread) < 0)
        return NULL;
    areas_used = most(areas_used, index + 1);
    area_taken[index] = 1;
    thread->self = thread;
    return thread;
}

void thread_discard(struct thread *thread)
{
    *taken_word(thread) = 0;
}

void forget_other_threads(void)
{
    if (areas_used > 1) {
        memset(area_taken, 0, areas_used * sizeof *area_taken);
        *taken_word(this_thread()) = 1;
    }
    threaded = false;
}

long thread_launch(struct thread *thread, twz_id view, void (*entry)(void), twz_id *state)
{
    struct twz_start start = {
        .view = view,
        .registers = {.rip = (uintptr_t)entry, .rsp = (uintptr_t)thread - 8},
        .fs = thread->fs,
        .gs = (uintptr_t)thread,
    };
    TRY(twz_syscall(TWZ_SYS_THREAD_SPAWN, (uintptr_t)&start, 0, (uintptr_t)state));
    twz_obj_delete(*state, 0); /* it lasts while the thread runs */
    return 0;
}

void thread_set_up(const struct thread *self)
{
    uintptr_t top = (uintptr_t)self;
    uintptr_t base = top & -THREAD_AREA_SIZE;
    twz_syscall(TWZ_SYS_SET_FAULT_ENTRY, (uintptr_t)twix_fault_entry, base, top - base);
}

void thread_begin(void)
{
    thread_set_up(this_thread());
    leave(&this_thread()->start, 0);
}

long end_other_threads(void)
{
    struct task *own = this_thread()->task;
    if (own->doomed || this_process->ending)
        return -EAGAIN;
    for (struct task *task = this_process->tasks; task != NULL; task = task->next) {
        if (task != own) {
            task->doomed = true;
            ring(task);
        }
    }
    while (this_process->tasks != own || own->next != NULL)
        await_deaf(&this_process->changes, TWZ_FOREVER);
    own->tid = this_process->pid;
    threaded = false;
    return 0;
}

void end_thread(void)
{
    struct thread *self = this_thread();
    struct task **link = &this_process->tasks;
    abandon_futexes();
    drop_signals(&self->task->pending, UINT64_MAX);
    if (self->task == *link && self->task->next == NULL) {
        this_process->own = usage_of(this_process);
        this_process->remains = *self->task;
        leave_resources();
    } else {
        this_process->own.time += task_time(self->task);
    }
    while (*link != self->task)
        link = &(*link)->next;
    *link = self->task->next;
    shared_free(self->task, sizeof *self->task);
    self->task = NULL;
    if (this_process->tasks == NULL) {
        bury_process();
    } else {
        if (self->clear_tid != NULL && clear(self->clear_tid, sizeof *self->clear_tid) == 0)
            twz_wake(self->clear_tid, 1);
        pass_on_signals();
        announce(&this_process->changes);
    }
    shared_free(self->spare_file, sizeof *self->spare_file);
    unlock();
    twz_syscall(TWZ_SYS_THREAD_EXIT, 0, (uintptr_t)taken_word(self), 0);
    __builtin_unreachable();
}

SYSCALL(exit, int status)
{
    lock();
    if (!this_process->ending && this_thread()->task->tid == this_process->pid)
        this_process->status = (status & 0xff) << 8;
    end_thread();
}

SYSCALL(gettid, void)
{
    return this_thread()->task->tid;
}

SYSCALL(set_tid_address, uint32_t *word)
{
    this_thread()->clear_tid = word;
    return sys_gettid();
}

SYSCALL(arch_prctl, int code, uint64_t address)
{
    struct thread *self = this_thread();
    if (code == ARCH_GET_FS)
        return PUT((void *)address, self->fs);
    if (code != ARCH_SET_FS)
        return code == ARCH_SET_FS - 1 ? LACKS("a GS base for programs", EINVAL) : -EINVAL;
    if (twz_syscall(TWZ_SYS_SET_BASES, address, (uintptr_t)self, 0) < 0)
        return -EPERM;
    self->fs = address;
    return 0;
}
