#include "gem5-ext/compat/stock_counts.hh"

#include "mem/cache/base.hh"

namespace twz::ext::compat
{
namespace
{

using gem5::MemCmd;
using Statistics = gem5::BaseCache::CacheCmdStats;

// Over the commands that gem5 calls demands
uint64_t sum(const gem5::BaseCache &cache, gem5::statistics::Vector Statistics::*statistic)
{
    double total = 0;
    for (const auto command : {MemCmd::ReadReq, MemCmd::WriteReq, MemCmd::WriteLineReq,
                               MemCmd::ReadExReq, MemCmd::ReadCleanReq, MemCmd::ReadSharedReq})
        total += (*cache.stats.cmd[command].*statistic).total();
    return static_cast<uint64_t>(total);
}

} // namespace

uint64_t accesses(const gem5::BaseCache &cache)
{
    return sum(cache, &Statistics::hits) + sum(cache, &Statistics::misses);
}

// In atomic mode there are no MSHRs, and so no merged misses either.
uint64_t misses(const gem5::BaseCache &cache)
{
    return sum(cache, &Statistics::misses) - sum(cache, &Statistics::mshrHits);
}

uint64_t miss_ticks(const gem5::BaseCache &cache)
{
    return sum(cache, &Statistics::mshrMissLatency);
}

} // namespace twz::ext::compat
