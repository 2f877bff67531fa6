/* Starts the other cores. This borrows four pages below 1 MiB, which nothing else uses. */
#ifndef KERNEL_SMP_H
#define KERNEL_SMP_H

#define SMP_TRAMPOLINE 0x8000
#define SMP_TABLES 0x9000

#ifndef __ASSEMBLER__
#include <stdint.h>

/* Returns when the core is about to call `entry`, which must not return. It is then in long mode on
 * the caller's CR3, with NX on and interrupts off, and has no usable GDT or IDT. */
void smp_start(unsigned core, uint64_t stack_top, void (*entry)(unsigned core));
#endif

#endif
