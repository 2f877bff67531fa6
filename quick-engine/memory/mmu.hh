// The modelled TLBs. Unicorn keeps a TLB of its own, which only makes it fast.
#pragma once

#include <array>

#include "models/paging_caches.hh"
#include "models/tlb.hh"
#include "quick-engine/memory/caches.hh"
#include "quick-engine/unicorn/cpu.hh"

namespace twz::quick
{

class Mmu
{
  public:
    struct Translation {
        std::optional<isa::Page> page;
        Cycle ready;
    };

    Mmu(const Cpu &cpu, const PhysicalMemory &memory, Caches &caches, const Settings &settings,
        Counters &counters);

    Translation translate(Cycle now, uint64_t address, bool fetch);

    // Null unless it is the page of the last fetch that was translated
    const isa::Page *same_code_page(uint64_t address) const
    {
        return address / isa::page_size == last_code_page_ ? &code_page_ : nullptr;
    }

    // The core translates each line that it fetches, though this model need not.
    void fetches_line() { instruction_.hit_again(); }
    uint64_t data_misses() const { return data_.misses(); }

    Cycle data_ready(Cycle now, uint64_t address)
    {
        const uint64_t page = address / isa::page_size;
        if (std::exchange(last_data_page_, page) == page)
            data_.hit_again();
        else if (!data_.lookup(address))
            miss(now, address, false);
        Miss &miss = miss_of(address);
        return miss.page == page && miss.arrival.time > now ? miss.arrival.asked_at(now) : now;
    }

    // Takes no time and leaves the TLBs alone.
    std::optional<isa::Page> peek(uint64_t address) const;
    // The same, but with what they hold. The pipeline times the miss once it has the address.
    std::optional<isa::Page> would_find(uint64_t address);
    void set_dirty(uint64_t address) const;
    // What the core may still be running from, after the page was unmapped
    std::optional<isa::Page> last_fetched(uint64_t address) { return instruction_.find(address); }
    void invalidate(uint64_t address);
    void flush(bool global_too);
    void hand_over(Handover::Core &to) const;

  private:
    struct Miss {
        uint64_t page;
        Arrival arrival;
    };

    static constexpr uint64_t no_page = ~0UL;

    isa::Walk walk_now(uint64_t address) const;
    Translation miss(Cycle now, uint64_t address, bool fetch);
    Miss &miss_of(uint64_t address) { return misses_[address / isa::page_size % misses_.size()]; }

    const Cpu &cpu_;
    const PhysicalMemory &memory_;
    Tlb instruction_;
    Tlb data_;
    Tlb second_;
    PagingCaches paging_;
    Cycle second_latency_;
    Cache walk_cache_;
    Places walkers_;
    std::array<Miss, 64> misses_{}; // recent ones, which may still be under way
    // These need no lookup, since they are already their TLBs' most recent.
    uint64_t last_data_page_ = no_page;
    uint64_t last_code_page_ = no_page;
    isa::Page code_page_;
    uint64_t &walks_;
    uint64_t &miss_cycles_;
};

} // namespace twz::quick
