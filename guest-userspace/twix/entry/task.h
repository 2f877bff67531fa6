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
#include <sys/resource.h>
#include <twz/abi/files.h>

#include "../twix.h"

#define FIRST_PID 2 /* 1 stands for the parent of orphans */
#define THREAD_LIMIT 1024
#define THREAD_AREA_SIZE 0x10000UL
#define THREAD_SCRATCH_SIZE 0x2000UL
#define SIGNAL_BIT(number) (1UL << ((number) - 1))
#define UNBLOCKABLE (SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP))
/* By default these are ignored. */
#define HARMLESS                                                                                   \
    (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH))
/* The one kernel signal that twix uses. It means "look at your task". */
#define DOORBELL 1

#define NAME_SIZE 16

/* The part of a siginfo_t that any sent signal uses */
struct notice {
    int number, error, code, padding;
    union {
        struct {
            int pid;
            uint32_t user;
        };
        struct {
            int timer, overruns;
        };
    };
    uint64_t value; /* or a child's status */
    long user_time, system_time;
};

struct pending {
    uint64_t set;
    struct queued *first; /* pending.c */
};

struct usage {
    uint64_t time;  /* in ns */
    uint64_t pages; /* the most that were seen resident */
};

/* The part of a thread that other processes see */
struct task {
    struct task *next;
    struct process *process;
    twz_id state;
    int tid;
    bool doomed; /* by another thread's exec */
    bool asleep;
    struct pending pending;
    uint64_t blocked, awaited;
    uint64_t kept_from; /* a bit for each core */
    int niceness;
    char name[NAME_SIZE];
    struct twz_identity identity;
};

struct inode;
struct process {
    struct process *next, *parent;
    struct task *tasks;
    int pid, group, session;
    int exit_signal, death_signal; /* for its parent at its end, and for itself at its parent's */
    unsigned programs_run;
    int status; /* for wait */
    bool ending, zombie, stopped;
    bool has_news;                  /* of a stop or a continuation */
    bool borrowing, holds_parent;   /* its parent's memory and its thread, after vfork */
    bool has_executed;              /* since its fork */
    bool reaps_itself, quiet_stops; /* its children: SA_NOCLDWAIT and SA_NOCLDSTOP */
    bool adopts;                    /* the orphans below it */
    bool undumpable, no_new_privileges;
    struct event changes; /* of the above, its threads and its children */
    struct pending pending;
    uint64_t ignored, handled;
    uint64_t started;            /* in ns of uptime */
    struct usage own, children;  /* of its ended threads, and of those that it has waited for */
    const void *lock_awaited_of; /* the owner of a record lock that it sleeps on */
    twz_id map;
    struct inode *program;
    char *command; /* its arguments, as far as COMMAND_LIMIT */
    size_t command_size;
    struct rlimit limits[RLIM_NLIMITS];
    struct task remains; /* of its last thread, once it is a zombie */
};
#define COMMAND_LIMIT 4096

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
    uint32_t *stripe;      /* while it shares the lock */
    struct twz_mutex *inner;
    struct file *spare_file; /* so that opening and closing need no heap */
    struct actor actor;
    uintptr_t robust_list;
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
extern uint64_t time_of_reaped; /* on a core, in ns */
extern bool threaded;           /* this process has had a second thread */

static inline bool is_sharing(void)
{
    return this_thread()->stripe != NULL;
}

/* For a count that sharers change together. Gives the sum. */
static inline uint32_t count_add(uint32_t *count, int32_t step)
{
    return is_sharing() ? __atomic_add_fetch(count, step, __ATOMIC_ACQ_REL) : (*count += step);
}

static inline const struct actor *this_actor(void)
{
    return &this_thread()->actor;
}

static inline uint32_t own_user(enum twz_role role)
{
    return this_thread()->task->identity.users[role];
}

static inline bool is_root(void)
{
    return own_user(TWZ_EFFECTIVE) == 0;
}

static inline uint64_t soft_limit(unsigned resource)
{
    return this_process->limits[resource].rlim_cur;
}

/* The thread that stands for the process */
static inline const struct task *leader_of(const struct process *process)
{
    return process->tasks != NULL ? process->tasks : &process->remains;
}

/* pfs_maps.c. Without the lock: gives why the page stays absent, or TWZ_CAUSE_NONE. */
enum twz_cause show_missing_page(uintptr_t address);

