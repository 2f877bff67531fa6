/* Sleeping on words of memory. */
#ifndef TWZ_SYNC_H
#define TWZ_SYNC_H

#include <twz/abi/thread.h>
#include <twz/system.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TWZ_FOREVER 0
#define TWZ_WAKE_ALL UINT32_MAX

/* Cycles since boot, the same on every core */
static inline uint64_t twz_now(void)
{
    return __builtin_ia32_rdtsc();
}

static inline int twz_thread_sync(const struct twz_sync *operations, unsigned count,
                                  uint64_t deadline)
{
    return (int)twz_syscall(TWZ_SYS_THREAD_SYNC, (uintptr_t)operations, count, deadline);
}

static inline int twz_wait(const volatile uint32_t *word, uint32_t value, uint64_t deadline)
{
    const struct twz_sync operation = {word, TWZ_SYNC_WAIT, value};
    return twz_thread_sync(&operation, 1, deadline);
}

static inline int twz_wake(const volatile uint32_t *word, uint32_t count)
{
    const struct twz_sync operation = {word, TWZ_SYNC_WAKE, count};
    return twz_thread_sync(&operation, 1, TWZ_FOREVER);
}

void twz_mutex_lock(struct twz_mutex *mutex);
void twz_mutex_unlock(struct twz_mutex *mutex);
/* The same, and gives 1 if a thread may have waited for it */
int twz_mutex_release(struct twz_mutex *mutex);

#ifdef __cplusplus
}
#endif

#endif
