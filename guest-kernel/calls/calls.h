/* System calls. Each checks all of its arguments before it changes anything. Reading the caller's
 * memory can free an object that a changed view entry let go of, or let other cores do so, so each
 * reads all that it needs before it looks up any object. */
#ifndef KERNEL_CALLS_H
#define KERNEL_CALLS_H

#include <twz/abi/syscall.h>

#include "../threads/thread.h"
#include "../threads/user.h"

typedef int64_t call(struct trap_frame *frame);

call sys_object_create, sys_object_delete, sys_object_info, sys_object_tie, sys_object_untie,
    sys_object_move, sys_object_copy, sys_object_protect, sys_object_survey, sys_object_promise,
    sys_object_stored;
call sys_invalidate_view, sys_fot_shootdown, sys_become, sys_view_resumable, sys_map;
call sys_context_grant, sys_context_attach, sys_context_detach, sys_context_switch;
call sys_thread_spawn, sys_thread_exit, sys_thread_self, sys_thread_signal, sys_thread_yield,
    sys_set_bases, sys_set_fault_entry, sys_set_linux_entry, sys_resume, sys_die, sys_thread_cycles,
    sys_thread_bind;
call sys_exit, sys_console_write, sys_host_write, sys_info, sys_origin, sys_boot_file,
    sys_load_protected;
call sys_set_credentials, sys_set_identity, sys_load_files, sys_window;
call sys_checkpoint, sys_checkpoint_hold;

static inline struct object *current_context(void)
{
    return current()->space->context;
}

static inline bool from_ring_3(const struct trap_frame *frame)
{
    return frame->cs == SELECTOR_USER_CODE;
}

/* Reads and checks a struct twz_start, and finds its view. */
int read_start(uint64_t address, struct twz_start *start, struct object **view);

#endif
