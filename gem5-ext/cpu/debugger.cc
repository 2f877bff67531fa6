#include "gem5-ext/cpu/debugger.hh"

#include "arch/x86/regs/float.hh"
#include "arch/x86/regs/int.hh"
#include "arch/x86/utility.hh"
#include "cpu/thread_context.hh"
#include "gem5-ext/cpu/host.hh"
#include "gem5-ext/mmu/mmu.hh"
#include "mem/port_proxy.hh"
#include "sim/faults.hh"
#include "sim/system.hh"

namespace twz::ext
{
namespace
{

namespace x86 = gem5::X86ISA;

class TrapFault : public gem5::FaultBase
{
  public:
    gem5::FaultName name() const override { return "gdb"; }
    void invoke(gem5::ThreadContext *thread, const gem5::StaticInstPtr & /*inst*/) override
    {
        thread->pcState(thread->pcState().instAddr());
        Debugger::trapped(*thread);
    }
};

class Trap : public MicroOp
{
  public:
    explicit Trap(const Origin &origin) : MicroOp(origin, "trap", gem5::No_OpClass) {}

    // In the kernel it may stand between sti and hlt, where no interrupt may come.
    void place(bool first, bool last) override
    {
        MicroOp::place(first, last);
        flags[IsDelayedCommit] = core_.ring() == 0 && state().depth == 0;
    }

    gem5::Fault execute(gem5::ExecContext * /*context*/,
                        gem5::trace::InstRecord * /*trace*/) const override
    {
        return Debugger::fault();
    }
};

Isa &isa_of(const gem5::ThreadContext &thread)
{
    return *static_cast<Isa *>(thread.getIsaPtr());
}

} // namespace

Debugger::Debugger(const Isa &any_core, const std::string &folder)
    : system_(*any_core.thread().getSystemPtr()), cores_(system_.threads.size()),
      session_(*this, folder)
{
    instance_ = this;
}

gem5::ThreadContext &Debugger::thread(unsigned core) const
{
    return *system_.threads[static_cast<gem5::ContextID>(core)];
}

gem5::StaticInstPtr Debugger::trap(const Origin &origin)
{
    return macro_op(origin, {new Trap(origin)});
}

gem5::Fault Debugger::fault()
{
    return std::make_shared<TrapFault>();
}

bool Debugger::watches(const Isa &core, uint64_t pc) const
{
    const unsigned number = core.thread().contextId();
    const std::optional<Pass> &pass = cores_[number].pass;
    if (pass && pass->retired == core.thread().getCurrentInstCount())
        return pc != pass->pc;
    return stopping_ || session_.watches(number, pc);
}

void Debugger::trapped(gem5::ThreadContext &thread)
{
    instance_->decide(thread.contextId());
}

// Without a pass, a watched instruction traps again. That is how a core waits.
void Debugger::decide(unsigned core)
{
    cores_[core].pass.reset();
    if (stopping_.value_or(core) != core) {
        cores_[core].parked = true;
        return;
    }
    const uint64_t pc = thread(core).pcState().instAddr();
    const debug::Verdict verdict = session_.verdict(core, pc);
    if (verdict == debug::Verdict::Stop && !others_rest(core)) {
        stopping_ = core;
        return;
    }
    if (verdict == debug::Verdict::Stop) {
        stop(core);
    } else if (verdict == debug::Verdict::Run && session_.watches(core, pc)) {
        session_.runs(core, pc);
        cores_[core].pass = {pc, thread(core).getCurrentInstCount()};
    }
    stopping_.reset();
    for (Core &each : cores_)
        each.parked = false;
}

bool Debugger::others_rest(unsigned core) const
{
    for (unsigned other = 0; other < cores(); other++) {
        // A parked core may be on its way into an interrupt's handler.
        const bool parked = cores_[other].parked && thread(other).pcState().microPC() == 0;
        if (other != core && !parked && thread(other).status() == gem5::ThreadContext::Active)
            return false;
    }
    return true;
}

void Debugger::stop(unsigned core)
{
    session_.stop(core);
    if (session_.killed())
        Host::instance().end_run("killed", "");
}

void Debugger::poll()
{
    // Nothing would trap while every core sleeps.
    if (session_.poll() && thread(0).status() != gem5::ThreadContext::Active && others_rest(0))
        stop(0);
}

void Debugger::finish(const std::string &reason, uint64_t pc)
{
    unsigned culprit = 0;
    for (unsigned core = 0; core < cores(); core++)
        culprit = thread(core).pcState().instAddr() == pc ? core : culprit;
    session_.finish(culprit, reason);
}

double Debugger::seconds_waited() const
{
    return std::chrono::duration<double>(session_.waited()).count();
}

debug::Registers Debugger::registers(unsigned core)
{
    gem5::ThreadContext &from = thread(core);
    debug::Registers all;
    for (int number = 0; number < 16; number++) {
        all.general[number] = from.getReg(x86::intRegClass[number]);
        all.vectors[number] = {from.getReg(x86::float_reg::xmmLow(number)),
                               from.getReg(x86::float_reg::xmmHigh(number))};
    }
    for (int number = 0; number < 6; number++)
        all.selectors[number] = from.readMiscRegNoEffect(x86::misc_reg::segSel(number));
    all.pc = from.pcState().instAddr();
    all.flags = x86::getRFlags(&from);
    all.mxcsr = from.readMiscRegNoEffect(x86::misc_reg::Mxcsr);
    all.fs_base = from.readMiscRegNoEffect(x86::misc_reg::FsBase);
    all.gs_base = from.readMiscRegNoEffect(x86::misc_reg::GsBase);
    all.cr2 = from.readMiscRegNoEffect(x86::misc_reg::Cr2);
    all.cr3 = from.readMiscRegNoEffect(x86::misc_reg::Cr3);
    all.depth = isa_of(from).extension.state().depth;
    return all;
}

void Debugger::set_registers(unsigned core, const debug::Registers &registers)
{
    gem5::ThreadContext &to = thread(core);
    for (int number = 0; number < 16; number++) {
        to.setReg(x86::intRegClass[number], registers.general[number]);
        to.setReg(x86::float_reg::xmmLow(number), registers.vectors[number][0]);
        to.setReg(x86::float_reg::xmmHigh(number), registers.vectors[number][1]);
    }
    x86::setRFlags(&to, registers.flags);
    if (registers.pc != to.pcState().instAddr())
        to.pcState(registers.pc);
}

std::optional<uint64_t> Debugger::physical(unsigned core, uint64_t address) const
{
    const Mmu::Found page =
        isa_of(thread(core)).mmu().walk_functional({&thread(core), address, false});
    if (!page || !system_.isMemAddr(page->physical(address)))
        return std::nullopt;
    return page->physical(address);
}

// Through the core's own port, so that its write buffers and caches are seen
bool Debugger::read(unsigned core, uint64_t address, char *bytes, unsigned size)
{
    const std::optional<uint64_t> place = physical(core, address);
    if (place)
        gem5::PortProxy(&thread(core), system_.cacheLineSize()).readBlob(*place, bytes, size);
    return place.has_value();
}

bool Debugger::write(unsigned core, uint64_t address, const char *bytes, unsigned size)
{
    const std::optional<uint64_t> place = physical(core, address);
    if (place)
        gem5::PortProxy(&thread(core), system_.cacheLineSize()).writeBlob(*place, bytes, size);
    return place.has_value();
}

} // namespace twz::ext
