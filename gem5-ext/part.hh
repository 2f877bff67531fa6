// What all the plug-in's SimObjects share: their own parameters, and counters as gem5 statistics.
#pragma once

#include <list>
#include <map>
#include <string>

#include "base/statistics.hh"
#include "models/counters.hh"
#include "models/settings.hh"
#include "sim/sim_object.hh"

namespace twz::ext
{

// The parameters that a Python class adds to those of its stock base
struct Extras {
    Settings settings;
    std::map<std::string, gem5::SimObject *> objects;

    template <class T>
    T &object(const std::string &name) const
    {
        T *found = dynamic_cast<T *>(objects.at(name));
        fatal_if(found == nullptr, "parameter %s names an object of the wrong kind", name);
        return *found;
    }
};

template <class Base>
class Part : public Base
{
  public:
    using Base::Base;

    // Since the start of the simulation, whatever statistics resets came between
    const Counters &counters() const { return counters_; }

    void regStats() override
    {
        Base::regStats();
        for (const Counter &counter : counters_.all())
            statistics_.emplace_back(this, counter);
    }

    void resetStats() override
    {
        Base::resetStats();
        for (Statistic &each : statistics_)
            each.at_reset = each.counter.value;
    }

  protected:
    Counters counters_;

  private:
    struct Statistic {
        Statistic(gem5::statistics::Group *group, const Counter &source)
            : counter(source),
              value(group, source.name.c_str(), unit_of(source.unit), source.description.c_str())
        {
            value.method(this, &Statistic::since_reset);
        }

        double since_reset() const { return static_cast<double>(counter.value - at_reset); }

        const Counter &counter;
        uint64_t at_reset = 0;
        gem5::statistics::Value value;
    };

    static const gem5::statistics::units::Base *unit_of(Unit unit)
    {
        namespace units = gem5::statistics::units;
        switch (unit) {
        case Unit::Bytes:
            return units::Byte::get();
        case Unit::Cycles:
            return units::Cycle::get();
        case Unit::Picoseconds:
            return units::Tick::get(); // twzsim_gem5 insists on gem5's default tick
        default:
            return units::Count::get();
        }
    }

    std::list<Statistic> statistics_;
};

} // namespace twz::ext
