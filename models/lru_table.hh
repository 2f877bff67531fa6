// A set-associative table with least-recently-used replacement, for TLBs, caches and buffers.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <stdexcept>
#include <vector>

namespace twz
{

template <class Value>
class LruTable
{
  public:
    static constexpr uint64_t no_key = ~0UL;

    struct Way {
        uint64_t key = no_key;
        uint64_t last_use = 0;
        Value value{};

        bool valid() const { return key != no_key; }
    };

    LruTable(uint64_t entries, uint64_t ways)
        : ways_(ways), sets_(ways == 0 ? 0 : entries / ways), table_(entries)
    {
        if (sets_ == 0 || entries % ways != 0)
            throw std::invalid_argument("a table's entries must be a multiple of its ways");
    }

    // Leaves the replacement order alone.
    Way *peek(uint64_t key)
    {
        uint32_t &hint = hints_[key % hints_.size()];
        if (table_[hint].key == key)
            return &table_[hint];
        Way *set = set_of(key);
        for (Way *way = set; way != set + ways_; way++) {
            if (way->key == key) {
                hint = way - table_.data();
                return way;
            }
        }
        return nullptr;
    }

    Value *find(uint64_t key)
    {
        Way *way = peek(key);
        if (way == nullptr)
            return nullptr;
        way->last_use = ++clock_;
        return &way->value;
    }

    // For a key that is absent. Returns what it displaced.
    Way insert(uint64_t key, const Value &value)
    {
        Way *set = set_of(key);
        Way *oldest = set;
        for (uint64_t way = 1; way < ways_; way++)
            if (set[way].last_use < oldest->last_use)
                oldest = &set[way];
        const Way displaced = *oldest;
        *oldest = {key, ++clock_, value};
        return displaced;
    }

    void erase(uint64_t key)
    {
        if (Way *way = peek(key))
            *way = {};
    }

    // The least recently used first
    std::vector<Way> in_order() const
    {
        std::vector<Way> ways;
        std::copy_if(table_.begin(), table_.end(), std::back_inserter(ways),
                     [](const Way &way) { return way.valid(); });
        std::sort(ways.begin(), ways.end(),
                  [](const Way &one, const Way &other) { return one.last_use < other.last_use; });
        return ways;
    }

    template <class Predicate>
    void erase_if(Predicate doomed)
    {
        for (Way &way : table_)
            if (way.valid() && doomed(way.value))
                way = {};
    }

  private:
    Way *set_of(uint64_t key)
    {
        const bool power_of_two = (sets_ & (sets_ - 1)) == 0;
        return &table_[(power_of_two ? key & (sets_ - 1) : key % sets_) * ways_];
    }

    uint64_t ways_;
    uint64_t sets_;
    uint64_t clock_ = 0;
    std::vector<Way> table_;
    std::array<uint32_t, 1024> hints_{}; // where a key was last found, which spares most searches
};

} // namespace twz
