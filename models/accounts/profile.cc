#include "models/accounts/profile.hh"

#include <nlohmann/json.hpp>
#include <twz/m5ops.h>

namespace twz
{
namespace
{

void add(CoreProfile::Tally &sum, const CoreProfile::Tally &more, uint64_t times)
{
    sum.instructions += times * more.instructions;
    for (size_t kind = 0; kind < miss_names.size(); kind++)
        sum.misses[kind] += times * more.misses[kind];
}

} // namespace

CoreProfile &Profile::add_core(Ledger &ledger)
{
    return cores_.emplace_back(cores_.size(), ledger, places, timeline_);
}

// As CoreAccount does with the stack. Settling leaves at least one tally.
void Profile::share_out(Sums &sums, const CoreProfile::Tallies &tallies, uint64_t elapsed,
                        uint64_t times)
{
    uint64_t slots = 0;
    for (const auto &each : tallies.used)
        slots += each.second.slots;
    const auto cycles = static_cast<double>(elapsed * times);
    if (slots == 0)
        sums[tallies.used.back().first].cycles += cycles;
    const double scale = slots == 0 ? 0 : cycles / static_cast<double>(slots);
    for (const auto &[number, tally] : tallies.used) {
        Sum &sum = sums[number];
        sum.cycles += scale * static_cast<double>(tally.slots);
        add(sum.counts, tally, times);
    }
}

void Profile::move(Sums &from, Sums &to)
{
    for (const auto &[number, more] : from) {
        Sum &sum = to[number];
        sum.cycles += more.cycles;
        add(sum.counts, more.counts, 1);
    }
}

void Profile::pass(Region &region, const std::string &edge)
{
    if (edge == "begin") {
        if (region.open++ == 0)
            open_.push_back(&region);
        return;
    }
    if (edge == "end") {
        move(region.pending.sites, region.total.sites);
        move(region.pending.paths, region.total.paths);
    }
    region.pending = {};
    if (region.open == 0)
        return;
    if (--region.open == 0)
        open_.erase(std::find(open_.begin(), open_.end(), &region));
}

void Profile::mark(const Mark &mark, uint64_t now, uint64_t elapsed)
{
    for (CoreProfile &core : cores_) {
        core.settle();
        for (Region *region : open_) {
            share_out(region->pending.sites, core.sites, elapsed, region->open);
            share_out(region->pending.paths, core.paths, elapsed, region->open);
        }
        core.sites.clear();
        core.paths.clear();
    }
    if (mark.item == TWZ_WORK_REGION) {
        if (regions_.empty() && program_.open != 0) // it stands in only for want of regions
            pass(program_, "drop");
        pass(regions_[mark.name], mark.edge);
    } else if (mark.item == TWZ_WORK_PROGRAM) {
        pass(program_, mark.edge);
    }
    const bool starts = mark.item == TWZ_WORK_PROGRAM || mark.item == TWZ_WORK_SETUP_DONE;
    if (starts && !std::exchange(timeline_.recording, true))
        for (CoreProfile &core : cores_)
            core.announce(now);
}

bool Profile::write()
{
    using Json = nlohmann::json;
    const auto listed = [](const Sums &sums) {
        Json lines = Json::array();
        for (const auto &[number, sum] : std::map(sums.begin(), sums.end()))
            lines.push_back({number, sum.cycles, sum.counts.instructions, sum.counts.misses});
        return lines;
    };
    Json all{{"sites", places.sites}, {"misses", miss_names}};
    for (const CodePlaces::Path &path : places.paths)
        all["paths"].push_back({path.caller, path.site});
    const auto append = [&](const Json &name, const Sheet &sheet) {
        all["regions"].push_back(
            {{"name", name}, {"sites", listed(sheet.sites)}, {"paths", listed(sheet.paths)}});
    };
    if (program_.open != 0) // a power cut
        pass(program_, "end");
    append(nullptr, program_.total);
    for (const auto &[name, region] : regions_)
        append(name, region.total);
    std::ofstream file(folder_ + "/profile.raw");
    file << all.dump(-1, ' ', false, Json::error_handler_t::replace);
    return file.flush() && timeline_.written() && places.code.write(folder_ + "/code.pages");
}

} // namespace twz
