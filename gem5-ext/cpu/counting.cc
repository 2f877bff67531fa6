#include "gem5-ext/cpu/counting.hh"

#include "gem5-ext/compat/stock_counts.hh"
#include "gem5-ext/cpu/bookkeeper.hh"
#include "gem5-ext/cpu/host.hh"

namespace twz::ext
{

void Counting::Group::add(const std::string &name, std::function<uint64_t()> read, uint64_t divisor)
{
    sources_.push_back({sums_.add(name, Unit::Count, ""), std::move(read), divisor});
}

void Counting::Group::add_part(const Counters &part, const std::string &prefix)
{
    for (const Counter &counter : part.all())
        add(counter.name == "cpu.slots" ? "cpu.uops" : prefix + counter.name,
            [&counter] { return counter.value; });
}

void Counting::Group::add_cache(const gem5::BaseCache &cache, const std::string &level)
{
    add(level + ".accesses", [&cache] { return compat::accesses(cache); });
    add(level + ".misses", [&cache] { return compat::misses(cache); });
    add(level + ".miss_cycles", [&cache] { return compat::miss_ticks(cache); }, period_);
}

void Counting::Group::refresh()
{
    for (const Source &source : sources_)
        source.sum = 0;
    for (const Source &source : sources_)
        source.sum += (source.read() + source.carried) / source.divisor;
}

Counting::Counting(const Settings &settings, uint64_t period)
    : period_(period), accounts_(settings, shared().sums_)
{
    shared().period_ = period;
}

Counting::Group &Counting::add_core(Isa &core, PersistUnit &unit)
{
    Group &group = groups_.emplace_back();
    group.period_ = period_;
    cores_.push_back(&core);
    core.keep_account(accounts_.add_core(group.sums_, [&group] { group.refresh(); }), unit.waits);
    const gem5::BaseCPU *cpu = core.thread().getCpuPtr();
    group.add(CoreAccount::instructions, [cpu] { return cpu->totalInsts(); });
    if (!core.pacer)
        group.add("cpu.uops", [cpu] { return cpu->commitStats[0]->numOps.value(); });
    if (const Bookkeeper *keeper = core.bookkeeper.get()) {
        group.add("cpu.branches", [keeper] { return keeper->branches; });
        group.add("cpu.mispredicts", [keeper] { return keeper->mispredicts; });
    }
    return group;
}

void Counting::start(const std::map<std::string, uint64_t> &earlier)
{
    carry(-1); // what warming has counted
    accounts_.resume(gem5::curTick() / period_, earlier);
    for (Isa *core : cores_)
        core->note_ring();
}

void Counting::watch_window(const std::string &log, uint64_t progress, uint64_t marks)
{
    accounts_.progress.logs.emplace_back(log, std::ios::binary);
    accounts_.progress.on_step = [this, progress, marks, ended = false]() mutable {
        const uint64_t total = accounts_.progress.total;
        if (total >= progress * (marks_ >= marks ? 1 : 2) && !std::exchange(ended, true))
            Host::instance().end_run("sampled", "");
    };
}

void Counting::carry(int sign)
{
    for (Group &group : groups_)
        for (Group::Source &source : group.sources_)
            source.carried += sign * source.read();
}

uint64_t Counting::total(const std::string &name)
{
    uint64_t sum = 0;
    for (auto core = groups_.begin() + 1; core != groups_.end(); ++core) {
        const uint64_t &wanted = core->sums_.add(name, Unit::Count, "");
        for (const Group::Source &source : core->sources_)
            sum += &source.sum == &wanted ? source.read() + source.carried : 0;
    }
    return sum;
}

const Moment &Counting::mark(const Mark &mark)
{
    marks_++;
    shared().refresh();
    return accounts_.mark(mark, gem5::curTick() / period_);
}

const Moment &Counting::stop()
{
    for (std::ofstream &log : accounts_.progress.logs)
        if (!log.flush())
            cannot_write("a window's progress");
    shared().refresh();
    return accounts_.stop(gem5::curTick() / period_);
}

} // namespace twz::ext
