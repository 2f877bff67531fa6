// The lines that have lately passed between cores. Accesses to them run in the order of the cores'
// clocks; all others may be a quantum out of order, which saves switching between cores.
#pragma once

#include <array>
#include <cstdint>

#include "quick-engine/clock.hh"

namespace twz::quick
{

class Races
{
  public:
    void note(uint64_t line, Cycle now) { lines_[line % lines_.size()] = {line, now + span}; }
    bool over(uint64_t line, Cycle now) const
    {
        const Entry &entry = lines_[line % lines_.size()];
        return entry.line == line && now < entry.until;
    }

  private:
    struct Entry {
        uint64_t line = 0;
        Cycle until = 0;
    };

    static constexpr Cycle span = 10'000;

    std::array<Entry, 251> lines_; // a prime, since locks often lie a power of two apart
};

} // namespace twz::quick
