/* Threads, their state objects, signals and thread-sync. */
#ifndef TWZ_ABI_THREAD_H
#define TWZ_ABI_THREAD_H

#include <twz/abi/fault.h>
#include <twz/abi/object.h>

#define TWZ_MAX_THREADS 4096
#define TWZ_MAX_ATTACHED 8 /* security contexts a thread */

/* Where a thread starts, or goes on after `become`. It keeps its spawner's or its own security
 * contexts, credentials, fault entry, Linux entry and floating-point state, and has no fault
 * stack. */
struct twz_start {
    twz_id view; /* 0 for the caller's. The context needs to read and execute it. */
    struct twz_registers registers;
    uint64_t fs, gs;
};

/* An unhandled fault or signal ends the thread, not the run. Threads inherit this, and always have
 * it outside the root context. */
#define TWZ_EXPENDABLE 1U

/* A thread's credentials. One that has user 0 among `users`, in the root context, may take any.
 * Another may only rearrange those that it has. */
#define TWZ_MAX_GROUPS 64
enum twz_role { TWZ_REAL, TWZ_EFFECTIVE, TWZ_SAVED, TWZ_FOR_FILES, TWZ_ROLES };

struct twz_groups {
    uint32_t count;
    uint32_t ids[TWZ_MAX_GROUPS];
};

struct twz_identity {
    uint32_t users[TWZ_ROLES], groups[TWZ_ROLES];
    struct twz_groups supplementary;
} __attribute__((aligned(8)));

/* The base of a thread's state object, which programs can only read. The object is private to the
 * spawner's context, and lasts until it is deleted and the thread has ended. */
struct twz_thread_state {
    uint32_t running; /* 1, then 0 with a wake-up */
    uint32_t status;  /* from its exit, or TWZ_STATUS_FAULTED and the vector, or _SIGNALLED */
    uint64_t number;  /* from 1, never reused in a boot */
};
#define TWZ_STATUS_FAULTED 0x10000U
#define TWZ_STATUS_SIGNALLED 0x20000U

/* Signals are numbered from 1 to 64, and each is pending or not. One ends a wait with TWZ_EINTR,
 * and goes to the fault entry once the thread is outside protected calls. None can be masked. */
#define TWZ_SIGNAL_KILL 9 /* ends the thread instead, even inside the file system */
#define TWZ_SIGNALS 64

/* Thread-sync does every wake, and then sleeps if every waited word has its value. It returns the
 * index of a wait whose word differed or was woken; without waits, the number of threads woken.
 * No operations and a deadline is a sleep. Deadlines are checked at timer interrupts. A word is
 * named by its object and offset, so views need not agree on its address. */
enum twz_sync_operation { TWZ_SYNC_WAIT, TWZ_SYNC_WAKE };

struct twz_sync {
    const volatile uint32_t *word;
    uint32_t operation;
    uint32_t value; /* to wait on, or the most threads to wake */
};
#define TWZ_SYNC_LIMIT 64

/* Zero is unlocked, and so is a lock from an earlier boot. It stays locked if its holder dies. */
struct twz_mutex {
    uint32_t word;
};

#endif
