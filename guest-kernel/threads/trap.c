/* Interrupts, faults and signals. The kernel runs with interrupts off, except while it idles, and
 * takes no faults of its own. */
#include "trap.h"

#include <twz/abi/syscall.h>
#include <twz/intrinsics.h>
#include <twz/m5ops.h>

#include "../arch/apic.h"
#include "../arch/cpu.h"
#include "../arch/host.h"
#include "../arch/string.h"
#include "../checkpoint/hooks.h"
#include "../mm/paging.h"
#include "client.h"
#include "pacing.h"
#include "protected.h"
#include "scheduler.h"
#include "sync.h"
#include "user.h"

#define RED_ZONE 128
#define FLAGS_ARITHMETIC 0x8d5UL
#define FLAG_DIRECTION 0x400UL
#define FLAGS_ALWAYS 0x202UL /* IF, and the bit that reads as 1 */

static uint64_t ticks;

uint64_t timer_ticks(void)
{
    return __atomic_load_n(&ticks, __ATOMIC_RELAXED);
}

void frame_for_user(struct trap_frame *frame, const struct twz_registers *registers)
{
    memcpy(frame->general, registers, sizeof frame->general);
    frame->rip = registers->rip;
    frame->cs = SELECTOR_USER_CODE;
    frame->rflags = (registers->rflags & (FLAGS_ARITHMETIC | FLAG_DIRECTION)) | FLAGS_ALWAYS;
    frame->rsp = registers->rsp;
    frame->ss = SELECTOR_USER_DATA;
}

void registers_of(const struct trap_frame *frame, struct twz_registers *registers)
{
    memcpy(registers, frame->general, sizeof frame->general);
    registers->rip = frame->rip;
    registers->rflags = frame->rflags;
    registers->rsp = frame->rsp;
}

void unhandled(const struct twz_fault *fault)
{
    const struct thread *thread = current();
    if ((!thread->expendable && thread->space->context == NULL) || threads_count() == 1)
        host_fault("fault", fault);
    if (fault->vector == TWZ_VECTOR_SIGNAL)
        thread_end(TWZ_STATUS_SIGNALLED | (uint8_t)fault->code);
    host_thread_fault(fault);
    thread_end(TWZ_STATUS_FAULTED | (uint8_t)fault->vector);
}

static void pass_to_user(struct trap_frame *frame, const struct twz_fault *fault)
{
    const struct thread *thread = current();
    uint64_t top = fault->registers.rsp - RED_ZONE;
    if (thread->fault_stack_size != 0 &&
        fault->registers.rsp - thread->fault_stack > thread->fault_stack_size)
        top = thread->fault_stack + thread->fault_stack_size;
    uint64_t place = (top - sizeof *fault) & -16UL;
    if (thread->fault_entry == 0 || !copy_to_user(place, fault, sizeof *fault))
        unhandled(fault);
    frame_for_user(frame,
                   &(struct twz_registers){.rip = thread->fault_entry, .rsp = place, .rdi = place});
}

/* Each further signal interrupts the entry of the one before, so the lowest is handled first. */
static void deliver_signals(struct trap_frame *frame, struct thread *thread)
{
    if (thread->signals & signal_bit(TWZ_SIGNAL_KILL))
        thread_end(TWZ_STATUS_SIGNALLED | TWZ_SIGNAL_KILL);
    while (thread->signals != 0) {
        struct twz_fault signal = {.vector = TWZ_VECTOR_SIGNAL,
                                   .code = TWZ_SIGNALS - __builtin_clzl(thread->signals),
                                   .pc = frame->rip};
        thread->signals &= ~signal_bit(signal.code);
        registers_of(frame, &signal.registers);
        pass_to_user(frame, &signal);
    }
}

void leave_kernel(struct trap_frame *frame)
{
    /* The file system recovers from a caller's death at any point. */
    uint64_t signals = current()->signals;
    if (signals != 0 && (!protected_is_running(frame) || (signals & signal_bit(TWZ_SIGNAL_KILL) &&
                                                          files_has_code_at(frame->rip)))) {
        kernel_lock();
        deliver_signals(frame, current());
    }
    kernel_unlock();
    resume_frame(frame);
}

