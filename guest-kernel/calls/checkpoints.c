#include "../checkpoint/checkpoint.h"
#include "../threads/sync.h"
#include "calls.h"

#define FLAGS                                                                                      \
    (TWZ_CHECKPOINT_WAIT | TWZ_CHECKPOINT_NOW | TWZ_CHECKPOINT_LISTENER | TWZ_CHECKPOINT_RESTORE)

int64_t sys_checkpoint(struct trap_frame *frame)
{
    struct twz_checkpoint_info seen;
    struct thread *thread = current();
    if (!checkpointing)
        return -TWZ_ENODEV;
    if (frame->rsi & ~(uint64_t)FLAGS)
        return -TWZ_EINVAL;
    if (!copy_from_user(&seen, frame->rdi, sizeof seen))
        return -TWZ_EFAULT;
    bool waits = frame->rsi & TWZ_CHECKPOINT_WAIT;
    if (waits && (thread->holds != 0 || !from_ring_3(frame)))
        return -TWZ_EBUSY;
    thread->listener |= (frame->rsi & TWZ_CHECKPOINT_LISTENER) != 0;
    bool any = !(frame->rsi & TWZ_CHECKPOINT_RESTORE);
    bool news = (any && seen.version != checkpoint_info.version) ||
                seen.restored != checkpoint_info.restored;
    /* Woken by a checkpoint that found no room */
    bool failed = any && thread->awaits_checkpoint && checkpoint_failed && !news;
    thread->awaits_checkpoint = waits && !news && !failed;
    if (failed)
        return -TWZ_ENOSPC;
    if (frame->rsi & TWZ_CHECKPOINT_NOW && (!waits || !news))
        checkpoint_request();
    if (thread->awaits_checkpoint)
        kernel_retry(frame, any ? EVENT_CHECKPOINT : EVENT_RESTORE);
    return copy_to_user(frame->rdi, &checkpoint_info, sizeof seen) ? 0 : -TWZ_EFAULT;
}

int64_t sys_checkpoint_hold(struct trap_frame *frame)
{
    struct thread *thread = current();
    if (frame->rdi > 1 || (frame->rdi == 0 && thread->holds == 0))
        return -TWZ_EINVAL;
    thread->holds += frame->rdi == 1 ? 1 : -1;
    frame->rax = 0;
    offer_checkpoint(frame);
    return 0;
}
