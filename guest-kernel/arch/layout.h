/* The memory map and the limits.
 *
 * Physical: 1 MiB boot code; 2 MiB text; 4 MiB data; 6 MiB boot image; free DRAM; from 4 GiB
 *           or the next GiB after that, NVM.
 * Virtual:  the view's slots from 0; the direct map; kernel-owned slots; the kernel. */
#ifndef KERNEL_LAYOUT_H
#define KERNEL_LAYOUT_H

#include <twz/abi/limits.h>

#define KERNEL_BASE 0xffffffff80000000
#define KERNEL_TEXT 0x200000
#define KERNEL_DATA 0x400000
#define KERNEL_STACK_SIZE 0x4000 /* a core's, aligned to its size */
#define APIC_PHYSICAL 0xfee00000

#define MAX_MODULES 16
#define CORE_PROTECTED_STACK 16 /* its offset in struct core */

/* In the order that syscall and sysret need */
#define SELECTOR_KERNEL_CODE 0x08
#define SELECTOR_KERNEL_DATA 0x10
#define SELECTOR_USER_DATA 0x1b
#define SELECTOR_USER_CODE 0x23
#define SELECTOR_TSS 0x28

#define VECTOR_TIMER 32
#define VECTOR_POKE 33 /* look for a thread to run, or a signal */
#define VECTOR_SHOOTDOWN 34
#define VECTOR_CHECKPOINT 35
#define VECTOR_STUBS 36
#define VECTOR_STUB_SIZE 16
#define SYSCALL_STUB_SIZE 128

#endif
