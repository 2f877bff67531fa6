/* The way back to a program: faults, signal handlers with Linux's frame, and restarted calls. */
#include <sys/wait.h>
#include <ucontext.h>

#include "fault_signal.h"
#include "task.h"

#define RED_ZONE 128
#define DIRECTION_FLAG 0x400UL
#define TRAP_FLAG 0x100UL
#define DISARM_FLAG (1U << 31) /* SS_AUTODISARM */
#define MXCSR_BITS 0xffffU

/* entry.S */
extern const char call_check[], call_end[], jump_check[], jump_end[], resume_end[];
extern const char guarded_start[], guarded_return[];
long resume(const struct twz_registers *registers, long call);
_Noreturn void after_call(struct twz_registers *registers);
_Noreturn void handle_fault(struct twz_fault *fault);

/* The kernel's ucontext_t, which ends with a mask of one word */
struct context {
    uint64_t flags, link;
    stack_t stack;
    mcontext_t machine;
    uint64_t mask;
};

struct frame {
    uintptr_t restorer;
    struct context context;
    siginfo_t info;
};

struct floating_point {
    struct _fpstate state;
} __attribute__((aligned(16)));

/* For each word of struct twz_registers */
static const uint8_t context_index[] = {
    REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RBP, REG_RSI, REG_RDI, REG_R8,  REG_R9,
    REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP, REG_EFL, REG_RSP,
};
_Static_assert(sizeof context_index == sizeof(struct twz_registers) / 8, "each");

static stack_t alternate_stack(uint64_t rsp)
{
    stack_t stack = this_thread()->alternate;
    bool on = rsp - (uintptr_t)stack.ss_sp - 1 < stack.ss_size;
    stack.ss_flags = stack.ss_size == 0 ? SS_DISABLE : on ? SS_ONSTACK : 0;
    return stack;
}

/* `fault` is NULL for a signal that was sent. */
static long enter_handler(struct twz_registers *registers, const siginfo_t *info,
                          const struct twz_fault *fault)
{
    struct thread *self = this_thread();
    const struct action action = actions[info->si_signo - 1];
    const stack_t stack = alternate_stack(registers->rsp);
    uintptr_t top = action.flags & SA_ONSTACK && stack.ss_flags == 0
                        ? (uintptr_t)stack.ss_sp + stack.ss_size
                        : registers->rsp - RED_ZONE;
    struct floating_point unit;
    struct _fpstate *saved_unit = (void *)((top - sizeof unit) & -64UL);
    struct frame *place = (void *)((((uintptr_t)saved_unit - sizeof *place) & -16UL) - 8);
    struct frame frame = {
        .restorer = action.restorer,
        .context = {.stack = stack,
                    .machine.fpregs = saved_unit,
                    .mask = self->restores_mask ? self->saved_mask : self->task->blocked},
        .info = *info,
    };
    for (size_t n = 0; n < sizeof context_index; n++)
        memcpy(&frame.context.machine.gregs[context_index[n]], (char *)registers + 8 * n, 8);
    if (fault != NULL)
        describe_trap(fault, frame.context.machine.gregs);
    __asm__ volatile("fxsave64 %0" : "=m"(unit));
    PUT(saved_unit, unit);
    PUT(place, frame);
    twz_reset_floating_point();

    self->restores_mask = false;
    uint64_t own = action.flags & SA_NODEFER ? 0 : SIGNAL_BIT(info->si_signo);
    set_mask(self->task->blocked | action.mask | own);
    if (action.flags & SA_RESETHAND)
        set_action(info->si_signo, (struct action){0, action.flags, action.restorer, action.mask});
    registers->rip = action.handler;
    registers->rsp = (uintptr_t)place;
    registers->rdi = info->si_signo;
    registers->rsi = (uintptr_t)&place->info;
    registers->rdx = (uintptr_t)&place->context;
    registers->rax = 0;
    registers->rflags &= ~(DIRECTION_FLAG | TRAP_FLAG);
    return 0;
}

static long read_frame(struct twz_registers *registers)
{
    struct context context;
    struct floating_point unit;
    GET(context, (void *)this_thread()->user_rsp);
    if (context.machine.fpregs != NULL) {
        GET(unit, context.machine.fpregs);
        unit.state.mxcsr &= MXCSR_BITS;
        __asm__ volatile("fxrstor64 %0" : : "m"(unit));
    } else {
        twz_reset_floating_point();
    }
    for (size_t n = 0; n < sizeof context_index; n++)
        memcpy((char *)registers + 8 * n, &context.machine.gregs[context_index[n]], 8);
    set_mask(context.mask);
    return 0;
}

SYSCALL(rt_sigreturn, void)
{
    struct twz_registers registers;
    lock();
    if (read_frame(&registers) < 0)
        end_process(SIGSEGV);
    unlock();
    leave(&registers, 0);
}

SYSCALL(sigaltstack, const stack_t *new, stack_t *old)
{
    stack_t before = alternate_stack(this_thread()->user_rsp), stack;
    if (new != NULL) {
        GET(stack, new);
        if (before.ss_flags == SS_ONSTACK)
            return -EPERM;
        if (stack.ss_flags & DISARM_FLAG)
            return LACKS("SS_AUTODISARM", EINVAL);
        if ((unsigned)stack.ss_flags > SS_DISABLE)
            return -EINVAL;
        if ((stack.ss_flags & SS_DISABLE) == 0 && stack.ss_size < MINSIGSTKSZ)
            return -ENOMEM;
        this_thread()->alternate = stack.ss_flags & SS_DISABLE ? (stack_t){0} : stack;
    }
    return old == NULL ? 0 : PUT(old, before);
}

