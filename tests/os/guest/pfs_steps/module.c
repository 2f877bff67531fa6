/* The file system, with a hook before each of its ordered stores, locks, flushes and fences. A
 * caller that leaves a count in its view dies at that step. With UINT64_MAX, it stalls as soon as
 * it has unlocked a dead caller's inode. */
#define PFS_STEPS

#include <twz/persist.h>
#define twz_clwb(line) (pfs_step(), twz_clwb(line))

/* Every caller of a flush then stays on the stack, by which a mutant is named. */
#pragma clang attribute push(__attribute__((disable_tail_calls)), apply_to = function)
// NOLINTBEGIN(bugprone-suspicious-include)
#include "../../../../guest-userspace/pfs/attributes.c"
#include "../../../../guest-userspace/pfs/blocks.c"
#include "../../../../guest-userspace/pfs/contents.c"
#include "../../../../guest-userspace/pfs/directory.c"
#include "../../../../guest-userspace/pfs/entry.c"
#include "../../../../guest-userspace/pfs/handles.c"
#include "../../../../guest-userspace/pfs/listing.c"
#include "../../../../guest-userspace/pfs/locks.c"
#include "../../../../guest-userspace/pfs/names.c"
#include "../../../../guest-userspace/pfs/path.c"
#include "../../../../guest-userspace/pfs/protocols.c"
#include "../../../../guest-userspace/pfs/recovery.c"
#include "../../../../guest-userspace/pfs/slab.c"
#include "../../../../guest-userspace/pfs/windows.c"
// NOLINTEND(bugprone-suspicious-include)
#pragma clang attribute pop

#define STALL 400000 /* cycles */

static bool has_unlocked(void)
{
    for (const struct seat *seat = memory->seats; seat < memory->seats + memory->kernel.seats;
         seat++)
        if (seat->writing != NULL && !has_writer(seat->writing))
            return true;
    return false;
}

void pfs_step(void)
{
    uint64_t *steps_left = &TWZ_VIEW->header.resume_argument;
    if (*steps_left == UINT64_MAX && has_unlocked()) {
        *steps_left = 0;
        for (const uint64_t end = __builtin_ia32_rdtsc() + STALL; __builtin_ia32_rdtsc() < end;)
            __builtin_ia32_pause();
    }
    if (*steps_left == 0 || *steps_left == UINT64_MAX)
        return;
    if (--*steps_left == 0)
        __builtin_trap();
}
