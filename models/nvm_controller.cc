#include "models/nvm_controller.hh"

namespace twz
{

NvmController::NvmController(const Settings &settings, Counters &counters)
    : config_(settings), counters_(counters), interleave_(settings), jitter_(settings),
      round_trip_(settings.number("nvm.controller_latency") + settings.number("nvm.link_latency"))
{
    for (unsigned number = 0; number < interleave_.dimms; number++)
        dimms_.emplace_back(config_, counters_, number);
}

Picoseconds NvmController::admission(Picoseconds now, uint64_t address, bool write) const
{
    return dimms_[interleave_.dimm(address)].admission(now, write);
}

void NvmController::count_stall(bool write, Picoseconds time)
{
    (write ? counters_.wpq_stalls : counters_.rpq_stalls)++;
    (write ? counters_.wpq_stall_time : counters_.read_time) += time;
}

Picoseconds NvmController::admit(Picoseconds arrival, uint64_t address, bool write)
{
    const Picoseconds admitted = admission(arrival, address, write);
    if (admitted > arrival)
        count_stall(write, admitted - arrival);
    (write ? counters_.writes : counters_.reads)++;
    return admitted;
}

Picoseconds NvmController::read(Picoseconds arrival, uint64_t address)
{
    const Picoseconds admitted = admit(arrival, address, false);
    const Picoseconds done =
        dimms_[interleave_.dimm(address)].read(admitted, interleave_.local(address)) +
        jitter_.around(round_trip_);
    counters_.read_time += done - admitted;
    return done;
}

Picoseconds NvmController::write(Picoseconds arrival, uint64_t address)
{
    const Picoseconds admitted = admit(arrival, address, true);
    dimms_[interleave_.dimm(address)].write(admitted, interleave_.local(address));
    return admitted + round_trip_;
}

} // namespace twz
