#include "quick-engine/memory/caches.hh"

#include <algorithm>

#include "isa/paging.hh"

namespace twz::quick
{
namespace
{

// As in configs/gem5/board.py
constexpr uint8_t accesses_per_mshr = 20;
constexpr Cycle bus_latency = 2; // to the memories and back
// gem5's defaults
constexpr Cycle replay_latency = 13;
constexpr Picoseconds device_latency = 100'000;

// Enough to fill the DIMMs' buffers and their caches of addresses
constexpr uint64_t nvm_uses_kept = (1 << 18) - 1;

// No cache keeps it.
bool is_device(uint64_t line)
{
    return line * line_size - apic_physical < isa::page_size;
}

Arrival arrival(Cycle asked, Cycle time)
{
    return {time, static_cast<uint32_t>(time - asked)};
}

} // namespace

Cache::Cache(const std::string &name, Cause level, Level &below, const Settings &settings,
             Counters &counters)
    : level_(level), below_(below), latency_(settings.number(name + ".latency")),
      lines_(settings.number(name + ".size") / line_size, settings.number(name + ".ways")),
      mshrs_(settings.number(name + ".mshrs")),
      accesses_(counters.add(name + ".accesses", Unit::Count, "reads and writes from above")),
      misses_(counters.add(name + ".misses", Unit::Count, "lines fetched from below")),
      miss_cycles_(counters.add(name + ".miss_cycles", Unit::Cycles, "summed latency of those"))
{
}

void Cache::install(Cycle now, uint64_t line, Line state)
{
    const auto displaced = lines_.insert(line, state);
    if (displaced.valid() && displaced.value.dirty)
        below_.write_back(now, displaced.key);
}

void Cache::block(Cycle from, Cycle until)
{
    const Cycle old_end = blocked_from_ + blocked_for_;
    if (from <= old_end && until >= blocked_from_) {
        from = std::min(from, blocked_from_);
        until = std::max(until, old_end);
    }
    blocked_from_ = from;
    blocked_for_ = until - from;
}

[[gnu::noinline]] Cycle Cache::miss(Cycle now, uint64_t line, bool write)
{
    const Cycle ready = ask_below(now, [&](Cycle start) {
        const Cycle fetched = below_.fetch(start, line);
        miss_cycles_ += fetched - start;
        return fetched;
    });
    misses_++;
    served = {last_miss = below_.source, true};
    if (!is_device(line))
        install(now, line, {arrival(now, ready), now, write, false, last_miss});
    return ready;
}

[[gnu::noinline]] Cycle Cache::join_miss(Cycle now, Line &line)
{
    const Cycle ready = std::max(line.arrival.asked_at(now), now + latency_);
    served.wait = line.source;
    if (++line.waiting == accesses_per_mshr)
        block(now, ready);
    return ready;
}

Cycle Cache::write_back(Cycle now, uint64_t line)
{
    if (Line *present = lines_.find(line))
        present->dirty = true;
    else
        install(now, line, {{}, 0, true});
    return now + latency_;
}

std::vector<Handover::Use> Cache::contents() const
{
    std::vector<Handover::Use> all;
    for (const auto &way : lines_.in_order())
        all.push_back({way.key, way.value.dirty});
    return all;
}

bool Cache::clean(uint64_t line, bool invalidate)
{
    Line *present = lines_.peek(line);
    if (present == nullptr)
        return false;
    const bool dirty = std::exchange(present->dirty, false);
    if (invalidate)
        lines_.erase(line);
    return dirty;
}

void Cache::receive(Cycle now, uint64_t line, Line state)
{
    misses_++;
    accesses_ += level_ != Cause::L1 ? 1 : 0; // the L1's follows
    miss_cycles_ += state.arrival.duration;
    served = {state.source = last_miss = Cause::OtherCores, true};
    lines_.erase(line);
    install(now, line, state);
}

MainMemory::MainMemory(const PhysicalMemory &memory, const Settings &settings, Counters &counters)
    : fast_forwarding(settings.text("run.fast_forward") == "on" || settings.has("host.hand_over")),
      nvm_uses(hands_over(settings) ? nvm_uses_kept : 1), memory_(memory), clock_(settings),
      last_level_latency_(
          settings.number(settings.number("l3.size") != 0 ? "l3.latency" : "l2.latency")),
      dram_(settings, counters), nvm_(settings, counters)
{
}

Picoseconds MainMemory::done(Picoseconds arrival, uint64_t physical, bool write)
{
    if (memory_.in_nvm(physical)) {
        const uint64_t offset = physical - memory_.nvm_base;
        return write ? nvm_.write(arrival, offset) : nvm_.read(arrival, offset);
    }
    if (fast_forwarding)
        return arrival;
    return write ? dram_.write(arrival, physical) : dram_.read(arrival, physical);
}

// The queues serve in order of asking. An access that is earlier than one that asked before it, in
// its own core or another, must pay for their length but not for that lead.
Cycle MainMemory::access(Cycle now, uint64_t line, bool write)
{
    const Picoseconds arrival = clock_.time(now + last_level_latency_ + bus_latency);
    if (is_device(line))
        return fast_forwarding ? now : clock_.cycle(arrival + device_latency);
    if (in_nvm(line))
        nvm_uses.push({line - memory_.nvm_base / line_size, write});
    if (fast_forwarding) {
        skipped_ = done(arrival + skipped_, line * line_size, write) - arrival;
        return now;
    }
    latest_arrival_ = std::max(latest_arrival_, arrival);
    const Picoseconds lead = skipped_ + latest_arrival_ - arrival;
    return clock_.cycle(done(arrival + lead, line * line_size, write) - lead);
}

SharedCaches::SharedCaches(const PhysicalMemory &physical, const Settings &settings,
                           Counters &counters)
    : memory(physical, settings, counters),
      l3(settings.number("l3.size") != 0
             ? std::make_unique<Cache>("l3", Cause::L3, memory, settings, counters)
             : nullptr)
{
}

Caches::Caches(SharedCaches &shared, const Settings &settings, Counters &counters)
    : memory(shared.memory),
      l2("l2", Cause::L2, shared.l3 ? static_cast<Level &>(*shared.l3) : memory, settings,
         counters),
      l1i("l1i", Cause::L1, l2, settings, counters),
      l1d("l1d", Cause::L1, second_, settings, counters),
      first_(*this, l1d, "l1d", settings, counters), second_(*this, l2, "l2", settings, counters),
      shared_(shared), snoop_latency_(settings.number("l2.snoop_latency")),
      snoop_hits_(counters.add("coherence.snoop_hits", Unit::Count,
                               "accesses that waited for another core's cache"))
{
    shared.cores.push_back(this);
}

Caches::Ahead::Ahead(Caches &owner, quick::Cache &cache, const std::string &name,
                     const Settings &settings, Counters &counters)
    : prefetches(counters.add(name + ".prefetches", Unit::Count, "lines that hardware prefetched")),
      owner_(owner), cache_(cache),
      prefetcher_(make_prefetcher(settings.text(name + ".prefetcher")))
{
}

Cycle Caches::Ahead::fetch(Cycle now, uint64_t line)
{
    const Cycle ready = cache_.fetch(now, line);
    source = cache_.source;
    if (!owner_.memory.fast_forwarding)
        observe(now, 0, line * line_size);
    return ready;
}

bool Caches::Ahead::prefetch(uint64_t physical)
{
    const uint64_t line = physical / line_size;
    if (cache_.peek(line) != nullptr || owner_.l1d.peek(line) != nullptr || is_device(line))
        return true;
    if (cache_.room(now_) != now_)
        return false;
    prefetches++;
    if (&cache_ == &owner_.l1d)
        owner_.access_data(now_, line, false);
    else
        owner_.prefetch_second(now_, line);
    return true;
}

void Caches::prefetch_second(Cycle now, uint64_t line)
{
    bool copies = false;
    for (Caches *other : shared_.cores)
        for (Cache *cache : {&other->l1d, &other->l2})
            if (Cache::Line *copy = other != this ? cache->peek(line) : nullptr)
                copies = copy->shared = true;
    if (copies)
        l2.receive(now, line,
                   {arrival(now, now + 2 * l2.latency() + snoop_latency_), now, false, true});
    else
        l2.fetch(now, line);
}

[[gnu::noinline]] void Caches::expect_store(Cycle now, uint64_t line)
{
    if (l1d.peek(line) == nullptr && !is_device(line)) {
        first_.prefetches++;
        access_data(l1d.room(now), line, false);
    }
}

bool Caches::clean(uint64_t line, bool invalidate)
{
    const bool dirty = l1d.clean(line, invalidate);
    return l2.clean(line, invalidate) || dirty;
}

// An owner that is itself waiting for the line passes it on once it has it, so writers queue.
Cycle Caches::supplied_at(Cycle now, uint64_t line, bool write, const Cache::Line &owned) const
{
    const Cycle hop = l2.latency();
    // Outside a race, a longer wait would only be the cores' lag behind each other.
    const Cycle limit = shared_.races.over(line, now) ? never : now + owned.arrival.duration;
    const Cycle written = std::min(limit, owned.written);
    // A load that ran ahead of the write that it has seen was squashed by it, and ran again.
    const Cycle asked = !write && written > now ? written + replay_latency : now;
    return std::max(asked + hop, std::max(written, std::min(limit, owned.arrival.time))) + hop +
           snoop_latency_;
}

// A core that has the line dirty supplies it, and stays its owner unless this is a write. Otherwise
// the answer comes from the shared level, even if all that is needed is the right to write.
[[gnu::noinline]] void Caches::snoop(Cycle now, uint64_t line, bool write)
{
    Cache::Line *own = l1d.peek(line);
    own = own != nullptr ? own : l2.peek(line);
    if (own != nullptr && write)
        own->written = now;
    if (own != nullptr && (!write || (own->dirty && !own->shared)))
        return;
    Cycle supplied = 0;
    bool copies = false;
    for (Caches *other : shared_.cores) {
        for (Cache *cache : {&other->l1d, &other->l2}) {
            Cache::Line *copy = other != this ? cache->peek(line) : nullptr;
            if (copy == nullptr)
                continue;
            copies = copy->shared = true;
            if (copy->dirty)
                supplied = std::max(supplied, supplied_at(now, line, write, *copy));
            if (write) {
                other->losses_[line % losses_.size()] = {line, now};
                cache->clean(line, true);
            }
        }
    }
    if (own != nullptr)
        own->shared = false;
    if (supplied == 0 && !(write && copies))
        return;
    snoop_hits_++;
    shared_.transfers++;
    if (!memory.fast_forwarding)
        shared_.races.note(line, now);
    const Cycle answered = supplied != 0 ? supplied : now + last_level_latency();
    l1d.receive(now, line, {arrival(now, answered), now, write, !write});
    if (own != nullptr || memory.fast_forwarding)
        return;
    l2.receive(now, line, {arrival(now, answered), now, false, !write});
    second_.observe(now, 0, line * line_size);
}

[[gnu::noinline]] Cycle Caches::flush(Cycle now, uint64_t line, bool invalidate)
{
    bool dirty = shared_.l3 && shared_.l3->clean(line, invalidate);
    for (Caches *core : shared_.cores)
        dirty |= core->clean(line, invalidate);
    return l1d.ask_below(now, [&](Cycle start) {
        const Cycle at_memory_bus = start + last_level_latency() + bus_latency;
        const Cycle written = dirty ? memory.write_back(start, line) : at_memory_bus;
        return memory.in_nvm(line) ? written : at_memory_bus; // DRAM has nothing to acknowledge
    });
}

} // namespace twz::quick