/* All that follow need the lock, unless they say otherwise. */

/* process.c */
struct process *process_new(struct process *parent);
void process_discard(struct process *process);
void reap(struct process *zombie);
void inherit(struct task *task); /* from the calling thread */
void set_program(struct process *process, struct inode *program, const char *command, size_t size);
struct notice notice_of(const struct process *child, int number, int code, int status);
struct process *process_find(int pid); /* 0 is the caller's, here and in the next */
struct task *task_find(int tid);
int new_id(void);
_Noreturn void end_process(int status);
void leave_resources(void); /* as its last thread ends */
void bury_process(void);    /* once that has no task */
void tell_parent(struct process *child, int code, int status);
void stop_borrowing(void);
bool is_orphaned_group(int group);

/* identity.c */
long take_identity(const struct twz_identity *identity);
void note_actor(struct thread *thread); /* after its task's identity was set */
/* Runs as the real user and group for files, or with false as before. False if they are the same.
 */
bool act_as_real(bool real);
bool may_control(const struct task *task);

/* limits.c */
void limits_start(struct process *process);

/* scheduling.c */
uint64_t cores_of(const struct task *task); /* a bit for each that it may run on */

/* usage.c */
uint64_t task_time(const struct task *task);
uint64_t process_time(const struct process *process);
struct usage usage_of(struct process *process);
long put_usage(struct usage usage, struct rusage *out);
struct clock {
    enum { CLOCK_OF_MACHINE, CLOCK_OF_WALL, CLOCK_OF_PROCESS, CLOCK_OF_TASK } kind;
    int id;
};
long clock_find(int number, struct clock *clock); /* it needs no lock for the first two kinds */
long clock_read(struct clock clock);              /* in ns; likewise */
/* The uptime before which the clock cannot have moved that far on */
uint64_t clock_soonest(struct clock clock, uint64_t distance);

/* regions.c: of a process's map */
uint64_t resident_pages(const struct process *process);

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

/* proc_files.c */
void proc_forget(int pid);

/* futex.c. For a thread that ends or executes a program. */
void abandon_futexes(void);

/* signal.c and pending.c */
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
/* To the task, or with NULL to any of the process's. -EAGAIN if too many are queued. */
long send_signal(struct process *process, struct task *task, struct notice notice);
void raise_signal(int number); /* in the calling thread, as if it had sent it */
struct notice own_notice(int number, int code);
void offer_signals(struct process *process, uint64_t signals); /* to threads that would take them */
void drop_signals(struct pending *pending, uint64_t which);
void drop_everywhere(struct process *process, uint64_t which);
/* The notice of that timer that waits to be taken, or NULL */
struct notice *queued_by_timer(struct pending *pending, int timer);
void withdraw_timer_signal(struct pending *pending, int timer);
void pass_on_signals(void);
void set_mask(uint64_t mask);
long wait_under_mask(const uint64_t *mask, size_t size);
/* Ends such a wait. If files were ready, no signal that only its mask let through is taken. */
long keep_own_mask(long result);
int take_signal(uint64_t among, siginfo_t *info);
/* Without the lock. As `await`, and 1 if the word differed or was woken. */
long sleep_on(const volatile uint32_t *word, uint32_t value, uint64_t deadline);
/* The same, and it also gives 0 once `other` is no longer `seen`. */
long sleep_on_two(const volatile uint32_t *word, uint32_t value, const uint32_t *other,
                  uint32_t seen, uint64_t deadline);
bool is_interrupted(const struct task *task);

/* delivery.c. Without the lock: runs what signals ask for, and resumes the program. */
_Noreturn void leave(struct twz_registers *registers, long restart);

/* timer_thread.c */
void timer_prepare(void);
long timer_start(void);

/* timers.c */
uint64_t timers_serve(void); /* gives the uptime at which to look again, or UINT64_MAX */
void timer_taken(const struct notice *notice);
long timers_limit_cpu(struct process *process);
void timers_drop(bool all); /* this process's; an exec keeps those of setitimer and the limit */

/* sysv_semaphores.c */
void semaphores_undo(void);

/* exec.c. It takes the lock, and returns only an error. */
long execute(int directory, const char *path, char *const *arguments, char *const *environment,
             int flags);

#endif
#endif
