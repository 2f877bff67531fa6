// --sample on the quick engine: timed windows, with untimed gaps between them. The windows
// teach what each stretch of code costs, and in a gap the clock goes on by that. So timers and
// other cores keep pace, and a program that reads the clock sees the estimate.
//
// Each window also tests the costs that were known before it. How wrong they were sets the next
// gap's length, and the variance that is counted for it.
#pragma once

#include <cmath>
#include <random>
#include <vector>

#include "models/counters.hh"
#include "quick-engine/timing/pipeline.hh"

namespace twz::quick
{

class Alternation
{
  public:
    Alternation(const Settings &settings, Counters &counters, SharedCaches &caches);

    void retire(Pipeline &pipeline, const Stretch &stretch);

    // The same for a whole block, where that is quickest. False elsewhere.
    [[gnu::always_inline]] bool pass_over(Pipeline &pipeline, Block &block,
                                          const std::vector<Access> &accesses, uint64_t next_pc)
    {
        if (left_ <= far_from_window_ || (block.priced.window != window_ && !price(block)))
            return false;
        left_ -= block.priced.instructions;
        const unsigned unfinished =
            block.priced.repeats && next_pc == block.instructions.back().pc ? 1 : 0;
        pipeline.pass_over(block.priced.instructions - unfinished, charge(block.priced.cost));
        for (const Access &access : accesses)
            pipeline.warm_unless_recent(access);
        if (hands_over_) // this changes nothing in the run
            pipeline.follow({block.instructions.data(), &block.instructions.back() + 1,
                             block.physical, 0, accesses.data(), accesses.data() + accesses.size(),
                             next_pc});
        return true;
    }

    // Before a mark is counted. A window begins there, so a short region is timed whole.
    void mark();
    // There are no gaps while it is held. Gives whether there has been one since the last call.
    bool hold(bool held);

  private:
    struct Cost {
        uint32_t key = 0;
        uint32_t window = 0; // that last ran it
        float cycles = 0;
        float runs = 0;
        float before = -1; // what `each` was when that window began
        float each = -1;   // below 0 until it has run often enough
    };

    static constexpr unsigned cost_bits = 17;

    static constexpr unsigned fraction_bits = 8; // of a price

    static uint32_t key_of(uint64_t physical, int64_t count) { return physical * 31 + count; }
    Cost &cost_of(uint32_t key) { return costs_[key * 0x9e3779b1U >> (32 - cost_bits)]; }
    static uint32_t price_of(float cycles) { return std::lround(cycles * (1 << fraction_bits)); }
    Cycle charge(uint64_t price)
    {
        const uint64_t before = std::exchange(gap_price_, gap_price_ + price);
        return (gap_price_ >> fraction_bits) - (before >> fraction_bits);
    }
    bool price(Block &block);
    void time(Pipeline &pipeline, const Stretch &stretch, Cost &cost, uint32_t key);
    float guess(int64_t count);
    void next_phase();
    void begin_window();
    void end_window();

    SharedCaches &caches_;
    bool &untimed_;
    bool hands_over_;
    int64_t window_length_; // in instructions, like the next five
    int64_t timed_after_mark_;
    int64_t gap_length_ = 0;
    int64_t left_ = 0;
    int64_t far_from_window_ = INT64_MAX; // nearer than that, the predictors are warmed too
    int64_t unknown_left_ = 0;
    double target_;
    std::vector<Cost> costs_;
    bool warming_ = true;
    bool held_ = false;
    bool had_gap_ = false;
    uint32_t window_ = 1;
    struct {
        double cycles, known, predicted;
        uint64_t transfers; // when it began
    } tested_{};
    float per_instruction_ = 1;
    uint64_t gap_price_ = 0;
    int64_t planned_ = 0;     // what `left_` began with
    double square_error_ = 0; // of recent windows, relative
    struct {
        double cycles, variance;
        int64_t instructions, contention;
    } since_mark_{};
    std::minstd_rand dice_{1}; // NOLINT(bugprone-random-generator-seed): runs must repeat
    uint64_t &untimed_cycles_;
    uint64_t &variance_;
};

} // namespace twz::quick
