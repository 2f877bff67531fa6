#include "gem5-ext/handover/takeover.hh"

#include "cpu/base.hh"
#include "cpu/thread_context.hh"
#include "gem5-ext/compat/handed_state.hh"
#include "gem5-ext/cpu/host.hh"
#include "gem5-ext/handover/registers.hh"
#include "gem5-ext/mmu/mmu.hh"
#include "models/page_file.hh"

namespace twz::ext
{
namespace
{

void set_clock(gem5::Tick now)
{
    gem5::getEventQueue(0)->setCurTick(now);
}

} // namespace

Takeover::Takeover(const std::string &folder, gem5::Tick period)
    : folder_(folder), from_(Handover::read(folder)), period_(period),
      warmed_at_(from_.cycle * period / 2)
{
    set_clock(from_.cycle * period);
}

void Takeover::load_memory(gem5::System &system, Nvm *nvm)
{
    for (const gem5::memory::BackingStoreEntry &store : system.getPhysMem().getBackingStore())
        if (store.range.start() == 0)
            load_pages(folder_ + "/dram.pages", store.pmem, store.range.size());
    nvm_ = nvm;
    if (nvm != nullptr)
        nvm->take_over(folder_ + "/nvm.pages");
}

void Takeover::load_core(unsigned number, Isa &core, PersistUnit &unit)
{
    const Handover::Core &from = from_.cores.at(number);
    gem5::ThreadContext &thread = core.thread();
    if (from.registers.activity == Handover::Activity::AwaitingStartup)
        return;
    load_registers(core, from.registers);
    compat::load_apic(thread, from.apic, period_);
    if (from.registers.activity == Handover::Activity::Running ||
        thread.getCpuPtr()->checkInterrupts(0))
        thread.activate();
    else
        thread.suspend();
    core.mmu().warm(thread, from);
    for (const isa::FotFill &entry : from.fot)
        core.extension.fot().fill(entry);
    for (const auto *lines : {&from.l2, &from.l1d})
        for (const Handover::Use &use : *lines)
            if (use.written)
                unit.note_use(use.line * line_size, true);
}

void Takeover::note_shared_lines(unsigned number, PersistUnit &unit) const
{
    const Handover::Core &from = from_.cores.at(number);
    for (const auto *lines : {&from.l2, &from.l1d})
        for (const Handover::Use &use : *lines)
            unit.note_use(use.line * line_size, false);
}

void Takeover::warm_cache(gem5::BaseCache &cache, const std::string &level, unsigned number)
{
    const Handover::Core &core = from_.cores.at(number);
    const std::map<std::string, const std::vector<Handover::Use> *> lists{
        {"l1i", &core.l1i}, {"l1d", &core.l1d}, {"walk_cache", &core.walk_cache}, {"l2", &core.l2}};
    const gem5::Tick now = gem5::curTick();
    for (const Handover::Use &use : lists.count(level) != 0 ? *lists.at(level) : from_.l3) {
        set_clock(std::min(++warmed_at_, now));
        compat::bring_in(cache, use.line * line_size, use.written);
    }
    set_clock(now);
}

void Takeover::warm_predictors(unsigned number, compat::Predictor &directions,
                               compat::TargetPredictor &targets, compat::TargetBuffer &buffer) const
{
    constexpr auto any_kind = compat::TargetBuffer::Kind::NoBranch;
    for (const Handover::Branch &branch : from_.cores.at(number).branches) {
        const gem5::PCStateBase *last = buffer.lookup(0, branch.pc, any_kind);
        directions.learn(branch);
        targets.learn(branch, last != nullptr ? last->instAddr() : 0);
        if (branch.taken)
            buffer.update(0, branch.pc, gem5::X86ISA::PCState(branch.target), any_kind, nullptr);
    }
}

void Takeover::finish()
{
    if (nvm_ != nullptr)
        nvm_->end_warming(from_.nvm);
    Host::instance().take_over(from_);
}

} // namespace twz::ext
