// What micro-ops and misses compete for. They ask in program order, but for times in any order.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>
#include <vector>

#include "quick-engine/instructions/instruction.hh"

namespace twz::quick
{

// The last few of something
template <class Item>
class History
{
  public:
    explicit History(uint64_t depth) : mask_(~0UL >> __builtin_clzl(depth)), items_(mask_ + 1) {}

    // 1 is the newest.
    const Item &ago(uint64_t distance) const { return items_[(count_ - distance) & mask_]; }
    Item &newest() { return items_[(count_ - 1) & mask_]; }
    void push(const Item &item) { items_[count_++ & mask_] = item; }
    uint64_t count() const { return count_; }
    // The oldest first
    std::vector<Item> kept() const
    {
        std::vector<Item> all;
        for (uint64_t distance = std::min(count_, mask_ + 1); distance != 0; distance--)
            all.push_back(ago(distance));
        return all;
    }

  private:
    uint64_t mask_;
    std::vector<Item> items_;
    uint64_t count_ = 0;
};

// The same for what is read several times a micro-op. It slides along an array, so that no index
// has to wrap.
template <class Item>
class SlidingHistory
{
  public:
    explicit SlidingHistory(uint64_t depth)
        : depth_(depth), items_(2 * depth), next_(&items_[depth]), end_(next_ + depth)
    {
    }
    SlidingHistory(const SlidingHistory &) = delete;
    SlidingHistory &operator=(const SlidingHistory &) = delete;

    // A distance, in the form that is quickest to look back by
    struct Offset {
        explicit Offset(uint64_t distance) : bytes(-static_cast<ptrdiff_t>(distance * sizeof(Item)))
        {
        }
        ptrdiff_t bytes;
    };

    const Item &ago(uint64_t distance) const { return *(next_ - distance); }
    Item &newest() { return next_[-1]; }
    const Item &ago(Offset offset) const
    {
        return *reinterpret_cast<const Item *>(reinterpret_cast<const char *>(next_) +
                                               offset.bytes);
    }
    void push(const Item &item)
    {
        *next_++ = item;
        if (next_ == end_)
            slide();
    }
    uint64_t count() const { return count_at_end_ - (end_ - next_); }

  private:
    [[gnu::noinline, gnu::cold]] void slide()
    {
        next_ = std::copy(end_ - depth_, end_, items_.data());
        count_at_end_ += depth_;
    }

    uint64_t depth_;
    std::vector<Item> items_;
    Item *next_;
    Item *end_;
    uint64_t count_at_end_ = depth_;
};

// Its entries come free in any order, so it is a calendar of when they do.
class IssueQueue
{
  public:
    explicit IssueQueue(uint64_t entries) : entries_(entries), free_(entries) {}

    // When there is an entry, from `now` on. The caller must give it back.
    Cycle take(Cycle now)
    {
        if (__builtin_expect(free_ == 0, 0))
            now = collect(now);
        free_--;
        return now;
    }

    void give_back(Cycle when)
    {
        when = std::min(when, today_ + days - 64);
        counts_[when % days]++;
        marks_[when / 64 % marks_.size()] |= 1UL << when % 64;
    }

  private:
    static constexpr uint64_t days = 8192;

    // Every entry that is free by `now`, or else the first after it
    [[gnu::noinline]] Cycle collect(Cycle now)
    {
        uint32_t found = 0;
        for (Cycle page = today_ & -64UL; found < entries_ && (page < now || found == 0);
             page += 64) {
            uint64_t &marks = marks_[page / 64 % marks_.size()];
            uint64_t due = page >= now ? 0 : marks & ~0UL >> (64 - std::min(now - page, 64UL));
            if (found == 0 && due == 0 && marks != 0) {
                due = marks & -marks;
                now = page + __builtin_ctzl(due) + 1;
            }
            for (marks ^= due; due != 0; due &= due - 1)
                found += std::exchange(counts_[page % days + __builtin_ctzl(due)], 0);
        }
        free_ = found;
        return today_ = now;
    }

    uint32_t entries_;
    uint32_t free_;
    Cycle today_ = 0;
    std::array<uint16_t, days> counts_{};
    std::array<uint64_t, days / 64> marks_{}; // a bit for each count above 0
};

// A few places that are each held for a while, such as a cache's MSHRs
class Places
{
  public:
    struct Turn {
        Cycle start;
        Cycle full_until; // if this takes the last place, when another comes free; otherwise 0
    };

    explicit Places(uint64_t count) : count_(count), depth_(count + 64), holds_(depth_) {}

    Turn wait(Cycle now) const
    {
        for (now = std::max(now, holds_.ago(depth_).latest_end);;) {
            if (count_ > 1 && holds_.ago(count_ - 1).latest_end <= now)
                return {now, 0};
            uint64_t held = 0;
            Cycle first_end = never;
            for (uint64_t age = 1; holds_.ago(age).latest_end > now; age++) {
                const Hold &hold = holds_.ago(age);
                const bool active = hold.start <= now && now < hold.end;
                held += active ? 1 : 0;
                first_end = std::min(first_end, active ? hold.end : never);
            }
            if (held < count_)
                return {now, held + 1 == count_ ? first_end : 0};
            now = first_end;
        }
    }

    void hold(Cycle start, Cycle end)
    {
        holds_.push({start, end, std::max(end, holds_.ago(1).latest_end)});
    }

  private:
    struct Hold {
        Cycle start;
        Cycle end;
        Cycle latest_end; // of it and all before it
    };

    uint64_t count_;
    uint64_t depth_;
    History<Hold> holds_;
};

// When something that is on its way arrives
struct Arrival {
    Cycle time = 0;
    uint32_t duration = 0;

    // Whoever asks earlier than the one that fetched it would have fetched it itself.
    Cycle asked_at(Cycle now) { return time = std::min(time, now + duration); }
};

} // namespace twz::quick
