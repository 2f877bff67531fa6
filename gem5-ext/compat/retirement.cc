#include "gem5-ext/compat/retirement.hh"

#include "cpu/o3/cpu.hh"
#include "cpu/o3/dyn_inst.hh"

namespace twz::ext::compat
{

namespace o3 = gem5::o3;

Retirement::Retirement(o3::CPU &cpu, std::function<void(const Step &)> action)
    : cpu_(cpu), action_(std::move(action)), dispatches_(1 << 16),
      on_dispatch_(*cpu.getProbeManager(), "Dispatch",
                   [this](const o3::DynInstPtr &step) { dispatched(step); }),
      on_commit_(*cpu.getProbeManager(), "Commit",
                 [this](const o3::DynInstPtr &step) { retired(step); })
{
}

Retirement::~Retirement() = default;

// Some have left again in the cycles since rename let it go on.
void Retirement::dispatched(const o3::DynInstPtr &step)
{
    const o3::LSQUnit &unit = cpu_.iew.ldstQueue.thread[0];
    const bool full = 2 * static_cast<size_t>(unit.storesToWB) >= unit.storeQueue.capacity();
    dispatches_[step->seqNum % dispatches_.size()] = {cpu_.curCycle(), full};
}

void Retirement::retired(const o3::DynInstPtr &step)
{
    const Dispatch &dispatch = dispatches_[step->seqNum % dispatches_.size()];
    const gem5::PCStateBase &pc = step->pcState();
    action_({step->seqNum, *step->staticInst,
             (step->macroop ? step->macroop : step->staticInst).get(), pc.instAddr(), pc.microPC(),
             dispatch.cycle, dispatch.stores_were_full, step->mispredicted(),
             step->effAddrValid() ? step->physEffAddr : 0, step->effSize});
}

} // namespace twz::ext::compat
