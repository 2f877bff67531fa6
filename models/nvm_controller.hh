// The NVM controller's timing: DIMMs interleaved by address. It holds no data.
#pragma once

#include <deque>

#include "models/jitter.hh"
#include "models/nvm_dimm.hh"

namespace twz
{

struct Interleave {
    explicit Interleave(const Settings &settings)
        : dimms(settings.number("nvm.dimms")), stripe(settings.number("nvm.interleave"))
    {
    }

    unsigned dimm(uint64_t address) const { return address / stripe % dimms; }
    uint64_t local(uint64_t address) const
    {
        return address / stripe / dimms * stripe + address % stripe;
    }

    uint64_t dimms;
    uint64_t stripe;
};

// Addresses count from the start of the NVM. `arrival` is when the access first asked.
class NvmController
{
  public:
    NvmController(const Settings &settings, Counters &counters);
    NvmController(const NvmController &) = delete;
    NvmController &operator=(const NvmController &) = delete;

    // When its queue can take the access
    Picoseconds admission(Picoseconds now, uint64_t address, bool write) const;
    // When the 64-byte line is back at the last cache
    Picoseconds read(Picoseconds arrival, uint64_t address);
    // When the last cache learns that the write-pending queue has the line, so that it is durable
    Picoseconds write(Picoseconds arrival, uint64_t address);
    // For an engine that holds an access back until its admission
    void count_stall(bool write, Picoseconds time);

  private:
    Picoseconds admit(Picoseconds arrival, uint64_t address, bool write);

    NvmConfig config_;
    NvmCounters counters_;
    Interleave interleave_;
    Jitter jitter_;
    Picoseconds round_trip_;
    std::deque<NvmDimm> dimms_;
};

} // namespace twz
