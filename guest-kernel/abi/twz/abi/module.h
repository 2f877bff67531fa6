/* A protected module is a position-independent ELF file. One segment holds its entry points, and
 * only that segment's pages get ep. */
#ifndef TWZ_ABI_MODULE_H
#define TWZ_ABI_MODULE_H

#define TWZ_SEGMENT_ENTRIES 0x00100000U /* in p_flags */
#define TWZ_ENTRY_SPACING 1024
#define TWZ_PROTECTED_STACK_SIZE 0x8000UL

/* No view controls the slots from here. The first holds a protected stack for each thread's seat,
 * above a guard page, and the next ones a module each. */
#define TWZ_PROTECTED_BASE 0xffffc00000000000UL
#define TWZ_SEAT_SIZE (0x1000 + TWZ_PROTECTED_STACK_SIZE)

/* Where ring 0 finds physical memory */
#define TWZ_DIRECT_MAP 0xffff800000000000UL

#endif
