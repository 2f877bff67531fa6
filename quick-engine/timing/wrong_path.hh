// What a wrong path fetches for the right one. While a mispredicted branch waits for a miss, the
// wrong path often joins the right one, and starts those of its loads that depend on neither side.
// Wrong paths are not run here, so one is taken to go as it did when the branch last went that way.
#pragma once

#include "quick-engine/timing/branch_predictor.hh"
#include "quick-engine/timing/memory_unit.hh"

namespace twz::quick
{

class WrongPath
{
  public:
    using Ready = std::array<Cycle, reg::count>;

    WrongPath(MemoryUnit &memory, uint64_t width, uint64_t window)
        : memory_(memory), width_(width), window_(window)
    {
    }

    // Each instruction of the right path, before it is timed. `access` gives the next that is made.
    template <class NextAccess>
    void pass(const Instruction &instruction, NextAccess access)
    {
        recent_[passes_++ % remembered] = {instruction.pc, instruction.written};
        if (__builtin_expect(end_ != 0, 0))
            follow(instruction, access());
    }
    // Of the instruction that passed last
    void begin(const Branch &branch, Cycle renamed, Cycle resolved, const Ready &ready);

  private:
    struct Passed {
        uint64_t pc;
        uint64_t written;
    };

    static constexpr uint64_t remembered = 256;
    static constexpr uint64_t longest_side = 48;

    // 1 is the newest.
    const Passed &ago(uint64_t age) const { return recent_[(passes_ - age) % remembered]; }
    void seek_join(const Instruction &instruction);
    void follow(const Instruction &instruction, const Access *access);

    MemoryUnit &memory_;
    uint64_t width_;
    uint64_t window_;
    std::array<Passed, remembered> recent_{};
    uint64_t passes_ = 0;
    std::vector<Passed> side_; // the wrong one; each has what was written before it
    Ready at_branch_{};
    Ready ready_{};
    Cycle start_ = 0;
    Cycle end_ = 0;       // 0 while there is no wrong path
    uint64_t passed_ = 0; // instructions of the right side
    uint64_t written_ = 0;
    uint64_t slots_at_branch_ = 0;
    uint64_t nearest_ = 0; // both sides' instructions up to the best join so far
    uint64_t slots_ = 0;   // that the wrong path has taken; 0 before it joins
};

} // namespace twz::quick
