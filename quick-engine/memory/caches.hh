// When an access completes. The caches hold only tags; data always comes from PhysicalMemory.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "models/counters.hh"
#include "models/dram.hh"
#include "models/handover.hh"
#include "models/lru_table.hh"
#include "models/nvm_controller.hh"
#include "models/prefetcher.hh"
#include "quick-engine/clock.hh"
#include "quick-engine/memory/physical_memory.hh"
#include "quick-engine/memory/races.hh"
#include "quick-engine/memory/resources.hh"

namespace twz::quick
{

constexpr uint64_t no_line = ~0UL;

// Latencies count from the core, so a level that misses adds nothing of its own.
class Level
{
  public:
    virtual ~Level() = default;
    virtual Cycle fetch(Cycle now, uint64_t line) = 0;
    virtual Cycle write_back(Cycle now, uint64_t line) = 0;

    Cause source = Cause::L1; // of the line of the last fetch
};

class Cache final : public Level
{
  public:
    struct Line {
        Arrival arrival;
        Cycle written = 0; // kept only with several cores
        bool dirty = false;
        bool shared = false; // other cores may have it, so a write must ask first
        Cause source = Cause::L1;
        uint8_t waiting = 1; // accesses that have waited for its arrival
    };

    Cache(const std::string &name, Cause level, Level &below, const Settings &settings,
          Counters &counters);

    Cycle access(Cycle now, uint64_t line, bool write)
    {
        now = unblocked(now);
        accesses_++;
        Line *present = lines_.find(line);
        if (present == nullptr)
            return miss(now, line, write);
        present->dirty |= write;
        return present->arrival.time > now + latency_ ? join_miss(now, *present) : now + latency_;
    }

    Cycle unblocked(Cycle now) const
    {
        return now - blocked_from_ < blocked_for_ ? blocked_from_ + blocked_for_ : now;
    }
    // From when a miss would leave an MSHR free
    Cycle room(Cycle now) const
    {
        const Places::Turn turn = mshrs_.wait(now);
        return std::max(turn.start, turn.full_until);
    }

    Cycle fetch(Cycle now, uint64_t line) override
    {
        served = {level_};
        const Cycle ready = access(now, line, false);
        source = served.wait;
        return ready;
    }
    Cycle write_back(Cycle now, uint64_t line) override;
    // Whether the line was dirty
    bool clean(uint64_t line, bool invalidate);
    Line *peek(uint64_t line) { return lines_.peek(line); }
    // Holds an MSHR from when one is free until the time that `request` gives for that start.
    template <class Request>
    Cycle ask_below(Cycle now, Request request)
    {
        const auto [start, full_until] = mshrs_.wait(now);
        const Cycle answered = request(start);
        mshrs_.hold(start, answered);
        if (full_until != 0)
            block(start, std::min(full_until, answered));
        return answered;
    }

    // A miss that another cache answers
    void receive(Cycle now, uint64_t line, Line state);
    Cycle latency() const { return latency_; }
    std::vector<Handover::Use> contents() const;

    Served served;               // of the last access that did not simply hit
    Cause last_miss = Cause::L2; // what any that it refuses waits for

  private:
    void install(Cycle now, uint64_t line, Line state);
    Cycle miss(Cycle now, uint64_t line, bool write);
    Cycle join_miss(Cycle now, Line &line);
    void block(Cycle from, Cycle until);

    Cause level_;
    Level &below_;
    Cycle latency_;
    LruTable<Line> lines_;
    Places mshrs_;
    // gem5's caches refuse even hits while their MSHRs, or one MSHR's list of accesses, are full.
    Cycle blocked_from_ = 0;
    Cycle blocked_for_ = 0;
    uint64_t &accesses_;
    uint64_t &misses_;
    uint64_t &miss_cycles_;
};

class MainMemory final : public Level
{
  public:
    MainMemory(const PhysicalMemory &memory, const Settings &settings, Counters &counters);

    Cycle fetch(Cycle now, uint64_t line) override
    {
        source = kind_of(line);
        return access(now, line, false);
    }
    Cycle write_back(Cycle now, uint64_t line) override { return access(now, line, true); }
    Cause kind_of(uint64_t line) const { return in_nvm(line) ? Cause::Nvm : Cause::Dram; }
    bool in_nvm(uint64_t line) const { return memory_.in_nvm(line * line_size); }

