// Gathers a board's counts for models/accounts. twzsim_gem5.counting says which part is whose.
#pragma once

#include "gem5-ext/cpu/isa.hh"
#include "gem5-ext/memory/persist_unit.hh"

namespace twz::ext
{

class Counting
{
  public:
    // The parts of one core, or those that the cores share
    class Group
    {
      public:
        void add_part(const Counters &part, const std::string &prefix);
        void add_cache(const gem5::BaseCache &cache, const std::string &level);

      private:
        friend class Counting;

        struct Source {
            uint64_t &sum;
            std::function<uint64_t()> read;
            uint64_t divisor = 1;
            uint64_t carried = 0; // over resets of gem5's statistics
        };

        void add(const std::string &name, std::function<uint64_t()> read, uint64_t divisor = 1);
        void refresh();

        uint64_t period_ = 1;
        Counters sums_;
        std::vector<Source> sources_;
    };

    Counting(const Settings &settings, uint64_t period);

    Group &shared() { return groups_.front(); }
    Group &add_core(Isa &core, PersistUnit &unit);
    // From nothing, or from the counts of the engine that has handed over
    void start(const std::map<std::string, uint64_t> &earlier);
    // For a window of --sample: logs the progress, and ends the run once there has been that much
    // and that many marks, or else much more progress.
    void watch_window(const std::string &log, uint64_t progress, uint64_t marks);
    // Before a reset of gem5's statistics with 1, and after it with -1
    void carry(int sign);
    // Of the cores, since the start
    uint64_t total(const std::string &name);
    const Moment &mark(const Mark &mark);
    const Moment &stop();

  private:
    uint64_t period_;
    std::deque<Group> groups_{1};
    Accounts accounts_;
    std::vector<Isa *> cores_;
    uint64_t marks_ = 0;
};

} // namespace twz::ext
