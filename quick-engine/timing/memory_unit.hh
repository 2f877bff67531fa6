// The load and store queues, and what lies between them and the caches.
#pragma once

#include "models/alias_predictor.hh"
#include "quick-engine/memory/mmu.hh"
#include "quick-engine/memory/resources.hh"
#include "quick-engine/timing/write_buffers.hh"

namespace twz::quick
{

class MemoryUnit
{
  public:
    MemoryUnit(Caches &caches, Mmu &mmu, const Settings &settings, Counters &counters);

    // When the queue has room for another
    Cycle load_room() const { return loads_.ago(load_entries_); }
    Cycle store_room() const { return stores_.ago(store_entries_).done + 1; }
    Cause store_room_cause() const { return stores_.ago(store_entries_).wait; }
    // When the store has executed on which the access at `pc` is thought to depend
    Cycle predicted_store(uint64_t pc) const { return calibrated_ ? 0 : set_ready_[set_of(pc)]; }
    // The same for a load
    Cycle load_floor(uint64_t pc) const
    {
        return !calibrated_ ? predicted_store(pc) : aliases_.waits(pc) ? addresses_known_ : 0;
    }
    // The issue that counts, after any TLB miss
    Cycle translate(Cycle issue, const Access &access)
    {
        const Cycle translated = mmu_.data_ready(issue, access.address);
        return translated > issue ? translated + 1 : issue;
    }

    struct Loaded {
        Cycle ready;
        bool too_early; // then `ready` is when a store that it passed finds that out
    };

    // `retired` is when the micro-op before it did.
    Loaded load(Cycle issue, Cycle retired, uint64_t pc, const Access &access);
    // It takes the line for its store, and all older stores have left.
    Cycle locked_load(Cycle issue, const Access &access);
    // On a wrong path, and so before its turn
    Cycle early_load(Cycle issue, const Access &access);
    // When the core goes on
    Cycle prefetch(Cycle issue, const Access &access);
    void load_retired(Cycle retired) { loads_.push(retired + 3); }
    // `access` is null for the microcode's own stores, which are taken to hit.
    void store(Cycle addressed, Cycle executed, Cycle retired, uint64_t pc, const Access *access);
    void store_rest(const Access &access);
    void await_durable(Cycle retired);
    Cycle durable(Cycle now) { return write_buffers_.drain(now); }
    Cycle stores_done() const { return stores_done_; }
    Cycle hit_latency() const { return caches_.l1d.latency(); }

    Served served; // set by an access that does not simply hit

  private:
    struct Store {
        uint64_t physical;
        uint64_t end;
        uint64_t pc;
        uint64_t earlier; // the number of the store before it in its bucket
        Cycle addressed;  // when a load can see where it goes
        Cycle executed;
        Cycle sent;
        Cycle done;
        Cause wait = Cause::L1;
    };

    static constexpr uint64_t granule = 16; // of gem5's check for a load that passed a store
    static constexpr uint64_t sets = 1024;

    uint16_t &set_of(uint64_t pc) { return set_by_pc_[pc / 4 % sets]; }
    uint16_t set_of(uint64_t pc) const { return set_by_pc_[pc / 4 % sets]; }
    uint64_t &bucket(uint64_t physical) { return buckets_[physical / granule % buckets_.size()]; }
    Cycle next_send(Cycle retired) const
    {
        return std::max({retired + 2, visible_, stores_.ago(store_ports_).sent + 1});
    }
    Cycle line_free(Cycle now, uint64_t line)
    {
        const Cycle free = write_buffers_.line_free(now, line);
        if (free != now)
            served.wait = Cause::Fences;
        return free;
    }
    void note_done(const Store &store);
    Cycle write(Cycle sent, const Access &access);
    void join(uint64_t store_pc, uint64_t load_pc);

    Caches &caches_;
    Mmu &mmu_;
    WriteBuffers write_buffers_;
    uint64_t load_entries_;
    uint64_t store_entries_;
    bool calibrated_;
    uint64_t store_ports_;
    Cycle visible_ = 0; // the last store, which the next must follow
    Cycle stores_done_ = 1;
    History<Cycle> loads_; // when each one's entry is free
    History<Store> stores_;
    std::array<uint64_t, 512> buckets_{}; // the number of each one's last store
    AliasPredictor aliases_;
    Cycle addresses_known_ = 0;
    // For gem5's own core: store sets, as Chrysos and Emer describe them. Set 0 is none.
    std::array<uint16_t, sets> set_by_pc_{};
    std::array<Cycle, sets + 1> set_ready_{};
};

} // namespace twz::quick
