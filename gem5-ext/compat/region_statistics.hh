// gem5's own statistics for each region. gem5 has one set, which cannot serve regions that overlap
// or recur. So what each pass adds to the raw counts is summed here. To write a region, the sums
// stand in for the counts for a moment, and gem5 works out its formulas from them.
#pragma once

#include <map>
#include <string>
#include <valarray>
#include <vector>

namespace gem5::statistics
{
class AvgStor;
class DistStor;
class Group;
class Info;
class Value;
} // namespace gem5::statistics

namespace twz::ext::compat
{

class RegionStatistics
{
  public:
    RegionStatistics();

    void mark(const std::string &edge, const std::string &region);
    // Around a reset of gem5's counts
    void before_reset() { carried_ = read(); }
    void after_reset();
    // False if it has no pass
    bool has(const std::string &region) const { return sums_.count(region) != 0; }
    std::string text(const std::string &region);

  private:
    using Reading = std::valarray<double>; // of counts_, averages_ and values_, and then the tick

    void find(const gem5::statistics::Group &group);
    void add(gem5::statistics::Info &info);
    void add(gem5::statistics::DistStor &storage);
    Reading raw() const;
    Reading read() const { return raw() + carried_; }

    std::vector<double *> counts_;
    std::vector<gem5::statistics::AvgStor *> averages_;
    std::vector<gem5::statistics::Value *> values_;
    std::vector<double *> extremes_;                // no difference gives these
    std::vector<gem5::statistics::Info *> unknown_; // nor these
    Reading carried_;                               // over resets
    std::map<std::string, std::vector<Reading>> begun_;
    std::map<std::string, Reading> sums_;
};

} // namespace twz::ext::compat
