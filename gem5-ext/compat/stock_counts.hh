// The statistics of gem5's caches that twzsim has as counters. They are read at each change of
// ring, and gem5's formulas would be too slow for that.
#pragma once

#include <cstdint>

namespace gem5
{
class BaseCache;
} // namespace gem5

namespace twz::ext::compat
{

uint64_t accesses(const gem5::BaseCache &cache);
// Without those that joined another
uint64_t misses(const gem5::BaseCache &cache);
uint64_t miss_ticks(const gem5::BaseCache &cache);

} // namespace twz::ext::compat
