// A set-associative table with least-recently-used replacement, for TLBs, caches and buffers.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <stdexcept>
#include <utility>
#include <vector>

namespace twz
{

template <class Value>
class LruTable
{
  public:
    static constexpr uint64_t no_key = ~0UL;

    struct Entry {
        uint64_t key = no_key;
        Value value{};

        bool valid() const { return key != no_key; }
    };

    LruTable(uint64_t entries, uint64_t ways)
        : ways_(ways), sets_(ways == 0 ? 0 : entries / ways), keys_(entries, no_key),
          last_uses_(entries), values_(entries)
    {
        if (sets_ == 0 || entries % ways != 0)
            throw std::invalid_argument("a table's entries must be a multiple of its ways");
    }

    // Leaves the replacement order alone.
    Value *peek(uint64_t key)
    {
        const size_t way = way_of(key);
        return way != nowhere ? &values_[way].value : nullptr;
    }

    Value *find(uint64_t key)
    {
        const size_t way = way_of(key);
        if (way == nowhere)
            return nullptr;
        last_uses_[way] = ++clock_;
        return &values_[way].value;
    }

    // For a key that is absent. Returns what it displaced.
    Entry insert(uint64_t key, const Value &value)
    {
        const size_t first = set_of(key);
        size_t oldest = first;
        uint64_t least = last_uses_[first];
        for (size_t way = first + 1; way != first + ways_; way++) {
            oldest = last_uses_[way] < least ? way : oldest;
            least = std::min(least, last_uses_[way]);
        }
        last_uses_[oldest] = ++clock_;
        hint_of(key) = oldest;
        return {std::exchange(keys_[oldest], key), std::exchange(values_[oldest].value, value)};
    }

    void erase(uint64_t key)
    {
        if (const size_t way = way_of(key); way != nowhere)
            clear(way);
    }

    // The least recently used first
    std::vector<Entry> in_order() const
    {
        std::vector<std::pair<uint64_t, size_t>> ways;
        for (size_t way = 0; way < keys_.size(); way++)
            if (keys_[way] != no_key)
                ways.emplace_back(last_uses_[way], way);
        std::sort(ways.begin(), ways.end());
        std::vector<Entry> all;
        all.reserve(ways.size());
        for (const auto &[last_use, way] : ways)
            all.push_back({keys_[way], values_[way].value});
        return all;
    }

    template <class Predicate>
    void erase_if(Predicate doomed)
    {
        for (size_t way = 0; way < keys_.size(); way++)
            if (keys_[way] != no_key && doomed(values_[way].value))
                clear(way);
    }

  private:
    struct Held { // since a vector of bool has no places to point at
        Value value{};
    };

    static constexpr size_t nowhere = ~0UL;

    size_t set_of(uint64_t key) const
    {
        const bool power_of_two = (sets_ & (sets_ - 1)) == 0;
        return (power_of_two ? key & (sets_ - 1) : key % sets_) * ways_;
    }

    uint32_t &hint_of(uint64_t key) { return hints_[key % hints_.size()]; }

    size_t way_of(uint64_t key)
    {
        uint32_t &hint = hint_of(key);
        if (keys_[hint] == key)
            return hint;
        const size_t first = set_of(key);
        for (size_t way = first; way != first + ways_; way++)
            if (keys_[way] == key)
                return hint = way;
        return nowhere;
    }

    void clear(size_t way)
    {
        keys_[way] = no_key;
        last_uses_[way] = 0;
    }

    uint64_t ways_;
    uint64_t sets_;
    uint64_t clock_ = 0;
    // Apart, so that a search of a large table touches few of the host's lines
    std::vector<uint64_t> keys_;
    std::vector<uint64_t> last_uses_;
    std::vector<Held> values_;
    std::array<uint32_t, 1024> hints_{}; // where a key was last found, which spares most searches
};

} // namespace twz
