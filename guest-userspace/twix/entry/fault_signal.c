#include "fault_signal.h"

#include <stdbool.h>

/* Linux names one exception, in this order. */
static int floating_point_code(uint64_t exceptions)
{
    if (exceptions & TWZ_FP_INVALID)
        return FPE_FLTINV;
    if (exceptions & TWZ_FP_DIVIDE_BY_ZERO)
        return FPE_FLTDIV;
    if (exceptions & TWZ_FP_OVERFLOW)
        return FPE_FLTOVF;
    return exceptions & (TWZ_FP_UNDERFLOW | TWZ_FP_DENORMAL) ? FPE_FLTUND : FPE_FLTRES;
}

static siginfo_t signal_at(int number, int code, uint64_t address)
{
    siginfo_t info = {.si_signo = number, .si_code = code};
    info.si_addr = (void *)address;
    return info;
}

siginfo_t signal_for(const struct twz_fault *fault)
{
    switch (fault->vector) {
    case TWZ_VECTOR_DIVIDE:
        return signal_at(SIGFPE, FPE_INTDIV, fault->pc);
    case TWZ_VECTOR_X87:
    case TWZ_VECTOR_SSE:
        return signal_at(SIGFPE, floating_point_code(fault->code), fault->pc);
    case TWZ_VECTOR_DEBUG:
        return signal_at(SIGTRAP, TRAP_BRKPT, fault->pc);
    case TWZ_VECTOR_BREAKPOINT:
        return signal_at(SIGTRAP, SI_KERNEL, 0);
    case TWZ_VECTOR_INVALID_OPCODE:
        return signal_at(SIGILL, ILL_ILLOPN, fault->pc);
    case TWZ_VECTOR_STACK:
        return signal_at(SIGBUS, SI_KERNEL, 0);
    case TWZ_VECTOR_PAGE_FAULT:
        if (fault->cause == TWZ_CAUSE_NO_MEMORY || fault->cause == TWZ_CAUSE_PAST_END)
            return signal_at(SIGBUS, BUS_ADRERR, fault->address);
        return signal_at(SIGSEGV, fault->cause == TWZ_CAUSE_DENIED ? SEGV_ACCERR : SEGV_MAPERR,
                         fault->address);
    default:
        return signal_at(SIGSEGV, SI_KERNEL, 0);
    }
}

void describe_trap(const struct twz_fault *fault, gregset_t context)
{
    /* These have a code only from our kernel, not from the processor. */
    bool is_floating_point = fault->vector == TWZ_VECTOR_X87 || fault->vector == TWZ_VECTOR_SSE;
    context[REG_TRAPNO] = fault->vector;
    context[REG_ERR] = is_floating_point ? 0 : fault->code;
    context[REG_CR2] = fault->address;
}
