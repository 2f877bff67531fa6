/* What System V's segments, semaphore sets and message queues have in common. All needs the lock.
 */
#ifndef TWIX_SYSV_H
#define TWIX_SYSV_H

#include <sys/ipc.h>

#include "../entry/task.h"

#define COMMAND_OF(command) ((command) & ~0x100) /* less IPC_64 */

/* The start of each kind's own structure */
struct resource {
    struct resource *next;
    struct ipc_perm rights;
    int id;
    time_t changed;
};

struct resources {
    struct resource *first;
    int made;
    struct event changes; /* of any of them, so that a sleeper needs no hold on its own */
};

static inline time_t seconds_now(void)
{
    return wall_time() / NANOSECONDS;
}

/* For the *get calls. Gives NULL in *found if a new one is to be made. */
long resource_by_key(const struct resources *all, key_t key, int flags, struct resource **found);
/* `rights` has R_OK and W_OK, or is 0 to check nothing. */
long resource_by_id(const struct resources *all, int id, unsigned rights, struct resource **found);
long resource_add(struct resources *all, struct resource *added, key_t key, int flags);
void resource_remove(struct resources *all, struct resource *removed);
long resource_owned(const struct resource *resource); /* for IPC_SET and IPC_RMID */
long resource_set(struct resource *resource, const struct ipc_perm *given);
/* Sleeps, and finds it again: -EIDRM if it has gone. */
long resource_await(struct resources *all, int id, uint64_t deadline);

#define RESOURCE(type, all, id, rights)                                                            \
    ({                                                                                             \
        struct resource *sought;                                                                   \
        TRY(resource_by_id(all, id, rights, &sought));                                             \
        (type *)sought;                                                                            \
    })

#endif
