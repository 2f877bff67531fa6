#include "quick-engine/persistence/persistency.hh"

#include <algorithm>
#include <set>
#include <utility>

namespace twz::quick
{
namespace
{

// Of a line that is stored to more often without a flush, only so many of its times are tried.
constexpr size_t earliest = 8;
constexpr size_t latest = 72;

constexpr Survivors nothing{-1, -1, -1, -1, -1, -1, -1, -1};

bool cached(const NvmEvent &store)
{
    return store.kind == NvmEvent::Store;
}

} // namespace

void Uncertain::add(const NvmEvent &store)
{
    const uint64_t number = store.offset / line_size;
    if (!cached(store)) {
        cover(number, store.core); // it pushes the line out of the caches
        awaited_.at(store.core).streamed.push_back(number);
    } else if (eadr_) {
        unended_.push_back(number);
    }
    Line &line = lines_[number];
    line.stores.push_back({store, cached(store) ? 0 : 1UL << store.core});
    line.last_stored = ++stores_;
}

// Non-temporal stores wait in their own core's buffers, out of a flush's reach.
bool Uncertain::cover(uint64_t line, unsigned core)
{
    const auto found = lines_.find(line);
    if (found == lines_.end())
        return false;
    bool any = false;
    std::vector<Pending> &stores = found->second.stores;
    for (auto each = stores.rbegin(); each != stores.rend() && (each->fences >> core & 1) == 0;
         ++each) {
        each->fences |= cached(each->store) ? 1UL << core : 0;
        any = true;
    }
    return any;
}

template <class Test>
void Uncertain::settle(uint64_t line, Stores &durable, Test is_durable)
{
    const auto found = lines_.find(line);
    if (found == lines_.end())
        return;
    std::vector<Pending> &stores = found->second.stores;
    std::array<bool, std::tuple_size_v<Survivors>> settled{};
    auto kept = stores.end();
    for (auto each = stores.rbegin(); each != stores.rend(); ++each) {
        if (settled[each->store.word_in_line()])
            continue; // overwritten for good
        if (is_durable(*each)) {
            settled[each->store.word_in_line()] = true;
            durable.push_back(each->store);
        } else {
            *--kept = *each;
        }
    }
    stores.erase(stores.begin(), kept);
    if (stores.empty())
        lines_.erase(found);
}

void Uncertain::settle_streams(unsigned core, Stores &durable)
{
    for (const uint64_t line : std::exchange(awaited_.at(core).streamed, {})) {
        bool behind = false; // one of them; `settle` goes backwards
        settle(line, durable, [&](const Pending &each) {
            behind |= !cached(each.store) && each.store.core == core;
            return behind && (each.fences >> core & 1) != 0;
        });
    }
}

void Uncertain::end_instruction(Stores &durable)
{
    for (const uint64_t line : unended_)
        settle(line, durable, [](const Pending &each) { return cached(each.store); });
    unended_.clear();
}

void Uncertain::apply(const NvmEvent &event, Stores &durable)
{
    if (!continues_instruction(event))
        end_instruction(durable);
    last_ = event;
    const uint64_t line = event.offset / line_size;
    Awaited &awaited = awaited_.at(event.core);
    if (event.kind <= NvmEvent::NonTemporalStore) {
        add(event);
    } else if (event.kind == NvmEvent::Flush) {
        if (cover(line, event.core))
            awaited.flushed.push_back(line);
    } else if (event.kind == NvmEvent::OrderedFlush) {
        settle_streams(event.core, durable);
        settle(line, durable, [](const Pending &each) { return cached(each.store); });
    } else if (event.kind == NvmEvent::Fence) {
        for (std::vector<uint64_t> *lines : {&awaited.streamed, &awaited.flushed}) {
            for (const uint64_t each : *lines)
                settle(each, durable,
                       [&](const Pending &store) { return (store.fences >> event.core & 1) != 0; });
            lines->clear();
        }
    }
}

std::vector<Stores> Uncertain::lines() const
{
    std::vector<std::pair<uint64_t, uint64_t>> order;
    order.reserve(lines_.size());
    for (const auto &[number, line] : lines_)
        order.emplace_back(line.last_stored, number);
    std::sort(order.begin(), order.end());
    std::vector<Stores> found;
    for (const auto &[time, number] : order) {
        Stores &stores = found.emplace_back();
        for (const Pending &each : lines_.at(number).stores)
            stores.push_back(each.store);
    }
    return found;
}

Stores shortened(const Stores &stores)
{
    // A few more stay, since the first of the latest may be passed by its own instruction's.
    constexpr size_t last = latest + nothing.size();
    if (stores.size() <= earliest + last)
        return stores;
    Stores kept(stores.rbegin(), stores.rbegin() + last);
    std::array<bool, nothing.size()> overwritten{};
    for (auto each = stores.rbegin() + last; each != stores.rend() - earliest; ++each) {
        bool &done = overwritten[each->word_in_line()];
        if (!done)
            kept.push_back(*each);
        done |= cached(*each);
    }
    kept.insert(kept.end(), stores.rend() - earliest, stores.rend());
    return {kept.rbegin(), kept.rend()};
}

std::vector<Survivors> outcomes(const Stores &stores)
{
    Survivors prefix = nothing;
    Survivors certain = nothing; // by the time that the prefix's last store persists
    Survivors running = nothing; // that, with the last instruction's cached stores
    std::vector<Survivors> found{nothing};
    std::vector<Survivors> passed;
    for (size_t place = 0; place < stores.size(); place++) {
        const NvmEvent &store = stores[place];
        if (place != 0 && !store.is_with(stores[place - 1]))
            certain = running;
        prefix[store.word_in_line()] = static_cast<int32_t>(place);
        if (cached(store))
            running[store.word_in_line()] = static_cast<int32_t>(place);
        if (place >= earliest && place + latest < stores.size())
            continue;
        found.push_back(prefix);
        for (size_t word = 0; word < prefix.size(); word++) {
            if (prefix[word] != certain[word]) {
                passed.emplace_back(prefix)[word] = certain[word];
                passed.emplace_back(certain)[word] = prefix[word];
            }
        }
    }
    std::set<Survivors> seen(found.begin(), found.end());
    for (const Survivors &each : passed)
        if (seen.insert(each).second)
            found.push_back(each);
    return found;
}

} // namespace twz::quick
