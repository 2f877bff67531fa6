#ifndef KERNEL_FILES_H
#define KERNEL_FILES_H

#include <twz/abi/boot.h>

#include "thread.h"

/* Gives the file system its memory, before any thread can call it. False if DRAM is full. */
bool files_prepare(const struct twz_boot_file *file, struct object *pages, uint64_t entries);
bool files_has_code_at(uint64_t address);
/* Publishes the thread's credentials, and that any call that it had begun is over. */
void files_note_caller(const struct thread *thread);
/* Whether the address lies in the file system's DRAM, and now has a page */
bool files_grow(uint64_t address);
/* Whether the frame faulted in a guarded copy, and now goes on with an error */
bool files_fix_up(struct trap_frame *frame);

#endif
