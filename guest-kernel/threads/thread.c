/* Threads from start to end. */
#include "thread.h"

#include <twz/abi/syscall.h>

#include "../arch/host.h"
#include "../checkpoint/hooks.h"
#include "../mm/frames.h"
#include "../mm/paging.h"
#include "../objects/pages.h"
#include "files.h"
#include "protected.h"
#include "scheduler.h"
#include "sync.h"

#define STATE_FLAGS (TWZ_READ | TWZ_VOLATILE | TWZ_PRIVATE | TWZ_THREAD)

static struct thread *seats[TWZ_MAX_THREADS];
static unsigned lowest_free_seat;
static uint64_t count;
uint64_t threads_spawned;

uint64_t threads_count(void)
{
    return count;
}

struct thread *thread_at(unsigned seat)
{
    return seats[seat];
}

static void inherit(struct thread *thread, const struct thread *parent)
{
    thread->fault_entry = parent->fault_entry;
    thread->linux_entry = parent->linux_entry;
    thread->identity = parent->identity;
    thread->kept_from = parent->kept_from;
    thread->expendable |= parent->expendable;
    thread->attached_count = parent->attached_count;
    for (unsigned i = 0; i < parent->attached_count; i++)
        thread->attached[i] = parent->attached[i];
}

struct thread *thread_add(struct object *state, struct object *view, struct object *context,
                          unsigned seat)
{
    uint64_t frame = protected_stack_ready(seat) ? frame_allocate() : 0;
    struct space *space = frame != 0 ? space_enter(view, context) : NULL;
    if (space == NULL) {
        if (frame != 0)
            frame_release(frame);
        return NULL;
    }
    struct thread *thread = direct(frame);
    thread->state = state;
    thread->space = space;
    thread->seat = seat;
    count++;
    return state->thread = seats[seat] = thread;
}

int thread_spawn(struct object *view, struct object *context, const struct twz_start *start,
                 bool expendable, struct thread **result)
{
    if (count == TWZ_MAX_THREADS)
        return -TWZ_EAGAIN;
    while (seats[lowest_free_seat] != NULL)
        lowest_free_seat++;
    struct object *state;
    int error = object_prepare(NULL, STATE_FLAGS, context, &state);
    if (error != 0)
        return error;
    struct twz_thread_state *shown = page_reach(state, TWZ_NULL_PAGE_SIZE, true);
    struct thread *thread =
        shown == NULL ? NULL : thread_add(state, view, context, lowest_free_seat);
    if (thread == NULL) {
        object_release(state);
        return -TWZ_ENOMEM;
    }

    __asm__ volatile("fxsave64 %0" : "=m"(thread->floating_point));
    frame_for_user(&thread->frame, &start->registers);
    thread->fs = start->fs;
    thread->gs = start->gs;
    thread->expendable = expendable;
    thread->attached[0] = context;
    thread->attached_count = 1;
    if (current() != NULL)
        inherit(thread, current());
    for (unsigned i = 0; i < thread->attached_count; i++)
        if (thread->attached[i] != NULL)
            object_hold(thread->attached[i]);

    *shown = (struct twz_thread_state){.running = 1, .number = ++threads_spawned};
    *result = thread;
    object_publish(state, STATE_FLAGS);
    files_note_caller(thread);
    make_runnable(thread);
    return 0;
}

int thread_enter(struct object *view, struct object *context)
{
    struct space *space = space_enter(view, context);
    if (space == NULL)
        return -TWZ_ENOMEM;
    struct space *old = current()->space;
    current()->space = space;
    load_space(space);
    space_leave(old);
    files_note_caller(current());
    return 0;
}

void thread_show_end(struct object *state, uint32_t status)
{
    struct twz_thread_state *shown = page_reach(state, TWZ_NULL_PAGE_SIZE, true);
    shown->status = status;
    __atomic_store_n(&shown->running, 0, __ATOMIC_RELEASE);
    sync_wake(state, TWZ_NULL_PAGE_SIZE + offsetof(struct twz_thread_state, running), UINT32_MAX);
    object_changed(state);
}

void thread_end(uint32_t status)
{
    struct thread *thread = current();
    files_note_caller(thread);
    this_core()->thread = NULL;
    load_space(NULL);
    space_leave(thread->space);
    if (--count == 0)
        host_exit(status);
    for (unsigned i = 0; i < thread->attached_count; i++)
        if (thread->attached[i] != NULL)
            object_release(thread->attached[i]);

    struct object *state = thread->state;
    thread_show_end(state, status);
    link_remove(&thread->unsafe);
    state->thread = seats[thread->seat] = NULL;
    if (thread->seat < lowest_free_seat)
        lowest_free_seat = thread->seat;
    frame_release((uint64_t)thread - TWZ_DIRECT_MAP);
    object_release(state);
    schedule();
}

void thread_signal(struct thread *thread, unsigned number)
{
    thread->signals |= signal_bit(number);
    object_changed(thread->state);
    if (thread->sleep == ASLEEP)
        sync_finish(thread, -TWZ_EINTR);
    else if (thread->core != NULL && thread->core != this_core())
        poke(thread->core);
}