    // Accesses then take no time, but leave their traces in the NVM's buffers and counters.
    bool fast_forwarding;
    History<Handover::Use> nvm_uses;

  private:
    Cycle access(Cycle now, uint64_t line, bool write);
    Picoseconds done(Picoseconds arrival, uint64_t physical, bool write);

    const PhysicalMemory &memory_;
    Clock clock_;
    Cycle last_level_latency_;
    Dram dram_;
    NvmController nvm_;
    Picoseconds latest_arrival_ = 0;
    Picoseconds skipped_ = 0; // by which fast-forwarding has put the memories' clock ahead
};

class Caches;

struct SharedCaches {
    SharedCaches(const PhysicalMemory &physical, const Settings &settings, Counters &counters);

    MainMemory memory;
    std::unique_ptr<Cache> l3;
    std::vector<Caches *> cores;
    Races races;
    uint64_t transfers = 0; // of lines between cores
};

// One core's. Between cores, the protocol is MOESI, as in gem5. Fetches and page walks do not look
// into other cores.
class Caches
{
  public:
    Caches(SharedCaches &shared, const Settings &settings, Counters &counters);

    Cycle access_data(Cycle now, uint64_t line, bool write)
    {
        if (shared_.cores.size() > 1)
            snoop(now, line, write);
        return l1d.access(now, line, write);
    }
    // The same, for the program
    Cycle demand(Cycle now, uint64_t line, bool write, Served &served)
    {
        l1d.served = {};
        const Cycle ready = access_data(now, line, write);
        if (ready > now + l1d.latency())
            served = l1d.served.wait != Cause::L1 ? l1d.served : Served{l1d.last_miss};
        return ready;
    }
    // One that the L1's prefetcher sees
    Cycle load(Cycle now, uint64_t pc, uint64_t physical, Served &served)
    {
        const Cycle ready = demand(now, physical / line_size, false, served);
        first_.observe(now, pc, physical);
        return ready;
    }
    // A core runs only when its stores have left, so its loads may lie before another core's write
    // that has already taken the line.
    bool still_had(uint64_t line, Cycle then, Cycle stores_done)
    {
        if (shared_.cores.size() == 1)
            return false;
        const Loss &loss = losses_[line % losses_.size()];
        return loss.line == line && then + l2.latency() < loss.time && loss.time <= stores_done &&
               l1d.peek(line) == nullptr;
    }
    // For a store that waits behind a miss
    void expect_store(Cycle now, uint64_t line);
    Cycle last_level_latency() const { return (shared_.l3 ? *shared_.l3 : l2).latency(); }
    // When the line is in the persistence domain, whichever core had it
    Cycle flush(Cycle now, uint64_t line, bool invalidate);

    MainMemory &memory;
    Cache l2;
    Cache l1i;
    Cache l1d;

  private:
    // A cache's prefetcher. The L2's also lies between that cache and the L1D.
    class Ahead final : public Level, Prefetcher::Cache
    {
      public:
        Ahead(Caches &owner, quick::Cache &cache, const std::string &name, const Settings &settings,
              Counters &counters);

        void observe(Cycle now, uint64_t pc, uint64_t physical)
        {
            now_ = now;
            if (prefetcher_ != nullptr)
                prefetcher_->observe(pc, physical, *this);
        }
        Cycle fetch(Cycle now, uint64_t line) override;
        Cycle write_back(Cycle now, uint64_t line) override { return cache_.write_back(now, line); }

        uint64_t &prefetches;

      private:
        bool prefetch(uint64_t physical) override;

        Caches &owner_;
        quick::Cache &cache_;
        std::unique_ptr<Prefetcher> prefetcher_;
        Cycle now_ = 0;
    };

    struct Loss {
        uint64_t line = no_line;
        Cycle time = 0;
    };

    void prefetch_second(Cycle now, uint64_t line);
    void snoop(Cycle now, uint64_t line, bool write);
    Cycle supplied_at(Cycle now, uint64_t line, bool write, const Cache::Line &owned) const;
    bool clean(uint64_t line, bool invalidate);

    Ahead first_;
    Ahead second_;
    SharedCaches &shared_;
    std::array<Loss, 61> losses_{};
    Cycle snoop_latency_;
    uint64_t &snoop_hits_;
};

} // namespace twz::quick
