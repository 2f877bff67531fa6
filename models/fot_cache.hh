// The FOT translation cache: (holder's slot, FOT index) to the target's slot.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "isa/fot.hh"
#include "models/counters.hh"
#include "models/fot_policy.hh"
#include "models/settings.hh"

namespace twz
{

class FotCache
{
  public:
    FotCache(const Settings &settings, Counters &counters);

    std::optional<isa::Slot> lookup(isa::FotKey key);
    void fill(const isa::FotFill &entry);
    void flush();
    std::vector<isa::FotFill> entries() const;
    unsigned hit_cycles() const { return hit_cycles_; }

  private:
    struct Set {
        std::vector<isa::FotFill> ways; // the valid ones
        std::unique_ptr<FotPolicy> policy;
    };

    Set &set_of(isa::FotKey key);

    unsigned ways_;
    unsigned hit_cycles_;
    std::vector<Set> sets_;
    uint64_t &hits_;
    uint64_t &misses_;
    uint64_t &fills_;
    uint64_t &evictions_;
    uint64_t &flushes_;
};

} // namespace twz
