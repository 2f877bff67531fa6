// Each region's counters, summed over its passes. Marks may be millions, so they carry none.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "models/marks.hh"

namespace twz
{

using Counts = std::vector<std::pair<std::string_view, uint64_t>>; // always in the same order

class RegionSums
{
  public:
    // The sum is of all ends less all begins, however they pair up.
    void mark(const Mark &mark, const Counts &counts)
    {
        std::vector<uint64_t> &sums = sums_[mark.name];
        sums.resize(counts.size());
        const bool droppable = mark.name == M5Regions::statistics_name;
        if (droppable && mark.edge == "begin")
            begun_ = counts;
        const Counts &used = mark.edge == "drop" ? begun_ : counts;
        const uint64_t sign = mark.edge == "begin" ? -1UL : 1;
        for (size_t place = 0; place < used.size(); place++)
            sums[place] += sign * used[place].second;
    }

    const std::map<std::string, std::vector<uint64_t>> &all() const { return sums_; }

  private:
    std::map<std::string, std::vector<uint64_t>> sums_;
    Counts begun_;
};

} // namespace twz
