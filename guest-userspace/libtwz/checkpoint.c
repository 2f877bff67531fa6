#include <twz/checkpoint.h>
#include <twz/sync.h>
#include <twz/thread.h>

struct listener {
    twz_checkpoint_callback *taken, *restored;
    void *argument;
    uint32_t started;
};

static int next_event(struct twz_checkpoint_info *info, unsigned flags)
{
    uint64_t restored = info->restored;
    int error =
        (int)twz_syscall(TWZ_SYS_CHECKPOINT, (uintptr_t)info, TWZ_CHECKPOINT_WAIT | flags, 0);
    return error != 0 ? error : info->restored != restored;
}

int twz_checkpoint_wait(unsigned flags)
{
    struct twz_checkpoint_info info = {0};
    int error = twz_checkpoint_info(&info);
    return error != 0 ? error : next_event(&info, flags);
}

static int listen(uint64_t address)
{
    struct listener *given = (struct listener *)address;
    const struct listener own = *given;
    struct twz_checkpoint_info info = {0};
    twz_syscall(TWZ_SYS_CHECKPOINT, (uintptr_t)&info, TWZ_CHECKPOINT_LISTENER, 0);
    __atomic_store_n(&given->started, 1, __ATOMIC_RELEASE);
    twz_wake(&given->started, 1);
    for (;;) {
        int event = next_event(&info, 0);
        twz_checkpoint_callback *callback = event == 1 ? own.restored : own.taken;
        if (event >= 0 && callback != NULL)
            callback(info.version, own.argument);
    }
}

int twz_checkpoint_listen(twz_checkpoint_callback *taken, twz_checkpoint_callback *restored,
                          void *argument)
{
    struct twz_checkpoint_info info = {0};
    struct listener listener = {taken, restored, argument, 0};
    struct twz_thread thread;
    int error = twz_checkpoint_info(&info);
    if (error == 0)
        error = twz_thread_spawn(&thread, listen, (uintptr_t)&listener, 0);
    while (error == 0 && __atomic_load_n(&listener.started, __ATOMIC_ACQUIRE) == 0)
        twz_wait(&listener.started, 0, TWZ_FOREVER);
    return error;
}
