#include "quick-engine/caches.hh"

#include <algorithm>

namespace twz::quick
{

Cache::Cache(const std::string &name, Level &below, const Settings &settings, Counters &counters)
    : below_(below), latency_(settings.number(name + ".latency")),
      lines_(settings.number(name + ".size") / line_size, settings.number(name + ".ways")),
      mshr_free_(settings.number(name + ".mshrs")),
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

Cycle Cache::access(Cycle now, uint64_t line, bool write)
{
    if (Line *present = lines_.find(line)) {
        present->dirty |= write;
        return std::max(now + latency_, present->ready);
    }
    Cycle &mshr = *std::min_element(mshr_free_.begin(), mshr_free_.end());
    const Cycle ready = mshr = below_.fetch(std::max(now, mshr), line);
    misses_++;
    miss_cycles_ += ready - now;
    install(now, line, {ready, write});
    return ready;
}

Cycle Cache::write_back(Cycle now, uint64_t line)
{
    if (Line *present = lines_.find(line))
        present->dirty = true;
    else
        install(now, line, {now, true});
    return now + latency_;
}

bool Cache::clean(uint64_t line, bool invalidate)
{
    auto *way = lines_.peek(line);
    if (way == nullptr)
        return false;
    const bool dirty = std::exchange(way->value.dirty, false);
    if (invalidate)
        lines_.erase(line);
    return dirty;
}

bool Cache::holds(uint64_t line, bool dirty)
{
    const auto *way = lines_.peek(line);
    return way != nullptr && (way->value.dirty || !dirty);
}

void Cache::receive(Cycle now, uint64_t line, Cycle ready)
{
    lines_.erase(line);
    install(now, line, {ready, true});
}

MainMemory::MainMemory(const PhysicalMemory &memory, const Settings &settings, Counters &counters)
    : fast_forwarding(settings.text("run.fast_forward") == "on"), memory_(memory), clock_(settings),
      last_level_latency_(
          settings.number(settings.number("l3.size") != 0 ? "l3.latency" : "l2.latency")),
      dram_latency_(settings.number("dram.latency")),
      dram_line_time_(line_size * 1'000'000'000'000 / settings.number("dram.bandwidth")),
      nvm_(settings, counters), latest_arrival_(settings.number("cpu.cores"))
{
}

void MainMemory::serve(unsigned core)
{
    core_ = core;
    others_latest_ = 0;
    for (unsigned other = 0; other < latest_arrival_.size(); other++)
        others_latest_ = std::max(others_latest_, other == core ? 0 : latest_arrival_[other]);
}

Picoseconds MainMemory::done(Picoseconds arrival, uint64_t physical, bool write)
{
    if (memory_.in_nvm(physical)) {
        const uint64_t offset = physical - memory_.nvm_base;
        return write ? nvm_.write(arrival, offset) : nvm_.read(arrival, offset);
    }
    dram_free_ = std::max(dram_free_ + dram_line_time_, arrival);
    return dram_free_ + dram_latency_;
}

// The queues serve in order of asking. A core that is behind must pay for their length, but not for
// the lead that another core had when its turn ended.
Cycle MainMemory::access(Cycle now, uint64_t line, bool write)
{
    const Picoseconds arrival = clock_.time(now + last_level_latency_);
    if (fast_forwarding) {
        skipped_ = done(arrival + skipped_, line * line_size, write) - arrival;
        return now;
    }
    const Picoseconds lead = skipped_ + std::max(arrival, others_latest_) - arrival;
    latest_arrival_[core_] = std::max(latest_arrival_[core_], arrival);
    return clock_.cycle(done(arrival + lead, line * line_size, write) - lead);
}

SharedCaches::SharedCaches(const PhysicalMemory &physical, const Settings &settings,
                           Counters &counters)
    : memory(physical, settings, counters),
      l3(settings.number("l3.size") != 0 ? std::make_unique<Cache>("l3", memory, settings, counters)
                                         : nullptr)
{
}

Caches::Caches(SharedCaches &shared, const Settings &settings, Counters &counters)
    : memory(shared.memory),
      l2("l2", shared.l3 ? static_cast<Level &>(*shared.l3) : memory, settings, counters),
      l1i("l1i", l2, settings, counters), l1d("l1d", l2, settings, counters), shared_(shared),
      snoop_hits_(counters.add("coherence.snoop_hits", Unit::Count,
                               "accesses that waited for another core's cache"))
{
    shared.cores.push_back(this);
}

bool Caches::clean(uint64_t line, bool invalidate)
{
    const bool dirty = l1d.clean(line, invalidate);
    return l2.clean(line, invalidate) || dirty;
}

// When the other cores have given way. The duty to write a dirty line back moves with the line.
Cycle Caches::snoop(Cycle now, uint64_t line, bool write)
{
    if (l1d.holds(line, write) || (!write && l2.holds(line, false)))
        return now;
    bool dirty = false;
    bool copies = false;
    for (Caches *other : shared_.cores) {
        if (other != this && (other->l1d.holds(line, false) || other->l2.holds(line, false))) {
            copies = true;
            dirty |= other->clean(line, write);
        }
    }
    if (!dirty && !(write && copies))
        return now;
    snoop_hits_++;
    const Cycle answered = now + last_level_latency() + l2.latency();
    if (dirty)
        l2.receive(now, line, answered);
    return answered;
}

Cycle Caches::flush(Cycle now, uint64_t line, bool invalidate)
{
    bool dirty = shared_.l3 && shared_.l3->clean(line, invalidate);
    for (Caches *core : shared_.cores)
        dirty |= core->clean(line, invalidate);
    const Cycle at_memory_bus = now + last_level_latency();
    const Cycle written = dirty ? memory.write_back(now, line) : at_memory_bus;
    return memory.in_nvm(line) ? written : at_memory_bus; // DRAM has nothing to acknowledge
}

} // namespace twz::quick
