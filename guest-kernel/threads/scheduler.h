/* Round robin from one queue, a timer period at a time. Call these in the kernel. */
#ifndef KERNEL_SCHEDULER_H
#define KERNEL_SCHEDULER_H

#include "thread.h"

void make_runnable(struct thread *thread);
/* Also without any lock, as a hint */
bool threads_waiting(void);
/* Brings the running thread's saved registers up to date. It needs no lock. */
void capture(const struct trap_frame *frame);
/* Takes the running thread off its core, to go on from the frame. */
void suspend(const struct trap_frame *frame);
/* Runs the next thread, or idles. The core must have none. */
_Noreturn void schedule(void);
_Noreturn void yield(const struct trap_frame *frame);
/* With NULL, leaves all user mappings. */
void load_space(const struct space *space);
void load_bases(const struct thread *thread);

/* After a restore, only listeners run until they all sleep or the second of these is called. */
void scheduler_admit_listeners(void);
void scheduler_admit_all(void);

#endif
