#include "gem5-ext/cpu/pc_platform.hh"

#include "arch/x86/interrupts.hh"
#include "arch/x86/regs/misc.hh"
#include "base/output.hh"
#include "cpu/base.hh"
#include "cpu/thread_context.hh"
#include "gem5-ext/cpu/host.hh"
#include "gem5-ext/requests.hh"
#include "isa/cpuid.hh"
#include "mem/packet_access.hh"
#include "models/pc_ports.hh"

namespace twz::ext
{
namespace
{

namespace x86 = gem5::X86ISA;

constexpr gem5::Addr port_space = x86::IntAddrPrefixIO << 3; // plus the number
constexpr uint64_t apic_divider = 16;
constexpr uint32_t divide_by_one = 0xb;

gem5::Cycles access_port(gem5::ThreadContext * /*thread*/, gem5::PacketPtr packet)
{
    static PcPorts ports(gem5::simout.resolve(PcPorts::log_name));
    const uint16_t port = packet->req->getVaddr() - port_space;
    if (packet->isRead())
        packet->setUintX(ports.read(port), gem5::ByteOrder::little);
    else if (!ports.write(port, packet->getUintX(gem5::ByteOrder::little)))
        Host::instance().end_run("crash", PcPorts::reset_message);
    return gem5::Cycles(1);
}

// gem5's APIC takes the deadline mode for one-shot, so a deadline becomes a count. The count has 32
// bits, and 0 does not stop it: a far deadline or none fires after the longest count.
gem5::Cycles access_deadline(gem5::ThreadContext *thread, gem5::PacketPtr packet)
{
    auto &apic = *static_cast<x86::Interrupts *>(
        thread->getCpuPtr()->getInterruptController(thread->threadId()));
    const uint64_t now = thread->readMiscReg(x86::misc_reg::Tsc);
    if (packet->isRead()) {
        const uint64_t left = apic.readReg(x86::APIC_CURRENT_COUNT);
        packet->setLE<uint64_t>(left == 0 ? 0 : now + left * apic_divider);
        return gem5::Cycles(1);
    }
    const auto deadline = packet->getLE<uint64_t>();
    const uint64_t wait = deadline == 0 ? UINT64_MAX : std::max(deadline, now) - now;
    apic.setReg(x86::APIC_DIVIDE_CONFIGURATION, divide_by_one);
    apic.setReg(x86::APIC_INITIAL_COUNT, std::min<uint64_t>(wait / apic_divider + 1, UINT32_MAX));
    return gem5::Cycles(1);
}

} // namespace

bool serve_platform(gem5::Request &request)
{
    const gem5::Addr address = request.getVaddr();
    const bool port = address - port_space <= UINT16_MAX;
    if (!internal(request) || !(port || address == msr_space + isa::msr_tsc_deadline * 8UL))
        return false;
    request.setPaddr(address);
    request.setLocalAccessor(port ? access_port : access_deadline);
    return true;
}

} // namespace twz::ext
