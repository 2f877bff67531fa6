/* The kernel starts twix as the first program. It makes the shared state, unpacks the root file
 * system, and executes the real program. */
#include <twz/view.h>

#include "../memory/memory.h"

#define FAILED_TO_START 127

void twix_reflected(void);
_Noreturn void start(const uint64_t *stack);

static const struct archive *const archive = (const struct archive *)SLOT_BASE(SLOT_ARCHIVE);

static void require(long result)
{
    if (result < 0) {
        note("cannot-start %ld", -result);
        twz_exit(FAILED_TO_START);
    }
}

static _Noreturn void run_program(char *const *arguments)
{
    char *environment[ARCHIVE_VARIABLES + 1], *text = (char *)archive + archive->environment;
    size_t count = 0;
    for (; *text != 0 && count < ARCHIVE_VARIABLES; text += strlen(text) + 1)
        environment[count++] = text;
    environment[count] = NULL;
    require(execute(AT_FDCWD, (const char *)archive + archive->program, arguments, environment, 0));
    __builtin_unreachable();
}

void start(const uint64_t *stack)
{
    static const char name[] = ARCHIVE_FILE;
    struct twz_range root = {0};
    twz_id shared;
    require(twz_syscall(TWZ_SYS_BOOT_FILE, (uintptr_t)name, sizeof name - 1, (uintptr_t)&root));
    require(twz_view_set(TWZ_VIEW, SLOT_ARCHIVE, root.id, TWZ_READ));
    require(twz_obj_create(&shared, TWZ_RW | TWZ_VOLATILE));
    require(twz_view_set(TWZ_VIEW, SLOT_SHARED, shared, TWZ_RW));
    /* So that a wild pointer such as 0xdeadbeef faults */
    TWZ_VIEW->entries[SLOT_TWIX].rights |= TWZ_REACH(2 * THREAD_LIMIT * THREAD_AREA_SIZE >> 20);
    TWZ_VIEW->entries[SLOT_ARCHIVE].rights |= TWZ_REACH(((root.offset + root.size) >> 20) + 1);
    heap_in_nvm = archive->flags & ARCHIVE_HEAP_IN_NVM;
    struct twz_origin origin = {0};
    require(twz_syscall(TWZ_SYS_ORIGIN, (uintptr_t)&origin, 0, 0));
    clock_start(origin.time);
    random_start(origin.seed);
    stack_gap = origin.stack_gap;

    struct thread *self = thread_new();
    twz_syscall(TWZ_SYS_SET_BASES, 0, (uintptr_t)self, 0);
    twz_syscall(TWZ_SYS_SET_LINUX_ENTRY, (uintptr_t)twix_reflected, 0, 0);
    thread_set_up(self);
    all_processes = this_process = process_new(NULL);
    require(this_process == NULL ? -ENOMEM : 0);
    self->task = this_process->tasks;
    note_actor(self);
    require(twz_syscall(TWZ_SYS_THREAD_SELF, (uintptr_t)&self->task->state, 0, 0));
    require(unpack(archive));
    locks_start(twz_info().cores);
    lock();
    timer_prepare();
    require(console_start(archive->flags & ARCHIVE_CONSOLE_INPUT));
    unlock();

    /* The program's stack will take the place of this one. */
    __asm__ volatile("mov %0, %%rsp; call *%1"
                     :
                     : "r"(self), "r"(run_program), "D"(stack + 1)
                     : "memory");
    __builtin_unreachable();
}
