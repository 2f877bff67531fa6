#include "quick-engine/persistence/power_cut.hh"

#include <algorithm>
#include <cstring>
#include <random>

#include "models/nvm_dimm.hh"
#include "models/page_file.hh"

namespace twz::quick
{

PowerCut::PowerCut(const Settings &settings)
    : durable_(settings.number("nvm.size"), settings.text("host.nvm_image")),
      awaiting_fence_(settings.number("cpu.cores")), eadr_(settings.text("nvm.domain") == "eadr"),
      seed_(settings.number("host.cut_seed"))
{
    if (settings.has("host.nvm_pages"))
        for (const uint64_t offset : load_pages(settings.text("host.nvm_pages"), durable_))
            pages_.insert(offset);
    if (settings.has("host.cut_pc")) {
        pc_ = settings.number("host.cut_pc");
        events_left_ = settings.number("host.cut_event");
    }
}

void PowerCut::keep(uint64_t offset, uint64_t value)
{
    std::memcpy(durable_.data() + offset, &value, sizeof value);
    if (const uint64_t page = offset - offset % isa::page_size; page != last_page_)
        pages_.insert(last_page_ = page);
}

void PowerCut::settle(Line &line, uint64_t total)
{
    if (total <= line.settled)
        return;
    const auto end = line.stores.begin() + static_cast<ptrdiff_t>(total - line.settled);
    for (auto store = line.stores.begin(); store != end; ++store)
        keep(store->first, store->second);
    line.stores.erase(line.stores.begin(), end);
    line.settled = total;
}

bool PowerCut::record(unsigned core, const NvmEvent &event)
{
    if (event.pc == pc_ && events_left_ != 0) {
        events_left_--;
        if (events_left_ == 0)
            return false;
    }
    const bool store = event.kind <= NvmEvent::NonTemporalStore;
    if (eadr_) {
        if (store)
            keep(event.offset, event.value);
    } else if (event.kind == NvmEvent::Fence) {
        for (const auto &[line, total] : awaiting_fence_[core])
            settle(*line, total);
        awaiting_fence_[core].clear();
    } else {
        Line &line = lines_[event.offset / line_size];
        if (store)
            line.stores.emplace_back(event.offset, event.value);
        if (event.kind == NvmEvent::OrderedFlush)
            settle(line, line.settled + line.stores.size());
        else if (event.kind != NvmEvent::Store)
            awaiting_fence_[core].emplace_back(&line, line.settled + line.stores.size());
    }
    return true;
}

bool PowerCut::save(const std::string &folder)
{
    std::map<uint64_t, Line *> uncertain;
    for (auto &[number, line] : lines_)
        if (!line.stores.empty())
            uncertain[number] = &line;
    // A bug may need nearly all lines lost, or nearly none.
    std::mt19937_64 generator(seed_);
    constexpr uint64_t percents[] = {0, 5, 50, 50, 95};
    const uint64_t percent = percents[generator() % std::size(percents)];
    for (const auto &[number, line] : uncertain) {
        const uint64_t count = line->stores.size();
        const bool torn = percent != 0 && generator() % 4 == 0;
        const uint64_t kept =
            torn ? generator() % (count + 1) : count * (generator() % 100 < percent);
        settle(*line, line->settled + kept);
        lost_ += count - kept;
    }
    PageFile file(folder + "/nvm.pages");
    for (const uint64_t page : pages_)
        file.add(page, durable_.data() + page);
    return file.written();
}

} // namespace twz::quick
