#include "../threads/client.h"
#include "../threads/sync.h"
#include "calls.h"

static int64_t sys_ticks(struct trap_frame *frame)
{
    (void)frame;
    return (int64_t)timer_ticks();
}

static int64_t sys_null(struct trap_frame *frame)
{
    (void)frame;
    return 0;
}

#define CALL(name) [TWZ_SYS_##name - TWZ_SYS_FIRST]
#define BIT(name) (1UL << (TWZ_SYS_##name - TWZ_SYS_FIRST))

/* These begin beside other cores. The rest have the kernel alone. */
#define BESIDE_OTHERS                                                                              \
    (BIT(NULL) | BIT(TICKS) | BIT(ORIGIN) | BIT(THREAD_SYNC) | BIT(THREAD_YIELD) |                 \
     BIT(THREAD_SELF) | BIT(THREAD_CYCLES) | BIT(SET_BASES) | BIT(SET_FAULT_ENTRY) |               \
     BIT(SET_LINUX_ENTRY) | BIT(RESUME) | BIT(CHECKPOINT_HOLD) | BIT(OBJECT_CREATE) |              \
     BIT(OBJECT_INFO) | BIT(OBJECT_SURVEY) | BIT(OBJECT_TIE) | BIT(OBJECT_UNTIE) |                 \
     BIT(OBJECT_COPY) | BIT(OBJECT_PROTECT) | BIT(MAP))
_Static_assert(TWZ_SYS_END - TWZ_SYS_FIRST <= 64, "a bit for each");

static call *const calls[TWZ_SYS_END - TWZ_SYS_FIRST] = {
    CALL(NULL) = sys_null,
    CALL(EXIT) = sys_exit,
    CALL(CONSOLE_WRITE) = sys_console_write,
    CALL(TICKS) = sys_ticks,
    CALL(OBJECT_CREATE) = sys_object_create,
    CALL(INVALIDATE_VIEW) = sys_invalidate_view,
    CALL(FOT_SHOOTDOWN) = sys_fot_shootdown,
    CALL(SET_FAULT_ENTRY) = sys_set_fault_entry,
    CALL(RESUME) = sys_resume,
    CALL(DIE) = sys_die,
    CALL(LOAD_PROTECTED) = sys_load_protected,
    CALL(INFO) = sys_info,
    CALL(HOST_WRITE) = sys_host_write,
    CALL(BOOT_FILE) = sys_boot_file,
    CALL(OBJECT_DELETE) = sys_object_delete,
    CALL(OBJECT_INFO) = sys_object_info,
    CALL(OBJECT_TIE) = sys_object_tie,
    CALL(OBJECT_UNTIE) = sys_object_untie,
    CALL(OBJECT_MOVE) = sys_object_move,
    CALL(OBJECT_COPY) = sys_object_copy,
    CALL(OBJECT_PROTECT) = sys_object_protect,
    CALL(BECOME) = sys_become,
    CALL(VIEW_RESUMABLE) = sys_view_resumable,
    CALL(CONTEXT_GRANT) = sys_context_grant,
    CALL(CONTEXT_ATTACH) = sys_context_attach,
    CALL(CONTEXT_DETACH) = sys_context_detach,
    CALL(CONTEXT_SWITCH) = sys_context_switch,
    CALL(THREAD_SPAWN) = sys_thread_spawn,
    CALL(THREAD_EXIT) = sys_thread_exit,
    CALL(THREAD_SELF) = sys_thread_self,
    CALL(THREAD_SIGNAL) = sys_thread_signal,
    CALL(THREAD_SYNC) = sync_call,
    CALL(THREAD_YIELD) = sys_thread_yield,
    CALL(SET_BASES) = sys_set_bases,
    CALL(SET_LINUX_ENTRY) = sys_set_linux_entry,
    CALL(SET_CREDENTIALS) = sys_set_credentials,
    CALL(LOAD_FILES) = sys_load_files,
    CALL(WINDOW) = sys_window,
    CALL(CHECKPOINT) = sys_checkpoint,
    CALL(CHECKPOINT_HOLD) = sys_checkpoint_hold,
    CALL(CLIENT_SEND) = sys_client_send,
    CALL(CLIENT_RECEIVE) = sys_client_receive,
    CALL(ORIGIN) = sys_origin,
    CALL(MAP) = sys_map,
    CALL(OBJECT_SURVEY) = sys_object_survey,
    CALL(SET_IDENTITY) = sys_set_identity,
    CALL(THREAD_CYCLES) = sys_thread_cycles,
    CALL(THREAD_BIND) = sys_thread_bind,
    CALL(OBJECT_PROMISE) = sys_object_promise,
    CALL(OBJECT_STORED) = sys_object_stored,
};

static int64_t call_among_cores(uint64_t index, struct trap_frame *frame)
{
    if (BESIDE_OTHERS >> index & 1) {
        kernel_share();
        const int64_t result = calls[index](frame);
        if (result != NEEDS_KERNEL_ALONE)
            return result;
    }
    kernel_lock();
    return calls[index](frame);
}

void system_call(struct trap_frame *frame)
{
    const struct thread *thread = current();
    uint64_t index = frame->rax - TWZ_SYS_FIRST;
    if (index >= TWZ_SYS_END - TWZ_SYS_FIRST) {
        if (frame->rax < TWZ_SYS_FIRST && thread->linux_entry != 0 && from_ring_3(frame)) {
            frame->rip = thread->linux_entry;
            resume_frame(frame); /* sysret would overwrite RCX */
        }
        frame->rax = -TWZ_ENOSYS;
        return;
    }
    if (core_count > 1)
        frame->rax = call_among_cores(index, frame);
    else
        frame->rax = calls[index](frame);
    if (thread->signals != 0)
        leave_kernel(frame);
    kernel_unlock();
}
