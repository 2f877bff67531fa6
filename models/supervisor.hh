// What either engine owes the command during a run: marks.jsonl, a count of instructions now and
// then, waiting for input, and noticing that it is time to stop.
//
// Each line of marks.jsonl is one mark. Marks of regions, which may be millions, have only the
// counters that changed since the line before. The last line says why the run stopped.
#pragma once

#include <chrono>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "models/counters.hh"
#include "models/marks.hh"
#include "models/settings.hh"

namespace twz
{

struct Moment {
    uint64_t cycles = 0;
    uint64_t instructions = 0;
    std::vector<std::pair<std::string_view, uint64_t>> counts{}; // always in the same order
};

Moment moment_of(uint64_t cycles, uint64_t instructions, const Counters &counters);

// Whether the command wants the run in that folder to end now
bool stop_requested(const std::string &folder);

// Ends the process, as an exception could not pass through Unicorn's frames.
[[noreturn]] void cannot_write(const std::string &what);

class Supervisor
{
  public:
    // A run that starts from gem5's checkpoint goes on from its earlier marks.
    Supervisor(const std::string &folder, Picoseconds timeout, const std::string &earlier = "");

    void mark(const Mark &mark, const Moment &moment);
    // Gives the reason to stop, or null. Time spent waiting for gdb does not count.
    const char *check_in(uint64_t instructions, double seconds_waited);
    void stop(const std::string &reason, const std::string &detail, uint64_t pc,
              const Moment &moment);

  private:
    using HostClock = std::chrono::steady_clock;

    void write(nlohmann::ordered_json &line, const Moment &moment, bool changes_only);
    void await_input() const;

    std::string folder_;
    std::ofstream marks_;
    std::vector<uint64_t> written_; // each counter's value, as the last line left it
    HostClock::time_point deadline_;
    HostClock::time_point next_progress_;
};

} // namespace twz
