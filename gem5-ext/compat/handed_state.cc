#include "gem5-ext/compat/handed_state.hh"

#include "arch/x86/interrupts.hh"
#include "cpu/base.hh"
#include "mem/cache/base.hh"

namespace twz::ext::compat
{

namespace x86 = gem5::X86ISA;

void load_apic(gem5::ThreadContext &thread, const Handover::Apic &state, gem5::Tick period)
{
    using namespace x86;
    auto &apic = *static_cast<Interrupts *>(thread.getCpuPtr()->getInterruptController(0));
    constexpr std::pair<unsigned, ApicRegIndex> kept[] = {
        {0x80, APIC_TASK_PRIORITY},
        {0xd0, APIC_LOGICAL_DESTINATION},
        {0xe0, APIC_DESTINATION_FORMAT},
        {0xf0, APIC_SPURIOUS_INTERRUPT_VECTOR},
        {0x310, APIC_INTERRUPT_COMMAND_HIGH},
        {0x320, APIC_LVT_TIMER},
        {0x350, APIC_LVT_LINT0},
        {0x360, APIC_LVT_LINT1},
        {0x370, APIC_LVT_ERROR},
        {0x3e0, APIC_DIVIDE_CONFIGURATION},
    };
    for (const auto &[offset, name] : kept)
        if (const uint32_t value = state.registers[offset / 16]; value != 0)
            apic.setReg(name, value);
    apic.regs[APIC_INITIAL_COUNT] = state.registers[0x380 / 16];
    if (state.expiry != 0)
        apic.reschedule(apic.apicTimerEvent, std::max(state.expiry * period, gem5::curTick()),
                        true);
    apic.startedUp = true;
    for (unsigned vector = 0; vector < state.requested.size(); vector++) {
        if (state.requested[vector])
            apic.setRegArrayBit(APIC_INTERRUPT_REQUEST_BASE, vector);
        if (state.in_service[vector])
            apic.setRegArrayBit(APIC_IN_SERVICE_BASE, vector);
    }
    apic.updateIRRV();
    apic.updateISRV();
}

void bring_in(gem5::BaseCache &cache, gem5::Addr address, bool written)
{
    uint8_t byte = 0;
    for (const gem5::MemCmd command : {gem5::MemCmd::ReadReq, gem5::MemCmd::WriteReq}) {
        gem5::Packet packet(
            std::make_shared<gem5::Request>(address, 1, 0, gem5::Request::funcRequestorId),
            command);
        packet.dataStatic(&byte);
        cache.recvAtomic(&packet);
        if (!written)
            break;
    }
}

} // namespace twz::ext::compat
