/* System calls. Ring 3 uses `syscall` and protected code `int $TWZ_GATE_VECTOR`, both with the
 * number in RAX and arguments in RDI, RSI and RDX. A negative result is an error. */
#ifndef TWZ_ABI_SYSCALL_H
#define TWZ_ABI_SYSCALL_H

#include <twz/abi/object.h>

#define TWZ_GATE_VECTOR 0x80

enum twz_syscall {
    TWZ_SYS_FIRST = 0x1000, /* above Linux's numbers */
    TWZ_SYS_NULL = TWZ_SYS_FIRST,
    TWZ_SYS_EXIT,            /* status; ends the run, or outside the root context the thread */
    TWZ_SYS_CONSOLE_WRITE,   /* data, size; returns how much, which is all unless output is held */
    TWZ_SYS_TICKS,           /* returns the number of core 0's timer interrupts */
    TWZ_SYS_OBJECT_CREATE,   /* twz_id *, rights and flags, twz_id * to copy or NULL */
    TWZ_SYS_INVALIDATE_VIEW, /* first slot, count, twz_id * of the view or NULL for one's own */
    TWZ_SYS_FOT_SHOOTDOWN,
    TWZ_SYS_SET_FAULT_ENTRY, /* address or 0, a stack's base and its size or 0 */
    TWZ_SYS_RESUME,          /* struct twz_registers *; ring 3 only */
    TWZ_SYS_DIE,             /* struct twz_fault * that nothing handled, 1 to end the run anyway */
    TWZ_SYS_LOAD_PROTECTED,  /* name, its length, uintptr_t * for the first entry point */

    TWZ_SYS_INFO,       /* struct twz_info * */
    TWZ_SYS_HOST_WRITE, /* enum twz_host_file, data, size of at most TWZ_HOST_WRITE_LIMIT */
    TWZ_SYS_BOOT_FILE,  /* name, its length, struct twz_range * for a new read-only object */

    TWZ_SYS_OBJECT_DELETE,  /* twz_id *, 0 or TWZ_HIDDEN */
    TWZ_SYS_OBJECT_INFO,    /* struct twz_object_info * */
    TWZ_SYS_OBJECT_TIE,     /* twz_id *, twz_id * of the object that it must outlive */
    TWZ_SYS_OBJECT_UNTIE,   /* the same */
    TWZ_SYS_OBJECT_MOVE,    /* twz_id *, TWZ_PERSISTENT or TWZ_VOLATILE */
    TWZ_SYS_OBJECT_COPY,    /* struct twz_range *, twz_id * of the source or NULL, its offset */
    TWZ_SYS_OBJECT_PROTECT, /* struct twz_range *, rights */

    TWZ_SYS_BECOME,         /* struct twz_start *; ring 3 only */
    TWZ_SYS_VIEW_RESUMABLE, /* twz_id *, 1 or 0 */

    TWZ_SYS_CONTEXT_GRANT,  /* twz_id * of the context, twz_id *, rights */
    TWZ_SYS_CONTEXT_ATTACH, /* twz_id * */
    TWZ_SYS_CONTEXT_DETACH, /* twz_id * */
    TWZ_SYS_CONTEXT_SWITCH, /* twz_id *; ring 3 only */

    TWZ_SYS_THREAD_SPAWN,  /* struct twz_start *, flags, twz_id * for its state */
    TWZ_SYS_THREAD_EXIT,   /* status, uint32_t * to zero and wake afterwards or NULL */
    TWZ_SYS_THREAD_SELF,   /* twz_id * for its state; returns the core's number */
    TWZ_SYS_THREAD_SIGNAL, /* twz_id * of its state, number */
    TWZ_SYS_THREAD_SYNC,   /* struct twz_sync *, count, deadline by rdtsc or 0 */
    TWZ_SYS_THREAD_YIELD,
    TWZ_SYS_SET_BASES, /* FS, GS */
    /* Address or 0. A `syscall` below TWZ_SYS_FIRST then jumps there in ring 3, with the return
     * address in RCX, the flags also in R11, and all else as it was. */
    TWZ_SYS_SET_LINUX_ENTRY,

