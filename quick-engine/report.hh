// The run's files: what the guest writes, and marks.jsonl, which gem5's run script writes too.
// Marks of regions, which may be millions, have only the counters that changed since the last line.
#pragma once

#include <chrono>
#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "models/counters.hh"
#include "models/settings.hh"

namespace twz::quick
{

struct Moment {
    uint64_t cycles;
    uint64_t instructions;
};

class Report
{
  public:
    using Duration = std::chrono::steady_clock::duration;

    Report(const Settings &settings, const Counters &counters);

    void write_guest_file(const std::string &name, uint64_t offset, const std::string &data);
    std::string read_input(uint64_t offset, uint64_t size) const;
    // `thread` is isa::State::thread.
    void mark(const char *edge, uint64_t item, Moment moment, uint64_t thread = 0);
    // Now and then tells the command how far the run is. Gives the reason to stop, or null.
    const char *check_in(Moment moment, Duration not_counted = {});
    // These end the process: an exception could not pass through Unicorn's frames.
    [[noreturn]] static void cannot_write(const std::string &what);
    [[noreturn]] void stop(const char *reason, const std::string &detail, uint64_t pc,
                           Moment moment);

  private:
    using HostClock = std::chrono::steady_clock;

    void end_line(Moment moment, bool changes_only);
    void await_input() const;

    const Counters &counters_;
    std::string folder_;
    std::ofstream marks_;
    std::vector<uint64_t> written_;          // each counter's value, as the last line left it
    std::map<std::string, int> guest_files_; // descriptors, which stay open to the end
    HostClock::time_point deadline_;
    HostClock::time_point next_progress_;
};

} // namespace twz::quick
