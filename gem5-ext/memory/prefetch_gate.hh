// Stands between a cache and one of gem5's own prefetchers, and makes it take turns with flushes.
#pragma once

#include "gem5-ext/memory/persist_unit.hh"
#include "mem/cache/prefetch/multi.hh"
#include "params/MultiPrefetcher.hh"

namespace twz::ext
{

class PrefetchGate : public Part<gem5::prefetch::Multi>
{
  public:
    PrefetchGate(const gem5::MultiPrefetcherParams &params, const Extras & /*extras*/)
        : Part(params),
          prefetches_(counters_.add("prefetches", Unit::Count, "lines that it let through"))
    {
    }

    // As parameters, these would make a cycle. `unit` is of any core above the cache.
    void guard(const gem5::BaseCache &cache, PersistUnit &unit)
    {
        cache_ = &cache;
        unit_ = &unit;
        unit.mind_prefetches_of(cache);
    }

    gem5::PacketPtr getPacket() override
    {
        std::unique_ptr<gem5::Packet> packet(Multi::getPacket());
        if (!packet || !unit_->admits_prefetch(packet->getBlockAddr(line_size)))
            return nullptr;
        const gem5::Addr line = packet->getBlockAddr(line_size);
        prefetches_ += cache_->inCache(line, false) || cache_->inMissQueue(line, false) ? 0 : 1;
        return packet.release();
    }

  private:
    const gem5::BaseCache *cache_ = nullptr;
    PersistUnit *unit_ = nullptr;
    uint64_t &prefetches_;
};

} // namespace twz::ext