static enum twz_cause resolve_page_fault(const struct twz_fault *fault)
{
    unsigned access = fault->code & TWZ_PF_FETCH   ? TWZ_EXEC
                      : fault->code & TWZ_PF_WRITE ? TWZ_WRITE
                                                   : TWZ_READ;
    bool present = fault->code & TWZ_PF_PRESENT;
    if (present && (fault->address >= USER_LIMIT || (access == TWZ_EXEC && fault->depth != 0)))
        return TWZ_CAUSE_DENIED;
    struct resolution found;
    if (space_resolve(current()->space, fault->address, access, &found) != NULL && present)
        flush_tlb(); /* it may still have the page's old rights */
    return found.cause;
}

static void handle_fault(struct trap_frame *frame)
{
    struct twz_fault fault = {.vector = frame->vector, .code = frame->code, .pc = frame->rip};
    if (frame->vector == TWZ_VECTOR_PAGE_FAULT)
        __asm__ volatile("mov %%cr2, %0" : "=r"(fault.address));
    else if (frame->vector == TWZ_VECTOR_X87)
        fault.code = unmasked_x87_exceptions();
    else if (frame->vector == TWZ_VECTOR_SSE)
        fault.code = unmasked_sse_exceptions();
    bool supervisor = frame->cs == SELECTOR_KERNEL_CODE;
    fault.depth = twz_rdmsr(TWZ_MSR_DEPTH);
    bool in_files = files_has_code_at(frame->rip);
    if (supervisor && !in_files && (fault.depth == 0 || frame->rip >= KERNEL_BASE))
        host_fault("kernel-fault", &fault);

    if (frame->vector == TWZ_VECTOR_PAGE_FAULT) {
        kernel_share();
        if (checkpointing && fault.code & TWZ_PF_WRITE && checkpoint_fault(frame, fault.address))
            leave_kernel(frame);
        if (in_files && files_grow(fault.address))
            leave_kernel(frame);
        fault.cause = resolve_page_fault(&fault);
        if (fault.cause == TWZ_CAUSE_NONE || (in_files && files_fix_up(frame)))
            leave_kernel(frame);
    }
    kernel_lock();
    if (frame->vector == TWZ_VECTOR_GENERAL_PROTECTION &&
        (fault.code == TWZ_GP_M5_EXIT || fault.code == TWZ_GP_M5_FAIL))
        host_exit(fault.code == TWZ_GP_M5_FAIL);
    if (in_files) {
        files_note_caller(current());
        fault.depth = 1;
    }
    if (supervisor)
        protected_abandon(current(), &fault.registers);
    else
        registers_of(frame, &fault.registers);
    pass_to_user(frame, &fault);
    leave_kernel(frame);
}

static void handle_interrupt(struct trap_frame *frame)
{
    struct core *core = this_core();
    bool timer = frame->vector == VECTOR_TIMER;
    if (timer)
        pacing_tick(frame);
    if (timer && core->number == 0) {
        __atomic_store_n(&ticks, ticks + 1, __ATOMIC_RELAXED);
        if (checkpointing)
            checkpoint_tick(frame);
        client_poll();
    }
    /* Most ticks change nothing, and need no lock. */
    if (timer && !threads_waiting() && !deadline_passed() &&
        (core->thread == NULL || __atomic_load_n(&core->thread->signals, __ATOMIC_RELAXED) == 0))
        return;
    kernel_share();
    sync_expire();
    if (core->thread == NULL)
        schedule();
    if ((timer && threads_waiting()) || !may_run_on(core->thread, core))
        yield(frame);
    leave_kernel(frame);
}

void trap(struct trap_frame *frame)
{
    if (frame->rip == DIVERTED_RETURN && undivert(current(), &frame->rip) &&
        frame->vector == TWZ_VECTOR_PAGE_FAULT) {
        kernel_lock();
        offer_checkpoint(frame);
        leave_kernel(frame);
    }
    switch (frame->vector) {
    case VECTOR_CHECKPOINT:
        apic_eoi();
        checkpoint_interrupt(frame);
        if (this_core()->number == 0) /* it may have woken threads */
            handle_interrupt(frame);
        break;
    case VECTOR_SHOOTDOWN:
        apic_eoi();
        shootdown_serve();
        break;
    case VECTOR_TIMER:
    case VECTOR_POKE:
        apic_eoi();
        handle_interrupt(frame);
        break;
    case TWZ_GATE_VECTOR:
        system_call(frame);
        break;
    default:
        handle_fault(frame);
    }
}
