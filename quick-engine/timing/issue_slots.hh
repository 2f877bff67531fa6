// The issue width and the ports, cycle by cycle. A micro-op takes the highest of its ports that is
// free. gem5's own pool of units is held as ports too.
#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "isa/x86/calibrated.hh"
#include "quick-engine/instructions/instruction.hh"

namespace twz::quick
{

class IssueSlots
{
  public:
    IssueSlots(const Settings &settings, const std::optional<isa::x86::CalibratedCore> &calibrated)
        : full_(settings.number("cpu.issue_width") * one)
    {
        // gem5 has four address units, which loads and stores share.
        const uint64_t most = calibrated ? 8 : 4;
        const uint32_t loads = some(std::min(settings.number("cpu.load_ports"), most), first_load);
        const uint32_t stores =
            calibrated ? some(std::min(settings.number("cpu.store_ports"), most), first_load + most)
                       : some(most, first_load);
        usual_.fill(calibrated ? calibrated->add.ports : some(6, 0));
        usual(Work::Multiply) = calibrated ? calibrated->multiply.ports : some(2, 6);
        usual(Work::Vector) = calibrated ? calibrated->add.ports : some(4, first_load + most);
        usual(Work::Load) = usual(Work::Prefetch) = loads;
        usual(Work::Lookup) = calibrated ? loads : stores;
        usual(Work::Store) = usual(Work::AwaitDurable) = stores;
    }

    // The first cycle with room, from `ready` on
    [[gnu::always_inline]] Cycle take(const MicroOp &step, Cycle ready)
    {
        if (__builtin_expect((step.ports & isa::x86::unpipelined) != 0, 0))
            return hold(step, ready);
        const uint32_t ports =
            step.ports | (usual(step.work) & -static_cast<uint32_t>(step.ports == 0));
        for (;; ready++) {
            const uint32_t busy = busy_at(ready);
            if (const uint32_t free = ports & ~busy; free != 0 && busy < full_) {
                note(ready, busy + one + (1U << (31 ^ __builtin_clz(free))));
                return ready;
            }
        }
    }

  private:
    // A slot has its cycle above bit 32, then the count of micro-ops, and a bit for each port.
    static constexpr uint32_t one = 1 << 28;
    static constexpr unsigned first_load = isa::x86::port_count;

    static uint32_t some(uint64_t count, uint64_t first) { return ((1U << count) - 1) << first; }
    uint32_t &usual(Work work) { return usual_[static_cast<size_t>(work)]; }
    void note(Cycle cycle, uint32_t busy) { slots_[cycle % slots_.size()] = cycle << 32 | busy; }

    // With a mask, because the host could not predict a branch
    uint32_t busy_at(Cycle cycle) const
    {
        const uint64_t slot = slots_[cycle % slots_.size()] ^ cycle << 32;
        return slot & -static_cast<uint32_t>(slot < 1UL << 32);
    }

    [[gnu::noinline]] Cycle hold(const MicroOp &step, Cycle ready)
    {
        while (((busy_at(ready) | busy_at(ready + step.latency - 1)) & step.ports) != 0)
            ready++;
        for (Cycle cycle = ready; cycle < ready + step.latency; cycle++)
            note(cycle, busy_at(cycle) | step.ports);
        return ready;
    }

    uint32_t full_;
    std::array<uint32_t, static_cast<size_t>(Work::Unpredicted) + 1> usual_{};
    std::array<uint64_t, 4096> slots_{};
};

} // namespace twz::quick