    TWZ_SYS_SET_CREDENTIALS, /* user, group; only user 0 in the root context may change them */
    TWZ_SYS_LOAD_FILES,      /* struct twz_way_in *; see <twz/abi/files.h> */
    TWZ_SYS_WINDOW,          /* the file system only */

    TWZ_SYS_CHECKPOINT,      /* struct twz_checkpoint_info *, flags */
    TWZ_SYS_CHECKPOINT_HOLD, /* 1 to keep checkpoints away, or 0 to undo that; they nest */
    TWZ_SYS_CLIENT_SEND,     /* data, size */
    /* Room, its size, and NULL or a byte that a signal's handler may set to end the wait */
    TWZ_SYS_CLIENT_RECEIVE,

    TWZ_SYS_ORIGIN, /* struct twz_origin * */

    TWZ_SYS_MAP,            /* struct twz_map_request *, for the view's map */
    TWZ_SYS_OBJECT_SURVEY,  /* struct twz_range *, enum twz_survey */
    TWZ_SYS_SET_IDENTITY,   /* struct twz_identity * */
    TWZ_SYS_THREAD_CYCLES,  /* twz_id * of its state; returns for how many it has been on a core */
    TWZ_SYS_THREAD_BIND,    /* the same, and a bit for each core that it may run on */
    TWZ_SYS_OBJECT_PROMISE, /* struct twz_range *; sets memory aside for all pages below its end */
    TWZ_SYS_OBJECT_STORED,  /* twz_id *; returns the cycle of the first store through a map's shared
                             * region since it was last asked, or 0 */
    TWZ_SYS_END,
};

enum twz_survey {
    TWZ_SURVEY_COUNT,      /* returns how many of the range's pages are there */
    TWZ_SURVEY_FIRST_PAGE, /* returns the offset of the first that is, or the range's end */
    TWZ_SURVEY_FIRST_HOLE, /* the same, of the first that is not */
};

enum twz_host_file {
    TWZ_HOST_RECORDS, /* region names and rows */
    TWZ_HOST_NOTES,   /* lines of text for the run's summary */
};
#define TWZ_HOST_WRITE_LIMIT 4096

struct twz_info {
    uint64_t cores;
    uint64_t clock_hz; /* of rdtsc */
    uint64_t dram_pages, dram_pages_free;
    uint64_t nvm_pages, nvm_pages_free;
    uint64_t objects, threads;
};

#define TWZ_EPOCH 1577836800L /* when an image's first boot begins: 2020-01-01 */

/* What sets this boot apart from the image's others */
struct twz_origin {
    uint64_t time;      /* the seconds since 1970 at which rdtsc gave 0 */
    uint64_t seed;      /* of random bytes */
    uint64_t stack_gap; /* to be left above a program's first stack */
};

/* Linux's numbers */
enum twz_error {
    TWZ_EPERM = 1,
    TWZ_ENOENT = 2,
    TWZ_ESRCH = 3,
    TWZ_EINTR = 4,
    TWZ_ENOEXEC = 8,
    TWZ_EAGAIN = 11,
    TWZ_ENOMEM = 12,
    TWZ_EACCES = 13,
    TWZ_EFAULT = 14,
    TWZ_EBUSY = 16,
    TWZ_EEXIST = 17,
    TWZ_ENODEV = 19,
    TWZ_ENOTDIR = 20,
    TWZ_EINVAL = 22,
    TWZ_ENOSPC = 28,
    TWZ_EPIPE = 32,
    TWZ_ENAMETOOLONG = 36,
    TWZ_ENOSYS = 38,
    TWZ_ELOOP = 40,
    TWZ_ETIMEDOUT = 110,
};

#endif
