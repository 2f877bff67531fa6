// One level of TLB. Entries keep ep, and 4 KiB and 2 MiB pages share the ways.
#pragma once

#include <optional>
#include <string>

#include "isa/paging.hh"
#include "models/counters.hh"
#include "models/lru_table.hh"
#include "models/settings.hh"

namespace twz
{

class Tlb
{
  public:
    // `name` is the section of its parameters and counters. With no entries it always misses.
    Tlb(const std::string &name, const Settings &settings, Counters &counters)
        : accesses_(counters.add(name + ".accesses", Unit::Count, "lookups")),
          misses_(counters.add(name + ".misses", Unit::Count, "lookups that found no entry"))
    {
        if (const uint64_t entries = settings.number(name + ".entries"); entries != 0)
            table_.emplace(entries, settings.number(name + ".ways"));
        if (table_ && settings.has(name + ".index") && settings.text(name + ".index") == "xor") {
            const uint64_t sets =
                settings.number(name + ".entries") / settings.number(name + ".ways");
            folded_bits_ = 63 - __builtin_clzl(sets);
        }
    }

    bool present() const { return table_.has_value(); }

    // Counts no miss.
    std::optional<isa::Page> find(uint64_t address)
    {
        if (!table_)
            return std::nullopt;
        for (const unsigned bits : {isa::small_page_bits, isa::large_page_bits})
            if (const isa::Page *page = table_->find(key(address, bits)))
                return *page;
        return std::nullopt;
    }

    std::optional<isa::Page> lookup(uint64_t address)
    {
        const std::optional<isa::Page> page = find(address);
        accesses_ += table_ ? 1 : 0;
        misses_ += table_ && !page ? 1 : 0;
        return page;
    }

    // In place of a lookup of the entry that was used last
    void hit_again() { accesses_++; }
    uint64_t misses() const { return misses_; }

    void insert(uint64_t address, const isa::Page &page)
    {
        if (!table_)
            return;
        table_->erase(key(address, page.size_bits));
        table_->insert(key(address, page.size_bits), page);
    }

    void invalidate(uint64_t address)
    {
        if (!table_)
            return;
        table_->erase(key(address, isa::small_page_bits));
        table_->erase(key(address, isa::large_page_bits));
    }

    // The least recently used first
    std::vector<uint64_t> addresses() const
    {
        std::vector<uint64_t> all;
        if (table_)
            for (const auto &way : table_->in_order())
                all.push_back(folded(way.key & ~(0xffUL << 56)) << way.value.size_bits);
        return all;
    }

    void flush(bool global_too)
    {
        if (table_)
            table_->erase_if([=](const isa::Page &page) { return global_too || !page.global; });
    }

  private:
    // Its low bits choose the set.
    uint64_t key(uint64_t address, unsigned bits) const
    {
        return folded(address >> bits) | uint64_t{bits} << 56;
    }

    // It undoes itself.
    uint64_t folded(uint64_t page) const
    {
        return page ^ (page >> folded_bits_ & ~(~0UL << folded_bits_));
    }

    std::optional<LruTable<isa::Page>> table_;
    unsigned folded_bits_ = 0;
    uint64_t &accesses_;
    uint64_t &misses_;
};

} // namespace twz
