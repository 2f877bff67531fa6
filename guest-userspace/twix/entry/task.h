/* Processes and threads: what every layer of twix may know and ask of them. */
#ifndef TWIX_TASK_H
#define TWIX_TASK_H

/* Offsets in struct thread, for entry.S */
#define THREAD_SELF 0
#define THREAD_USER_RSP 8
#define THREAD_NUMBER 16
#define THREAD_ATTENTION 24
#define THREAD_LENGTH 28

#ifndef __ASSEMBLER__
#include <signal.h>
#include <twz/abi/files.h>

#include "../twix.h"

#define FIRST_PID 2 /* 1 stands for the parent of orphans */
#define THREAD_LIMIT 1024
#define THREAD_AREA_SIZE 0x10000UL
#define THREAD_SCRATCH_SIZE 0x2000UL
#define SIGNAL_BIT(number) (1UL << ((number) - 1))
#define UNBLOCKABLE (SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP))
/* The one kernel signal that twix uses. It means "look at your task". */
#define DOORBELL 1

struct sender {
    int code, pid, status;
};

/* The part of a thread that other processes see */
struct task {
    struct task *next;
    struct process *process;
    twz_id state;
    int tid;
    bool doomed;         /* by another thread's exec */
    bool in_descriptors; /* opening or closing without the lock */
    uint64_t pending, blocked, awaited;
};

struct process {
    struct process *next, *parent;
    struct task *tasks;
    int pid, group, session;
    int exit_signal;
    unsigned programs_run;
    int status; /* for wait */
    bool ending, zombie, stopped;
    bool has_news;                  /* of a stop or a continuation */
    bool borrowing;                 /* its parent's memory, after vfork */
    bool reaps_itself, quiet_stops; /* its children: SA_NOCLDWAIT and SA_NOCLDSTOP */
    struct event changes;           /* of the above, its threads and its children */
    uint64_t pending, ignored;
    uint64_t started, alarm, alarm_interval; /* in ns of uptime */
    struct sender senders[TWZ_SIGNALS];
};

/* The private part. GS points here, and the thread's stack in twix lies just below. */
struct thread {
    struct thread *self;
    uint64_t user_rsp;
    uint64_t number;             /* of the current system call */
    volatile uint32_t attention; /* makes the call return through `leave` */
    uint32_t length;             /* of the instructions that made the call */
    struct task *task;
    uint64_t fs;
    uint32_t *clear_tid;
    stack_t alternate;
    bool restores_mask; /* after a call that waits under a mask of its own */
    uint64_t saved_mask;
    struct twz_way_in pfs; /* zero until it first calls /pfs */
    struct file *spare_file;
    struct twz_registers start;
} __attribute__((aligned(64)));

_Static_assert(offsetof(struct thread, user_rsp) == THREAD_USER_RSP &&
                   offsetof(struct thread, number) == THREAD_NUMBER &&
                   offsetof(struct thread, attention) == THREAD_ATTENTION &&
                   offsetof(struct thread, length) == THREAD_LENGTH,
               "entry.S");

static inline struct thread *this_thread(void)
{
    struct thread *self;
    __asm__ volatile("mov %%gs:0, %0" : "=r"(self));
    return self;
}

/* At the far end of its stack */
static inline char *thread_scratch(void)
{
    return (char *)((uintptr_t)this_thread() & -THREAD_AREA_SIZE);
}

extern struct process *this_process;
extern struct process *all_processes;
extern bool threaded; /* this process has had a second thread */

/* /pfs opens and closes without the lock. So in a process that uses it, taking the lock also
 * waits for other threads to finish that, and makes them take the lock meanwhile. */
void descriptors_exclude(void);
void descriptors_admit(void);

/* All that follow need the lock, unless they say otherwise. */

/* process.c */
struct process *process_new(struct process *parent);
struct process *process_find(int pid);
int new_id(void);
_Noreturn void end_process(int status);
void bury_process(void);
void tell_parent(struct process *child, int code, int status);
void stop_borrowing(void);

/* fork.c. It takes the lock. */
long clone_from(const struct twz_registers *registers);

/* thread.c */
struct thread *thread_new(void);
void thread_discard(struct thread *thread);
/* Starts entry() on the thread's stack in twix. A null view is the caller's. */
long thread_launch(struct thread *thread, twz_id view, void (*entry)(void), twz_id *state);
void thread_set_up(const struct thread *self);
_Noreturn void thread_begin(void);
void forget_other_threads(void);
long end_other_threads(void);
_Noreturn void end_thread(void);

/* signal.c */
struct action {
    uintptr_t handler;
    uint64_t flags;
    uintptr_t restorer;
    uint64_t mask;
};
extern struct action actions[TWZ_SIGNALS];
void set_action(int number, struct action action);
void reset_actions(void);
void ring(struct task *task);
void ring_all(struct process *process);
/* To the task, or with NULL to any of the process's */
void send_signal(struct process *process, struct task *task, int number, struct sender sender);
void pass_on_signals(void);
void set_mask(uint64_t mask);
long wait_under_mask(const uint64_t *mask);
int take_signal(uint64_t among, siginfo_t *info);
/* Without the lock. As `await`, and 1 if the word differed or was woken. */
long sleep_on(const volatile uint32_t *word, uint32_t value, uint64_t deadline);
bool is_interrupted(const struct task *task);

/* delivery.c. Without the lock: runs what signals ask for, and resumes the program. */
_Noreturn void leave(struct twz_registers *registers, long restart);

/* timer.c */
void timer_prepare(void);
long timer_start(void);

/* exec.c. It takes the lock, and returns only an error. */
long execute(const char *path, char *const *arguments, char *const *environment);
extern char executable_path[];

#endif
#endif
