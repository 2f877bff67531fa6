#ifndef KERNEL_PROTECTED_H
#define KERNEL_PROTECTED_H

#include <twz/abi/boot.h>

#include "files.h"
#include "thread.h"

/* Maps a trusted module, once, and gives its first entry point. Returns 0 or a negative error. */
int protected_load(const struct twz_boot_file *file, uint64_t *entries);
/* Ends the current protected call, and gives the place that it would have returned to. */
void protected_abandon(struct thread *thread, struct twz_registers *caller);

/* Where its outermost call will return to */
uint64_t *protected_return(const struct thread *thread);
/* In the order that they were loaded; NULL after the last */
const char *protected_module_name(unsigned number);

uint64_t protected_stack_top(unsigned seat);
/* Maps a seat's stack if any module is loaded. False if DRAM is full. */
bool protected_stack_ready(unsigned seat);

/* Depth alone does not tell: a system call or a plain one may enter the file system. */
static inline bool protected_is_running(const struct trap_frame *frame)
{
    return frame->cs != SELECTOR_USER_CODE || files_has_code_at(frame->rip);
}

#endif
