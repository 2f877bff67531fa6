// Keeps the O3 CPU from running code that has been rewritten. It knows each line that its core has
// fetched since it last started afresh. When the core writes one, or fetches one that it is still
// writing, the next instruction waits for all stores and is then fetched again. Another core's
// write has that effect at this core's next cpuid, as x86 asks.
#pragma once

#include <bitset>
#include <optional>
#include <unordered_set>
#include <vector>

#include "cpu/thread_context.hh"
#include "sim/faults.hh"

namespace gem5::o3
{
class CPU;
}

namespace twz::ext
{

class CodeWatch
{
  public:
    explicit CodeWatch(gem5::ThreadContext &thread);

    void fetched(uint64_t physical);
    // For a store within one line. After the fault it runs again, with nothing fetched behind it.
    gem5::Fault storing(uint64_t physical);
    // Whether the instruction at `pc` must give way to one that raises start_afresh()
    bool holds_back(uint64_t pc) const { return overtook_store_ || (writer_ && *writer_ != pc); }
    bool written_elsewhere() const { return written_elsewhere_; }
    // Only the oldest instruction may raise it, once all stores are done.
    gem5::Fault start_afresh();
    void squashed();

  private:
    static constexpr uint64_t line_size = 64;

    void tell_others(uint64_t line) const;

    static inline std::vector<CodeWatch *> all_;
    static inline std::bitset<1 << 22> may_hold_code_; // spares most stores a search

    gem5::o3::CPU &cpu_;
    std::unordered_set<uint64_t> lines_;
    std::optional<uint64_t> writer_; // the PC of the store that is running again
    bool overtook_store_ = false;
    bool written_elsewhere_ = false;
    bool starting_afresh_ = false;
};

} // namespace twz::ext
