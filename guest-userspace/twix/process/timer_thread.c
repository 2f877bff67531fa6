/* One thread for the whole system serves the timers and fetches the console's input. It starts on
 * first need, in the first process's view, which lasts as long as the run. With checkpoints,
 * another waits there for a restore. */
#include "../fs/file.h"

#define INPUT_PERIOD 1000000 /* ns */

static SHARED twz_id home;
static SHARED struct thread *timer_thread;
static SHARED bool running;
static SHARED struct event timers_changed;

static _Noreturn void serve(void)
{
    lock();
    for (;;) {
        const uint64_t input = console_fetch() ? uptime() + INPUT_PERIOD : UINT64_MAX;
        const uint64_t next = least(input, timers_serve());
        await_deaf(&timers_changed, next == UINT64_MAX ? TWZ_FOREVER : deadline_at(next));
    }
}

static _Noreturn void await_restores(void)
{
    for (struct twz_checkpoint_info info = {0};; nvm_refresh())
        twz_syscall(TWZ_SYS_CHECKPOINT, (uintptr_t)&info,
                    TWZ_CHECKPOINT_WAIT | TWZ_CHECKPOINT_RESTORE | TWZ_CHECKPOINT_LISTENER, 0);
}

void timer_prepare(void)
{
    home = TWZ_VIEW->entries[TWZ_SLOT_VIEW].id;
    timer_thread = thread_new();
    twz_id state;
    struct thread *listener = TWZ_VIEW->header.checkpoints != 0 ? thread_new() : NULL;
    if (listener != NULL)
        thread_launch(listener, home, await_restores, &state);
}

long timer_start(void)
{
    twz_id state;
    if (!running)
        TRY(thread_launch(timer_thread, home, serve, &state));
    running = true;
    announce(&timers_changed);
    return 0;
}
