#include "gem5-ext/cpu/isa.hh"

#include "arch/generic/mmu.hh"
#include "arch/x86/regs/float.hh"
#include "arch/x86/regs/int.hh"
#include "cpu/base.hh"
#include "cpu/o3/cpu.hh"
#include "cpu/thread_context.hh"
#include "gem5-ext/compat/pacer.hh"
#include "gem5-ext/cpu/bookkeeper.hh"
#include "gem5-ext/cpu/code_watch.hh"
#include "gem5-ext/cpu/front_end.hh"
#include "gem5-ext/cpu/tlb.hh"
#include "isa/cpuid.hh"
#include "isa/x86/context.hh"
#include "models/microcode.hh"
#include "sim/system.hh"

namespace twz::ext
{

namespace x86 = gem5::X86ISA;

Isa::Isa(const gem5::X86ISAParams &params, const Extras &extras)
    : Part(params), extension(extras.settings, counters_),
      calibrated(calibrated_core(extras.settings)),
      out_of_order(extras.settings.number("cpu.out_of_order") != 0),
      pause_cycles(extras.settings.number("cpu.pause_cycles")),
      jmpps_started(counters_.add("jmpp.started", Unit::Count,
                                  "looks at a target, with refused and wrong-path ones")),
      width_(static_cast<int>(extras.settings.number("cpu.width"))),
      window_(static_cast<int>(extras.settings.number("cpu.rob_entries"))),
      slots_(counters_.add("cpu.slots", Unit::Count, "fused micro-ops retired, if calibrated"))
{
    // gem5's own cpuid runs outside 64-bit mode, and takes the first subleaf from this table.
    cpuid =
        std::make_unique<x86::X86CPUID>(std::string(isa::cpu_vendor), std::string(isa::cpu_name));
    for (uint32_t number = 1; number <= isa::last_standard_leaf; number++) {
        for (const uint32_t leaf : {number, isa::first_extended_leaf + number}) {
            const isa::CpuidLeaf answer = isa::cpuid(leaf, 0);
            cpuid->addStandardFunc(leaf, {answer.eax, answer.ebx, answer.edx, answer.ecx});
        }
    }
}

Isa::~Isa() = default;

void Isa::setThreadContext(gem5::ThreadContext *thread)
{
    ISA::setThreadContext(thread);
    if (out_of_order) {
        front_end = std::make_unique<FrontEnd>(*this);
        code_watch = std::make_unique<CodeWatch>(*thread);
    }
    pace_cpu();
}

void Isa::regProbeListeners()
{
    can_listen_ = true;
    pace_cpu();
}

// It needs the CPU's probe points, and a CPU that starts switched out has no thread until later.
void Isa::pace_cpu()
{
    if (out_of_order && calibrated && can_listen_ && tc != nullptr && !pacer)
        pacer = std::make_unique<compat::Pacer>(dynamic_cast<gem5::o3::CPU &>(*tc->getCpuPtr()),
                                                *calibrated, compat::Pacer::Limits{width_, window_},
                                                slots_);
}

// After the pacer is made, as that counts instructions first
void Isa::keep_account(CoreAccount &account, Waits &waits)
{
    account_ = &account;
    if (out_of_order)
        bookkeeper = std::make_unique<Bookkeeper>(*this, account, waits);
}

void Isa::note_ring()
{
    using namespace x86::misc_reg;
    if (account_ != nullptr && (ring() == isa::user_ring) != account_->in_user_ring())
        account_->cross(
            tc->getCpuPtr()->curCycle(),
            extension.state().thread(readMiscRegNoEffect(FsBase), readMiscRegNoEffect(Cr3)));
}

Mmu &Isa::mmu() const
{
    auto *tlb = dynamic_cast<Tlb *>(tc->getMMUPtr()->dtb);
    fatal_if(tlb == nullptr, "TwzISA needs TwzTLB; use twzsim_gem5.extend");
    return tlb->mmu;
}

void Isa::setMiscReg(gem5::RegIndex index, gem5::RegVal value)
{
    if (index == Depth) {
        extension.retire_transition(value);
        if (front_end && extension.speculative())
            front_end->change_retired();
    } else if (index == Deadline) {
        deadline_ = std::max(deadline_, value);
    } else if (index == Raised) {
        setMiscRegNoEffect(x86::misc_reg::Mxcsr, readMiscRegNoEffect(x86::misc_reg::Mxcsr) |
                                                     (value & isa::x86::FloatState::exceptions));
    } else if (index == SystemFlags) {
        const gem5::RegVal kept = readMiscRegNoEffect(x86::misc_reg::Rflags) & ~(value >> 32);
        setMiscRegNoEffect(x86::misc_reg::Rflags, kept | (value & value >> 32));
    } else if (index == SwapGs) {
        const gem5::RegVal base = readMiscRegNoEffect(x86::misc_reg::GsBase);
        ISA::setMiscReg(x86::misc_reg::GsBase, readMiscRegNoEffect(x86::misc_reg::KernelGsBase));
        ISA::setMiscReg(x86::misc_reg::KernelGsBase, base);
    } else if (index == Fill) {
        extension.fot().fill(
            {value >> isa::slot_bits, static_cast<isa::Slot>(value & gem5::mask(isa::slot_bits))});
    } else if (index == Walked) {
        extension.walker().retired(value != 0);
    } else {
        ISA::setMiscReg(index, value);
        if (index == x86::misc_reg::Cr3) { // the stock flush is not virtual
            mmu().flush(false);
            extension.flush_fot();
        } else if (index == x86::misc_reg::CsAttr) {
            note_ring();
        }
    }
}

void Isa::copyRegsFrom(gem5::ThreadContext *source)
{
    ISA::copyRegsFrom(source);
    ISA::setMiscReg(x86::misc_reg::M5Reg, 0); // gives the decoder this mode's caches
    const auto *other = dynamic_cast<const Isa *>(source->getIsaPtr());
    fatal_if(other == nullptr, "both CPUs of a switch must be extended");
    extension.restore(other->extension.state());
    deadline_ = other->deadline_;
}

void Isa::serialize(gem5::CheckpointOut &out) const
{
    ISA::serialize(out);
    const isa::State &state = extension.state();
    gem5::paramOut(out, "twz_control", state.control);
    gem5::paramOut(out, "twz_protected_stack", state.protected_stack);
    gem5::paramOut(out, "twz_depth", state.depth);
    gem5::paramOut(out, "twz_fot_generation", state.fot_generation);
    gem5::paramOut(out, "twz_fot_buckets", state.fot_buckets);
    gem5::paramOut(out, "twz_fot_slots", state.fot_slots);
    gem5::paramOut(out, "twz_deadline", deadline_);
}

void Isa::unserialize(gem5::CheckpointIn &in)
{
    ISA::unserialize(in);
    isa::State state;
    gem5::paramIn(in, "twz_control", state.control);
    gem5::paramIn(in, "twz_protected_stack", state.protected_stack);
    gem5::paramIn(in, "twz_depth", state.depth);
    gem5::paramIn(in, "twz_fot_generation", state.fot_generation);
    gem5::paramIn(in, "twz_fot_buckets", state.fot_buckets);
    gem5::paramIn(in, "twz_fot_slots", state.fot_slots);
    gem5::paramIn(in, "twz_deadline", deadline_);
    extension.restore(state);
}

unsigned Isa::ring() const
{
    return x86::HandyM5Reg(readMiscRegNoEffect(x86::misc_reg::M5Reg)).cpl;
}

uint64_t Isa::pc() const
{
    return tc->pcState().instAddr();
}

bool Isa::busy() const
{
    return tc->status() == gem5::ThreadContext::Active;
}

CoreSample Isa::sample() const
{
    Fingerprint registers;
    registers.add(pc());
    for (int number = 0; number < 16; number++) {
        registers.add(tc->getReg(x86::intRegClass[number]));
        registers.add(tc->getReg(x86::float_reg::xmmLow(number)));
        registers.add(tc->getReg(x86::float_reg::xmmHigh(number)));
        registers.add(tc->getReg(x86::float_reg::fpr(number % 8)));
    }
    using Activity = CoreSample::Activity;
    const bool wakes = x86::RFLAGS(readMiscRegNoEffect(x86::misc_reg::Rflags)).intf != 0;
    const Activity halted = wakes ? Activity::Idle : Activity::Stopped;
    return {busy() ? Activity::Busy : halted, registers, user_stores,
            deadline_ > tc->getCpuPtr()->curCycle(),
            static_cast<uint64_t>(tc->getCpuPtr()->totalInsts())};
}

bool Isa::hung(Picoseconds patience)
{
    std::vector<CoreSample> samples;
    for (gem5::ThreadContext *thread : tc->getSystemPtr()->threads)
        if (const auto *core = dynamic_cast<const Isa *>(thread->getIsaPtr()))
            samples.push_back(core->sample());
    return watchdog_.hung(gem5::curTick(), patience, samples);
}

} // namespace twz::ext
