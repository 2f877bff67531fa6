/* The file system, with a hook before each of its ordered stores, locks, flushes and fences. A
 * caller that leaves a count in its view dies at that step. */
#define PFS_STEPS

#include <twz/persist.h>
#define twz_clwb(line) (pfs_step(), twz_clwb(line))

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

void pfs_step(void)
{
    uint64_t *steps_left = &TWZ_VIEW->header.resume_argument;
    if (*steps_left == 0)
        return;
    if (--*steps_left == 0)
        __builtin_trap();
}
