// When an access completes. The caches hold only tags; data always comes from PhysicalMemory.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "models/counters.hh"
#include "models/lru_table.hh"
#include "models/nvm_controller.hh"
#include "quick-engine/clock.hh"
#include "quick-engine/physical_memory.hh"

namespace twz::quick
{

// Latencies count from the core, so a level that misses adds nothing of its own.
class Level
{
  public:
    virtual ~Level() = default;
    virtual Cycle fetch(Cycle now, uint64_t line) = 0;
    virtual Cycle write_back(Cycle now, uint64_t line) = 0;
};

class Cache final : public Level
{
  public:
    Cache(const std::string &name, Level &below, const Settings &settings, Counters &counters);

    Cycle access(Cycle now, uint64_t line, bool write);
    Cycle fetch(Cycle now, uint64_t line) override { return access(now, line, false); }
    Cycle write_back(Cycle now, uint64_t line) override;
    // Whether the line was dirty
    bool clean(uint64_t line, bool invalidate);
    bool holds(uint64_t line, bool dirty);
    // From another core's cache
    void receive(Cycle now, uint64_t line, Cycle ready);
    Cycle latency() const { return latency_; }

  private:
    struct Line {
        Cycle ready;
        bool dirty;
    };

    void install(Cycle now, uint64_t line, Line state);

    Level &below_;
    Cycle latency_;
    LruTable<Line> lines_;
    std::vector<Cycle> mshr_free_;
    uint64_t &misses_;
    uint64_t &miss_cycles_;
};

class MainMemory final : public Level
{
  public:
    MainMemory(const PhysicalMemory &memory, const Settings &settings, Counters &counters);

    Cycle fetch(Cycle now, uint64_t line) override { return access(now, line, false); }
    Cycle write_back(Cycle now, uint64_t line) override { return access(now, line, true); }
    bool in_nvm(uint64_t line) const { return memory_.in_nvm(line * line_size); }
    // The accesses that follow are this core's.
    void serve(unsigned core);

    // Accesses then take no time, but leave their traces in the NVM's buffers and counters.
    bool fast_forwarding;

  private:
    Cycle access(Cycle now, uint64_t line, bool write);
    Picoseconds done(Picoseconds arrival, uint64_t physical, bool write);

    const PhysicalMemory &memory_;
    Clock clock_;
    Cycle last_level_latency_;
    Picoseconds dram_latency_;
    Picoseconds dram_line_time_;
    Picoseconds dram_free_ = 0;
    NvmController nvm_;
    std::vector<Picoseconds> latest_arrival_; // by core
    unsigned core_ = 0;
    Picoseconds others_latest_ = 0;
    Picoseconds skipped_ = 0; // by which fast-forwarding has put the memories' clock ahead
};

class Caches;

struct SharedCaches {
    SharedCaches(const PhysicalMemory &physical, const Settings &settings, Counters &counters);

    MainMemory memory;
    std::unique_ptr<Cache> l3;
    std::vector<Caches *> cores;
};

// One core's. A line that is dirty in an L1 is in no other core's data caches. Fetches and page
// walks do not look into other cores.
class Caches
{
  public:
    Caches(SharedCaches &shared, const Settings &settings, Counters &counters);

    Cycle access_data(Cycle now, uint64_t line, bool write)
    {
        const Cycle granted = shared_.cores.size() == 1 ? now : snoop(now, line, write);
        return std::max(granted, l1d.access(now, line, write));
    }
    // When the line is in the persistence domain, whichever core had it
    Cycle flush(Cycle now, uint64_t line, bool invalidate);

    MainMemory &memory;
    Cache l2;
    Cache l1i;
    Cache l1d;

  private:
    Cycle snoop(Cycle now, uint64_t line, bool write);
    bool clean(uint64_t line, bool invalidate);
    Cycle last_level_latency() const { return (shared_.l3 ? *shared_.l3 : l2).latency(); }

    SharedCaches &shared_;
    uint64_t &snoop_hits_;
};

} // namespace twz::quick
