/* Whole-system checkpoints, for the few programs that need to know of them. Without checkpoints the
 * calls return -TWZ_ENODEV, and holds do nothing. */
#ifndef TWZ_CHECKPOINT_H
#define TWZ_CHECKPOINT_H

#include <stddef.h>
#include <twz/abi/checkpoint.h>
#include <twz/abi/view.h>
#include <twz/system.h>

#ifdef __cplusplus
extern "C" {
#endif

static inline int twz_checkpoint_info(struct twz_checkpoint_info *info)
{
    return (int)twz_syscall(TWZ_SYS_CHECKPOINT, (uintptr_t)info, 0, 0);
}

/* Returns once a checkpoint has all that the thread did before: 0, or 1 if the system has been
 * restored to it since. `flags` is 0 or TWZ_CHECKPOINT_NOW. -TWZ_ENOSPC if it found no room. */
int twz_checkpoint_wait(unsigned flags);

/* Starts a thread that calls `taken` after checkpoints and `restored` after a restore; either may
 * be NULL. A slow callback misses some versions. Other threads wait for `restored`, until it sleeps
 * or an interval passes. The thread lasts as long as the run. */
typedef void twz_checkpoint_callback(uint64_t version, void *argument);
int twz_checkpoint_listen(twz_checkpoint_callback *taken, twz_checkpoint_callback *restored,
                          void *argument);

/* No checkpoint has the thread between these, so a restore never resumes half of a change to
 * persistent objects. They nest. Transactions, names and FOTs use them. */
static inline void twz_checkpoint_hold(void)
{
    if (__builtin_expect(TWZ_VIEW->header.checkpoints != 0, 0))
        twz_syscall(TWZ_SYS_CHECKPOINT_HOLD, 1, 0, 0);
}

static inline void twz_checkpoint_release(void)
{
    if (__builtin_expect(TWZ_VIEW->header.checkpoints != 0, 0))
        twz_syscall(TWZ_SYS_CHECKPOINT_HOLD, 0, 0, 0);
}

/* Messages to and from the host's client, of 1 to TWZ_MESSAGE_LIMIT bytes. They need no
 * checkpoints. Both return the size; receiving gives 0 once the client has finished. */
static inline long twz_client_send(const void *data, size_t size)
{
    return twz_syscall(TWZ_SYS_CLIENT_SEND, (uintptr_t)data, size, 0);
}

static inline long twz_client_receive(void *room, size_t size)
{
    return twz_syscall(TWZ_SYS_CLIENT_RECEIVE, (uintptr_t)room, size, 0);
}

#ifdef __cplusplus
}
#endif

#endif
