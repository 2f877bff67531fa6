/* What Linux tells a program of each of the processor's exceptions. */
#ifndef TWIX_FAULT_SIGNAL_H
#define TWIX_FAULT_SIGNAL_H

#include <signal.h>
#include <twz/abi/fault.h>

siginfo_t signal_for(const struct twz_fault *fault);
/* Fills in the words of a handler's context that are no registers. */
void describe_trap(const struct twz_fault *fault, gregset_t context);

#endif