static void act_by_default(int number)
{
    if (number != SIGSTOP && number != SIGTSTP && number != SIGTTIN && number != SIGTTOU)
        end_process(number);
    if (number != SIGSTOP && is_orphaned_group(this_process->group))
        return;
    this_process->stopped = this_process->has_news = true;
    this_process->status = number << 8 | 0x7f;
    ring_all(this_process);
    tell_parent(this_process, CLD_STOPPED, number);
}

static void repeat_call(struct twz_registers *registers)
{
    registers->rax = this_thread()->number;
    registers->rip -= this_thread()->length;
}

static void take_signals(struct twz_registers *registers, long restart)
{
    struct thread *self = this_thread();
    LOCKED;
    for (;;) {
        siginfo_t info;
        self->attention = 0;
        if (this_process->ending || self->task->doomed)
            end_thread();
        if (this_process->stopped) {
            await_deaf(&this_process->changes, TWZ_FOREVER);
        } else if (take_signal(~self->task->blocked, &info) != 0) {
            const struct action *action = &actions[info.si_signo - 1];
            if (this_process->ignored & SIGNAL_BIT(info.si_signo))
                continue;
            if (action->handler == (uintptr_t)SIG_DFL) {
                act_by_default(info.si_signo);
                continue;
            }
            if (restart == RESTART_ALWAYS || (restart == RESTART && action->flags & SA_RESTART))
                repeat_call(registers);
            else if (restart != 0)
                registers->rax = -EINTR;
            restart = 0;
            if (enter_handler(registers, &info, NULL) < 0)
                end_process(SIGSEGV);
        } else if (self->restores_mask) {
            self->restores_mask = false;
            set_mask(self->saved_mask);
        } else {
            break;
        }
    }
    if (restart != 0)
        repeat_call(registers);
}

void leave(struct twz_registers *registers, long restart)
{
    take_signals(registers, restart);
    while (resume(registers, TWZ_SYS_RESUME) == 0)
        take_signals(registers, 0);
    lock();
    end_process(SIGSEGV);
}

void after_call(struct twz_registers *registers)
{
    if ((long)registers->rax == -NEED_REGISTERS)
        registers->rax = clone_from(registers);
    long error = -(long)registers->rax;
    const bool restarts = error == RESTART || error == RESTART_UNHANDLED || error == RESTART_ALWAYS;
    leave(registers, restarts ? error : 0);
}

static bool is_within(uint64_t pc, const void *start, const void *end)
{
    return pc >= (uintptr_t)start && pc < (uintptr_t)end;
}

static _Noreturn void fault_in_twix(struct twz_fault *fault)
{
    struct twz_registers *registers = &fault->registers;
    if (fault->vector == TWZ_VECTOR_SIGNAL) {
        this_thread()->attention = 1;
        if (is_within(registers->rip, call_check, call_end))
            registers->rip = (uintptr_t)call_check;
        else if (is_within(registers->rip, jump_check, jump_end))
            registers->rip = (uintptr_t)jump_check;
        else if (is_within(registers->rip, resume, resume_end))
            registers->rip = (uintptr_t)resume;
    } else if (is_within(registers->rip, guarded_start, guarded_return)) {
        registers->rip = (uintptr_t)guarded_return;
        registers->rax = fault->cause == TWZ_CAUSE_NO_MEMORY ? -ENOSPC : -EFAULT;
    } else {
        twz_syscall(TWZ_SYS_DIE, (uintptr_t)fault, 0, 0);
    }
    twz_syscall(TWZ_SYS_RESUME, (uintptr_t)registers, 0, 0);
    __builtin_unreachable();
}

void handle_fault(struct twz_fault *fault)
{
    bool in_twix = fault->registers.rip / TWZ_SLOT_SIZE == SLOT_TWIX;
    /* An abandoned call to /pfs has no result to go on with. */
    bool in_pfs = fault->depth != 0 && (in_twix || fault->registers.rip >= TWZ_PROTECTED_BASE);
    if (fault->cause == TWZ_CAUSE_NO_MEMORY && fault->depth == 0)
        fault->cause = show_missing_page(fault->address);
    const bool is_mended = fault->vector == TWZ_VECTOR_PAGE_FAULT && fault->cause == TWZ_CAUSE_NONE;
    if (in_twix && is_mended)
        twz_syscall(TWZ_SYS_RESUME, (uintptr_t)&fault->registers, 0, 0);
    if (in_twix && !in_pfs)
        fault_in_twix(fault);
    if (fault->vector != TWZ_VECTOR_SIGNAL && !is_mended) {
        const siginfo_t info = signal_for(fault);
        LOCKED;
        if (in_pfs || actions[info.si_signo - 1].handler <= (uintptr_t)SIG_IGN ||
            this_thread()->task->blocked & SIGNAL_BIT(info.si_signo) ||
            enter_handler(&fault->registers, &info, fault) < 0) {
            /* The host has the first program's symbols, and can name the place. */
            if (this_process->pid == FIRST_PID && this_process->programs_run == 1)
                twz_syscall(TWZ_SYS_DIE, (uintptr_t)fault, 0, 0);
            end_process(info.si_signo);
        }
    }
    leave(&fault->registers, 0);
}
