// The cycle estimate. Instructions arrive in program order, after they ran, and each is given the
// times at which an out-of-order core would fetch, complete and retire it. Wrong paths cost only
// their penalty.
#pragma once

#include <array>
#include <vector>

#include "quick-engine/branch_predictor.hh"
#include "quick-engine/caches.hh"
#include "quick-engine/instruction.hh"
#include "quick-engine/write_buffers.hh"

namespace twz::quick
{

class Pipeline
{
  public:
    Pipeline(Caches &caches, const Settings &settings, Counters &counters);

    // `physical` is the instruction's own address, and `next_pc` where execution went on.
    void execute(const Instruction &instruction, uint64_t physical, const Access *first,
                 const Access *last, uint64_t next_pc);
    // Fast-forwards over instructions of one block: each takes a cycle, and only fills the caches.
    void skip(uint64_t count, uint64_t physical, const Access *first, const Access *last);
    void delay_fetch(Cycle cycles) { fetched_ += cycles; }
    // An interrupt or an exception
    void trap();
    void idle_until(Cycle cycle);

    Cycle now() const { return retired_; }
    Cycle fetch_time() const { return fetched_; }
    uint64_t instructions() const { return instructions_; }

  private:
    // When each entry of an in-order queue is free again
    class Queue
    {
      public:
        explicit Queue(uint64_t entries) : free_(entries) {}
        Cycle oldest() const { return free_[next_]; }
        void push(Cycle free)
        {
            free_[next_] = free;
            next_ = next_ + 1 == free_.size() ? 0 : next_ + 1;
        }

      private:
        std::vector<Cycle> free_;
        size_t next_ = 0;
    };

    struct RecentStore {
        uint64_t word;
        Cycle data_ready;
        Cycle written;
    };

    Cycle fetch(const Instruction &instruction, uint64_t physical);
    Cycle ready(RegisterSet registers) const;
    Cycle load(const Access &access, Cycle issue);
    void store(const Access &access, Cycle data_ready);
    void retire(const Instruction &instruction, Cycle complete);
    void steer(const Instruction &instruction, Cycle complete, uint64_t next_pc);
    void redirect(Cycle when);

    Caches &caches_;
    WriteBuffers write_buffers_;
    BranchPredictor predictor_;
    uint64_t width_;
    Queue reorder_buffer_;
    Queue load_queue_;
    Queue store_queue_;
    std::array<Cycle, register_count> register_ready_{};
    std::array<RecentStore, 256> recent_stores_{};
    Cycle fetched_ = 0;
    uint64_t fetch_slots_ = 0;
    uint64_t fetch_line_ = 0;
    Cycle dispatch_floor_ = 0;
    Cycle load_floor_ = 0;
    Cycle retired_ = 0;
    uint64_t retire_slots_ = 0;
    Cycle stores_done_ = 0;
    uint64_t instructions_ = 0;
    uint64_t &uops_;
    uint64_t &mispredicts_;
};

} // namespace twz::quick
