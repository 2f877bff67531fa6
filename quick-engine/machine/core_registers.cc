// A core's control registers, MSRs, time-stamp counter, ports and APIC registers.
#include "isa/cpuid.hh"
#include "quick-engine/machine/core.hh"

namespace twz::quick
{

void Core::control_register_written(unsigned number)
{
    mmu_.flush(number != 3);
    if (number == 3)
        extension_.flush_fot();
}

std::optional<uint64_t> Core::read_msr(uint32_t msr)
{
    if (msr == isa::msr_tsc_deadline)
        return apic_.deadline();
    return Extension::owns_msr(msr) ? std::optional(extension_.read_msr(msr)) : std::nullopt;
}

bool Core::write_msr(uint32_t msr, uint64_t value)
{
    if (msr == isa::msr_tsc_deadline) {
        apic_.set_deadline(value);
        return true;
    }
    if (msr == TWZ_MSR_TSC_ADJUST) {
        tsc_adjust_ = value;
        return true;
    }
    if (!Extension::owns_msr(msr))
        return false;
    extension_.write_msr(msr, value);
    if (msr == TWZ_MSR_CONTROL)
        cpu_.forget_translations(); // they hold rights that depend on it
    return true;
}

uint64_t Core::timestamp(uintptr_t site)
{
    clock_reads_++;
    blocks_.time_before(site);
    if (const Cycle now = machine_.read_clock(pipeline_.now()); now > pipeline_.now())
        pipeline_.idle_until(now);
    return pipeline_.now() + tsc_adjust_;
}

void Core::write_port(uint16_t port, uint32_t value)
{
    if (!ports_.write(port, value))
        stop("crash", PcPorts::reset_message, cpu_.pc());
}

void Core::write_device(uint64_t offset, uint32_t value)
{
    const std::optional<ApicCommand> command = apic_.write(pipeline_.now(), offset, value);
    if (!command)
        return;
    // The command queues behind the block's earlier stores, such as that of its destination.
    blocks_.time_through_last_access();
    machine_.send(pipeline_.drained() + caches_.last_level_latency(), *command);
}

} // namespace twz::quick
