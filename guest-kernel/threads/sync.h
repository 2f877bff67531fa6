#ifndef KERNEL_SYNC_H
#define KERNEL_SYNC_H

#include "thread.h"

/* TWZ_SYS_THREAD_SYNC. It does not return if the thread sleeps. */
int64_t sync_call(struct trap_frame *frame);
/* Returns the number of threads woken. */
uint32_t sync_wake(const struct object *object, uint64_t offset, uint32_t most);
/* Ends a sleep with that result. This and all that follow need the kernel alone, unless they say.
 */
void sync_finish(struct thread *thread, int64_t result);

/* For a thread that is on no core, and whose waiters are filled in */
void sync_put_to_sleep(struct thread *thread, uint64_t deadline);

/* The kernel's own events. The running thread sleeps until one is announced or a signal comes, and
 * then goes on from the frame as it is, or with kernel_retry makes its system call again. */
enum event { EVENT_PAUSE, EVENT_CHECKPOINT, EVENT_MESSAGE, EVENT_RESTORE };
_Noreturn void kernel_await(const struct trap_frame *frame, enum event event);
_Noreturn void kernel_retry(struct trap_frame *frame, enum event event);
void kernel_announce(enum event event);

void sync_expire(void); /* also beside others */
/* Whether some thread sleeps until a deadline or an event that is no restore; also as a hint */
bool wake_up_is_coming(void);
/* Also without any lock, as a hint */
bool deadline_passed(void);

#endif
