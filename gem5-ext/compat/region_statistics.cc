#include "gem5-ext/compat/region_statistics.hh"

#include <list>
#include <sstream>

#include "base/statistics.hh"
#include "base/stats/text.hh"
#include "sim/root.hh"

namespace twz::ext::compat
{
namespace
{

namespace stats = gem5::statistics;

template <class Statistic, template <class> class Proxy>
Statistic *as(stats::Info &info)
{
    auto *proxy = dynamic_cast<Proxy<Statistic> *>(&info);
    return proxy != nullptr ? &proxy->s : nullptr;
}

// Sets variables until it ends.
template <class T>
class Borrowed
{
  public:
    Borrowed() = default;
    Borrowed(const Borrowed &) = delete;
    Borrowed &operator=(const Borrowed &) = delete;
    ~Borrowed()
    {
        for (const auto &[place, value] : saved_)
            *place = value;
    }

    void set(T &place, T value) { saved_.emplace_back(&place, std::exchange(place, value)); }

  private:
    std::vector<std::pair<T *, T>> saved_;
};

void prepare(const stats::Group &group)
{
    for (stats::Info *info : group.getStats())
        info->prepare();
    for (const auto &[name, inner] : group.getStatGroups())
        prepare(*inner);
}

void print(const stats::Group &group, const std::vector<stats::Info *> &but, stats::Text &text)
{
    for (stats::Info *info : group.getStats())
        if (std::count(but.begin(), but.end(), info) == 0)
            info->visit(text);
    for (const auto &[name, inner] : group.getStatGroups()) {
        text.beginGroup(name.c_str());
        print(*inner, but, text);
        text.endGroup();
    }
}

} // namespace

RegionStatistics::RegionStatistics()
{
    find(*gem5::Root::root());
    for (stats::Info *ungrouped : stats::statsList()) // some formulas use these
        add(*ungrouped);
    carried_.resize(raw().size());
}

void RegionStatistics::find(const stats::Group &group)
{
    for (stats::Info *info : group.getStats())
        add(*info);
    for (const auto &[name, inner] : group.getStatGroups())
        find(*inner);
}

void RegionStatistics::add(stats::DistStor &storage)
{
    counts_.insert(counts_.end(), {&storage.underflow, &storage.overflow, &storage.sum,
                                   &storage.squares, &storage.samples});
    for (double &bucket : storage.cvec)
        counts_.push_back(&bucket);
    extremes_.insert(extremes_.end(), {&storage.min_val, &storage.max_val});
}

void RegionStatistics::add(stats::Info &info)
{
    using namespace stats;
    const bool constant = info.name == "simFreq" || info.name == "clock" || info.name == "voltage";
    if (constant || dynamic_cast<FormulaInfo *>(&info) != nullptr)
        return;
    if (auto *scalar = as<Scalar, ScalarInfoProxy>(info)) {
        counts_.push_back(&scalar->data()->data);
    } else if (auto *vector = as<Vector, VectorInfoProxy>(info)) {
        for (StatStor *each : vector->storage)
            counts_.push_back(&each->data);
    } else if (auto *table = as<Vector2d, Vector2dInfoProxy>(info)) {
        for (StatStor *each : table->storage)
            counts_.push_back(&each->data);
    } else if (auto *average = as<Average, ScalarInfoProxy>(info)) {
        averages_.push_back(average->data());
    } else if (auto *averages = as<AverageVector, VectorInfoProxy>(info)) {
        averages_.insert(averages_.end(), averages->storage.begin(), averages->storage.end());
    } else if (auto *distribution = as<Distribution, DistInfoProxy>(info)) {
        add(*distribution->data());
    } else if (auto *distributions = as<VectorDistribution, VectorDistInfoProxy>(info)) {
        for (DistStor *each : distributions->storage)
            add(*each);
    } else if (auto *value = as<Value, ScalarInfoProxy>(info);
               value != nullptr && info.name != "finalTick" && info.name != "hostMemory") {
        values_.push_back(value);
    } else {
        unknown_.push_back(&info);
    }
}

RegionStatistics::Reading RegionStatistics::raw() const
{
    Reading reading(counts_.size() + averages_.size() + values_.size() + 1);
    double *next = &reading[0];
    for (const double *count : counts_)
        *next++ = *count;
    for (const stats::AvgStor *each : averages_)
        *next++ = each->total + each->current * static_cast<double>(gem5::curTick() - each->last);
    for (stats::Value *value : values_)
        *next++ = value->result();
    *next = static_cast<double>(gem5::curTick());
    return reading;
}

void RegionStatistics::after_reset()
{
    carried_ -= raw();
}

// The sum does not depend on which end goes with which begin.
void RegionStatistics::mark(const std::string &edge, const std::string &region)
{
    std::vector<Reading> &begun = begun_[region];
    if (edge == "begin")
        begun.push_back(read());
    if (edge == "begin" || begun.empty())
        return;
    if (edge == "end")
        sums_.try_emplace(region, carried_.size()).first->second += read() - begun.back();
    begun.pop_back();
}

std::string RegionStatistics::text(const std::string &region)
{
    Reading &sums = sums_.at(region);
    const auto ticks = static_cast<gem5::Tick>(std::max(sums[sums.size() - 1], 1.0));
    std::list<stats::ValueProxy<double>> stand_ins;
    Borrowed<double> numbers;
    Borrowed<stats::AvgStor> averages;
    Borrowed<stats::ProxyInfo *> functions;
    double *next = &sums[0];
    for (double *count : counts_)
        numbers.set(*count, *next++);
    for (double *extreme : extremes_)
        numbers.set(*extreme, NAN);
    for (stats::AvgStor *each : averages_) {
        stats::AvgStor over_passes = *each;
        over_passes.total = *next++;
        over_passes.current = 0;
        over_passes.last = gem5::curTick();
        over_passes.lastReset = gem5::curTick() + 1 - ticks;
        averages.set(*each, over_passes);
    }
    for (stats::Value *value : values_)
        functions.set(value->proxy, &stand_ins.emplace_back(*next++));

    std::ostringstream stream;
    stats::Text output(stream);
    output.descriptions = output.enableUnits = output.spaces = true;
    prepare(*gem5::Root::root());
    output.begin();
    print(*gem5::Root::root(), unknown_, output);
    output.end();
    return stream.str();
}

} // namespace twz::ext::compat
