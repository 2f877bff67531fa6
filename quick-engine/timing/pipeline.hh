// The cycle estimate. Instructions arrive in program order, after they ran, and each micro-op is
// given the cycles in which gem5's O3 CPU would fetch, rename, issue and retire it.
#pragma once

#include "models/accounts/accounts.hh"
#include "quick-engine/timing/branch_predictor.hh"
#include "quick-engine/timing/issue_slots.hh"
#include "quick-engine/timing/memory_unit.hh"
#include "quick-engine/timing/wrong_path.hh"

namespace twz::quick
{

class Pipeline
{
  public:
    Pipeline(Caches &caches, Mmu &mmu, CoreAccount &account, const Settings &settings,
             Counters &counters);

    void execute(const Stretch &stretch)
    {
        if (account_.profile != nullptr)
            run_all<true>(stretch);
        else if (stretch.simple && account_.ledger.is_plain())
            run_simple(stretch);
        else
            run_all<false>(stretch);
        if (followed_)
            follow(stretch);
    }
    // Takes those cycles, and only warms the caches, TLBs and predictors.
    void skip(const Stretch &stretch, Cycle cycles);
    // These two do the same faster, and warm only for the data.
    void pass_over(uint64_t instructions, Cycle cycles)
    {
        instructions_ += instructions;
        fetched_ = retired_ += cycles;
        repeating_ = false;
        account_.skip_to(retired_);
    }
    void warm_unless_recent(const Access &access)
    {
        const uint64_t line = access.physical / line_size;
        const uint64_t use = line << 3 | static_cast<uint64_t>(access.transfer);
        uint64_t &recent = recent_uses_[line % recent_uses_.size()];
        // A load adds nothing to a store.
        if ((recent ^ use) > (access.transfer == Transfer::Load ? 1U : 0U)) {
            recent = use;
            warm(access);
        }
    }
    // Keeps the branches and the progress that a handover needs.
    void follow(const Stretch &stretch);
    void fetch_not_before(Cycle cycle) { fetched_ = std::max(fetched_, cycle); }
    // An interrupt or an exception
    void trap(uint64_t pc, unsigned vector);
    void idle_until(Cycle cycle);

    Cycle now() const { return retired_; }
    // When its stores have left too
    Cycle drained() const { return std::max(retired_, memory_.stores_done()); }
    Cycle fetch_time() const { return fetched_; }
    uint64_t instructions() const { return instructions_; }
    std::vector<Handover::Branch> last_branches() const { return last_branches_.kept(); }

  private:
    struct Times {
        Cycle fetched;
        Cycle renamed;
        Cycle retired;
    };

    using Offset = SlidingHistory<Times>::Offset;

    // The accesses that no micro-op has made yet
    struct Pending {
        const Access *next;
        const Access *end;
        size_t place; // of the instruction that is being timed

        bool any() const { return next != end && next->instruction <= place; }
        const Access *take(bool load)
        {
            return any() && (next->transfer == Transfer::Load) == load ? next++ : nullptr;
        }
        const Access *take_rest() { return next != end && next->continues ? next++ : nullptr; }
    };

    template <bool Profiled>
    void run_all(const Stretch &stretch);
    void run_simple(const Stretch &stretch);
    void run_unplanned(uint64_t pc, Pending &pending);
    void end_in_profile(const Instruction &instruction, const Access *first, const Access *end);
    void missed(Miss miss);
    void account_for_access();
    void warm(const Access &access);
    void fetch(uint64_t line);
    void run(const Instruction &instruction, Pending &pending, uint64_t next_pc);
    void run_string(const Instruction &instruction, Pending &pending, uint64_t next_pc);
    void end_line(const Instruction &instruction, bool again);
    Cycle run_step(const MicroOp &step, uint64_t pc, Pending &pending, Cycle floor);
    void enter(const MicroOp &step, Cycle room);
    void take_slot(Cycle room);
    void take_further_slots(unsigned count);
    Cycle issue(const MicroOp &step, Cycle floor);
    void retire(const MicroOp &step, Cycle complete, Cause wait = Cause::Dependences,
                Cycle translated = 0);
    void delay(const MicroOp &step, Cycle latency);
    Cycle compute(const MicroOp &step, Cycle floor = 0);
    Cycle held_until(Cycle fence, Cycle predicted) const;
    template <bool Usual = false> // a load from the caches, which orders nothing
    Cycle load(const MicroOp &step, uint64_t pc, Pending &pending, Cycle floor = 0);
    void store(const MicroOp &step, uint64_t pc, Pending &pending);
    Cycle ordered(const MicroOp &step, uint64_t pc, Pending &pending);
    void steer(const Branch &branch, Cycle complete);
    void squash(Cycle when);
    void redirect(Cycle when);

    Caches &caches_;
    Mmu &mmu_;
    CoreAccount &account_;
    MemoryUnit memory_;
    BranchPredictor predictor_;
    std::optional<isa::x86::CalibratedCore> calibrated_;
    uint64_t width_;
    uint64_t window_;
    WrongPath wrong_path_{memory_, width_, window_};
    Cycle fetch_to_rename_;
    uint64_t front_end_; // micro-ops that fit between fetch and rename
    SlidingHistory<Times> history_;
    Offset width_ago_{width_};
    Offset wide_ago_{calibrated_ ? 2 * width_ : width_}; // of fetch and retirement
    Offset window_ago_{window_};
    Offset front_end_ago_{front_end_};
    History<uint64_t> jumps_; // the numbers of the micro-ops that jumped
    IssueQueue issue_queue_;
    IssueSlots slots_;
    WrongPath::Ready ready_{};
    // Of the last micro-op
    Cycle fetched_ = 0;
    Cycle renamed_ = 0;
    Cycle retired_ = 0;
    // For the next ones
    Cycle fetch_floor_ = 0;
    Cycle load_floor_ = 0;
    Cycle store_floor_ = 0;
    Cycle system_floor_ = 0;
    uint64_t fetch_line_ = 0;
    std::array<Access, 2> line_{}; // what a fast string has loaded and stored, and is not timed yet
    bool repeating_ = false;       // Unicorn runs a string instruction once for each element
    Instruction interrupt_;
    bool followed_; // for a handover, or for sampling
    History<Handover::Branch> last_branches_;
    std::array<uint64_t, 256> recent_uses_{}; // fewer than an L1 holds
    uint64_t tlb_misses_ = 0;                 // that the profile has seen
    uint64_t &instructions_;
    uint64_t &uops_;
    uint64_t &branches_;
    uint64_t &mispredicts_;
};

} // namespace twz::quick
