// What x86 lets a power cut leave of a sequence of stores, flushes and fences. Every cut that the
// quick engine makes follows this, whether in a trace or while the guest runs. docs/crash.md states
// the rules and their sources.
#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "models/nvm_dimm.hh"
#include "quick-engine/persistence/nvm_event.hh"

namespace twz::quick
{

using Stores = std::vector<NvmEvent>;

// The stores that are not yet sure to be durable
class Uncertain
{
  public:
    explicit Uncertain(bool eadr) : eadr_(eadr) {}

    // Both append the stores that become durable, in the order in which to write them.
    void apply(const NvmEvent &event, Stores &durable);
    void end_instruction(Stores &durable);

    bool continues_instruction(const NvmEvent &event) const { return event.is_with(last_); }
    // Each line's stores in order. The line that was stored to last comes last.
    std::vector<Stores> lines() const;

  private:
    struct Pending {
        NvmEvent store;
        uint64_t fences = 0; // a bit for each core whose next fence makes it durable
    };

    struct Line {
        std::vector<Pending> stores;
        uint64_t last_stored = 0;
    };

    // The lines that a core's next fence may settle
    struct Awaited {
        std::vector<uint64_t> flushed, streamed;
    };

    void add(const NvmEvent &store);
    bool cover(uint64_t line, unsigned core);
    template <class Test>
    void settle(uint64_t line, Stores &durable, Test is_durable);
    void settle_streams(unsigned core, Stores &durable);

    bool eadr_;
    std::unordered_map<uint64_t, Line> lines_;
    std::array<Awaited, 64> awaited_;
    std::vector<uint64_t> unended_; // under eADR, the lines of the last instruction's cached stores
    NvmEvent last_{};
    uint64_t stores_ = 0;
};

// Without the stores that no outcome keeps, so that a line that is never flushed stays short
Stores shortened(const Stores &stores);

// For each word of a line, the place among the line's stores of the last that it keeps, or -1
using Survivors = std::array<int32_t, line_size / 8>;

// What may survive of one line: each prefix, from none to all, and then those in which a store was
// passed. Of the words that may lag behind a prefix, it has each one alone, and all but each one.
std::vector<Survivors> outcomes(const Stores &stores);

} // namespace twz::quick
