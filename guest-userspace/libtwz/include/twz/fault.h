/* Faults and signals that the kernel passes to the program. */
#ifndef TWZ_FAULT_H
#define TWZ_FAULT_H

#include <stdbool.h>
#include <twz/abi/fault.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Returns true to continue from fault->registers, which it may change; false ends the run or an
 * expendable thread. It may also leave by __builtin_longjmp. It starts with the initial
 * floating-point state, and returning restores the one that it interrupted. */
typedef bool twz_fault_handler(struct twz_fault *fault);

/* For this thread and those that it starts. A program has one handler at a time. */
void twz_on_fault(twz_fault_handler *handler);

#ifdef __cplusplus
}
#endif

#endif
