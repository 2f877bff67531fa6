/* A checkpoint takes no thread that is in a protected call or a hold, because the persistent data
 * that it is changing would not roll back with it. While one waits for such threads, each that
 * gets out stops there, so they cannot put it off for ever by taking turns. Other threads run on.
 *
 * pret does not enter the kernel, so a call's return address is replaced by one that faults. */
#include "../threads/protected.h"
#include "../threads/sync.h"
#include "internal.h"

static struct link *unsafe;
static bool waiting;

static void divert(struct thread *thread)
{
    if (thread->depth != 0 && thread->diverted == 0) {
        thread->diverted = *protected_return(thread);
        *protected_return(thread) = DIVERTED_RETURN;
    }
}

void note_safety(struct thread *thread)
{
    if (waiting)
        divert(thread);
    const bool is_unsafe = thread->holds != 0 || thread->depth != 0;
    if (is_unsafe == link_is_listed(&thread->unsafe))
        return;
    HOLD(lock(LOCK_CHANGES));
    if (is_unsafe)
        link_add(&unsafe, &thread->unsafe);
    else
        link_remove(&thread->unsafe);
}

bool all_are_safe(void)
{
    for (struct link *link = unsafe; link != NULL; link = link->next)
        divert(OWNER(link, struct thread, unsafe));
    waiting = true;
    return unsafe == NULL;
}

bool stop_waiting(void)
{
    bool was_waiting = waiting;
    waiting = false;
    kernel_announce(EVENT_PAUSE);
    return was_waiting;
}

bool undivert(struct thread *thread, uint64_t *rip)
{
    if (*rip != DIVERTED_RETURN || thread == NULL || thread->diverted == 0)
        return false;
    *rip = thread->diverted;
    thread->diverted = 0;
    return true;
}

void offer_checkpoint(const struct trap_frame *frame)
{
    struct thread *thread = current();
    thread->depth = frame->cs != SELECTOR_USER_CODE;
    note_safety(thread);
    if (!waiting || link_is_listed(&thread->unsafe))
        return;
    kernel_lock();
    if (!waiting) /* it gave up meanwhile */
        return;
    if (unsafe == NULL)
        checkpoint_request();
    kernel_await(frame, EVENT_PAUSE);
}
