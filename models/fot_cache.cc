#include "models/fot_cache.hh"

#include <stdexcept>

namespace twz
{

FotCache::FotCache(const Settings &settings, Counters &counters)
    : ways_(settings.number("fot.ways")), hit_cycles_(settings.number("fot.hit_cycles")),
      hits_(counters.add("fot.hits", Unit::Count, "fotlea lookups that hit")),
      misses_(counters.add("fot.misses", Unit::Count, "fotlea lookups that missed")),
      fills_(counters.add("fot.fills", Unit::Count, "entries filled")),
      evictions_(counters.add("fot.evictions", Unit::Count, "entries displaced by a fill")),
      flushes_(counters.add("fot.flushes", Unit::Count, "flushes of the whole cache"))
{
    const uint64_t entries = settings.number("fot.entries");
    if (ways_ == 0)
        ways_ = entries;
    if (entries == 0 || entries % ways_ != 0)
        throw std::invalid_argument("fot.entries must be a multiple of fot.ways");
    if (hit_cycles_ == 0)
        throw std::invalid_argument("fot.hit_cycles must be at least 1");
    sets_.resize(entries / ways_);
    for (Set &set : sets_)
        set.policy = make_fot_policy(settings.text("fot.policy"), ways_);
}

FotCache::Set &FotCache::set_of(isa::FotKey key)
{
    // Every object uses the low indices, so the holder's slot must spread them too.
    const uint64_t slot = key >> isa::fot_index_bits;
    const uint64_t index = key & ~(~0UL << isa::fot_index_bits);
    return sets_[(index + slot * 5) % sets_.size()];
}

std::optional<isa::Slot> FotCache::lookup(isa::FotKey key)
{
    Set &set = set_of(key);
    for (unsigned way = 0; way < set.ways.size(); way++) {
        if (set.ways[way].key == key) {
            hits_++;
            set.policy->hit(way);
            return set.ways[way].target;
        }
    }
    misses_++;
    return std::nullopt;
}

void FotCache::fill(const isa::FotFill &entry)
{
    Set &set = set_of(entry.key);
    // Several fotleas can miss on one key before the first fill retires.
    for (isa::FotFill &present : set.ways) {
        if (present.key == entry.key) {
            present = entry;
            return;
        }
    }
    fills_++;
    unsigned way = set.ways.size();
    if (way < ways_) {
        set.ways.push_back(entry);
    } else {
        evictions_++;
        way = set.policy->victim();
        set.ways.at(way) = entry;
    }
    set.policy->filled(way);
}

std::vector<isa::FotFill> FotCache::entries() const
{
    std::vector<isa::FotFill> all;
    for (const Set &set : sets_)
        all.insert(all.end(), set.ways.begin(), set.ways.end());
    return all;
}

void FotCache::flush()
{
    flushes_++;
    for (Set &set : sets_)
        set.ways.clear();
}

} // namespace twz
