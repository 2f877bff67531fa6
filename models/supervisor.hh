// What either engine owes the command during a run: marks.jsonl, a count of instructions now and
// then, waiting for input, and noticing that it is time to stop.
//
// Each line of marks.jsonl is one mark. Marks of regions, which may be millions, have no counters.
// The last line says why the run stopped, and has the sums of each region's counters.
#pragma once

#include <chrono>
#include <fstream>
#include <string>

#include <nlohmann/json_fwd.hpp>

#include "models/counters.hh"
#include "models/region_sums.hh"
#include "models/settings.hh"

namespace twz
{

struct Moment {
    uint64_t cycles = 0;
    uint64_t instructions = 0;
    Counts counts{};
};

Moment moment_of(uint64_t cycles, uint64_t instructions, const Counters &counters);

// Whether the command wants the run in that folder to end now
bool stop_requested(const std::string &folder);

// Ends the process, as an exception could not pass through Unicorn's frames.
[[noreturn]] void cannot_write(const std::string &what);

class Supervisor
{
  public:
    // A run that is handed over goes on from its earlier marks.
    Supervisor(const std::string &folder, Picoseconds timeout, const std::string &earlier = "");

    void mark(const Mark &mark, const Moment &moment);
    // Gives the reason to stop, or null. Time spent waiting for gdb does not count.
    const char *check_in(uint64_t instructions, double seconds_waited);
    void stop(const std::string &reason, const std::string &detail, uint64_t pc,
              const Moment &moment);

  private:
    using HostClock = std::chrono::steady_clock;

    void write(nlohmann::ordered_json &line, const Moment &moment, bool with_counters);
    void await_input() const;

    std::string folder_;
    std::ofstream marks_;
    RegionSums regions_;
    HostClock::time_point deadline_;
    HostClock::time_point next_progress_;
};

} // namespace twz
