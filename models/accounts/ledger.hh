// The one rule that charges each of a core's cycles to one cause. It looks only at retirement:
//
//   A micro-op's slots are work, at cpu.width of them a cycle.
//   Time beyond that is a wait for the oldest micro-op. Until that could have come through the
//   pipeline, the cause is what made it late. From then on, it is what the micro-op itself awaits.
//   An instruction with a role, such as a fence, gives all of its cycles to that role's cause, and
//   so does the wait for the next one.
//
// Work that retires in a burst after a wait runs ahead of the clock, and shortens the next wait.
#pragma once

#include <algorithm>
#include <utility>

#include "models/accounts/causes.hh"

namespace twz
{

class Ledger
{
  public:
    using Slots = std::array<uint64_t, cause_names.size()>;

    Ledger(uint64_t width, bool alone) : width_(width), alone_(alone) {}

    // Before an instruction's micro-ops
    void begin(Role role, isa::x86::Flow flow)
    {
        if (kept && (role != Role::Plain || role_ != Role::Plain))
            change_role(role, flow);
    }
    // Whether `begin` would do nothing for a plain instruction
    bool is_plain() const { return !kept || role_ == Role::Plain; }
    // After a fotlea that leaves its miss to software
    void fot_missed() { resolving_ = true, calls_ = 0; }
    // Why the next micro-op is late, if that is not the front end
    void late_for(Cause cause) { late_ = {role_, cause, charged_}; }

    // It would have retired at `earliest` had it waited for nothing, and at `translated` had it
    // waited only for the TLB. That is 0 after a hit.
    [[gnu::always_inline]] void retire(unsigned slots, uint64_t earliest, uint64_t translated,
                                       uint64_t now, Cause cause)
    {
        if (!kept)
            return;
        uint64_t worked = charged_ + slots;
        slots_ += slots;
        if (__builtin_expect(earliest * width_ > worked, 0))
            worked = arrive_late(worked, std::min(earliest, now) * width_);
        if (__builtin_expect(translated != 0, 0))
            worked = wait(worked, std::min(translated, now), Cause::TlbWalks);
        charged_ = wait(worked, now, cause);
    }

    // For a mark, as a core that rests retires nothing. `marking` if the mark is this core's.
    void catch_up(uint64_t now, bool marking);
    // Over time that had no pipeline
    void skip_to(uint64_t now)
    {
        explained_ += now * width_ - std::exchange(charged_, now * width_);
    }

    Slots totals();
    // All that has been charged
    uint64_t charged() const { return charged_; }
    // The part of that which was the fault of the instruction before, since the last call
    uint64_t take_owed() { return std::exchange(owed_, 0); }

  private:
#ifdef TWZSIM_WITHOUT_STACK // for the benchmark of what it costs
    static constexpr bool kept = false;
#else
    static constexpr bool kept = true;
#endif

    struct Lateness {
        Role role;
        Cause cause;
        uint64_t charged; // it holds until more is
    };

    uint64_t &cell(Role role, Cause cause)
    {
        return cells_[static_cast<size_t>(role)][static_cast<size_t>(cause)];
    }

    // Dependences are what close_stretch finds left over, which spares most micro-ops a branch.
    [[gnu::always_inline]] uint64_t wait(uint64_t from, uint64_t until, Cause cause)
    {
        const uint64_t reached = std::max(from, until * width_);
        if (!__builtin_constant_p(cause) || cause != Cause::Dependences) {
            cell(role_, cause) += reached - from;
            explained_ += reached - from;
        }
        return reached;
    }

    uint64_t arrive_late(uint64_t from, uint64_t until)
    {
        const uint64_t slots = std::max(from, until) - from;
        const Lateness why =
            late_.charged == charged_ ? late_ : Lateness{role_, Cause::FrontEnd, 0};
        cell(why.role, why.cause) += slots;
        explained_ += slots;
        owed_ += why.role != role_ || why.cause == Cause::Mispredictions ? slots : 0;
        return from + slots;
    }

    void close_stretch();
    void change_role(Role role, isa::x86::Flow flow);
    Cause cause_in(Role role, Cause cause) const;

    uint64_t width_;
    uint64_t charged_ = 0;
    uint64_t explained_ = 0; // of that, what is in the cells
    uint64_t slots_ = 0;     // retired, and not in the cells yet
    uint64_t owed_ = 0;
    Role role_ = Role::Halt;
    Lateness late_{role_, Cause::FrontEnd, 0};
    std::array<Slots, role_count> cells_{};
    bool alone_;
    bool resolving_ = false;
    int calls_ = 0; // made meanwhile, and not yet returned from
};

} // namespace twz
