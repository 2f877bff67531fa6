/* What the kernel gives the one module that the boot image marks as the file system. */
#ifndef TWZ_ABI_FILES_H
#define TWZ_ABI_FILES_H

/* With TWZ_FILES_BY_SYSCALL, this system call runs the module's plain entry in ring 0 on the
 * thread's protected stack, with interrupts on and without the kernel's lock. Its arguments are in
 * RDI, RSI, RDX and R10, and it changes the registers that a function may. */
#define TWZ_SYS_FILES 0x2000

#ifndef __ASSEMBLER__
#include <twz/abi/module.h>
#include <twz/abi/thread.h>

/* The entry point, for all but jmpp. It ends with `ret`, so it must start with a nop. */
#define TWZ_FILES_PLAIN_ENTRY 1

/* For the calling thread */
struct twz_way_in {
    uint64_t entries;
    uint32_t flags; /* the boot file's */
    uint32_t seat;
};

/* One slot of DRAM, zeroed on first touch and lost with the boot. It starts with a twz_files. */
#define TWZ_FILES_MEMORY (TWZ_PROTECTED_BASE + 32 * TWZ_SLOT_SIZE)
/* At the top of that slot, each seat's supplementary groups */
#define TWZ_FILES_GROUPS ((struct twz_groups *)(TWZ_FILES_MEMORY + TWZ_SLOT_SIZE) - TWZ_MAX_THREADS)
/* All of TWZ_AREA_FILES, in large pages */
#define TWZ_FILES_NVM (TWZ_PROTECTED_BASE + 64 * TWZ_SLOT_SIZE)
#define TWZ_FILES_NVM_LIMIT (64 * TWZ_SLOT_SIZE)

/* The user and group of a root thread that runs outside the root context */
#define TWZ_NOBODY 65534

struct twz_caller {
    uint64_t life; /* rises when the seat's thread starts, ends, changes or has a call abandoned */
    uint32_t user, group;
};

struct twz_files {
    uint64_t nvm_size;
    uint64_t cores, clock_hz;
    uint64_t boot_time; /* as in struct twz_origin */
    uint64_t secret[2]; /* differs from boot to boot */
    uint64_t seats;     /* that have had a thread */
    /* The module sets these. After a bad address between them, it goes on at the second with
     * -TWZ_EFAULT in RAX. */
    uint64_t guarded_start, guarded_end;
    struct twz_caller callers[TWZ_MAX_THREADS];
};

/* TWZ_SYS_WINDOW has its action in RDX, and a window's ID in RDI and RSI. A window is a volatile
 * object whose pages are parts of the module's NVM. Programs can only map it. */
enum twz_window_action {
    TWZ_WINDOW_OPEN,  /* rights in R8; gives the ID */
    TWZ_WINDOW_SHOW,  /* from page R8 of its data, R9 pages at offset R10; with 0 there, none */
    TWZ_WINDOW_CLOSE, /* takes back the first R9 pages, which must be all that it shows */
};
#endif

#endif
