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
    Ledger(const Ledger &) = delete;
    Ledger &operator=(const Ledger &) = delete;

    // Before an instruction's micro-ops
    void begin(Role role, isa::x86::Flow flow)
    {
        if (role != Role::Plain || row_ != cells_.data())
            change_role(role, flow);
    }
    // After a fotlea that leaves its miss to software
    void fot_missed() { resolving_ = true, calls_ = 0; }
    // Why the next micro-op is late, if that is not the front end
    void late_for(Cause cause) { late_ = row_ + static_cast<size_t>(cause); }

    // It would have retired at `earliest` had it waited for nothing, and at `translated` had it
    // waited only for the TLB. That is 0 after a hit.
    void retire(unsigned slots, uint64_t earliest, uint64_t translated, uint64_t now, Cause cause)
    {
        charged_ += slots;
        *row_ += slots;
        if (now * width_ > charged_) {
            if (const uint64_t until = std::min(earliest, now) * width_; until > charged_)
                charge_lateness(until - charged_);
            if (translated != 0)
                wait(std::min(translated, now), Cause::TlbWalks);
            wait(now, cause);
        }
        late_for(Cause::FrontEnd);
    }

    // For a mark, as a core that rests retires nothing. `marking` if the mark is this core's.
    void catch_up(uint64_t now, bool marking);
    // Over time that had no pipeline
    void skip_to(uint64_t now) { charged_ = now * width_; }

    Slots totals() const;
    // All that has been charged
    uint64_t charged() const { return charged_; }
    // The part of that which was the fault of the instruction before, since the last call
    uint64_t take_owed() { return std::exchange(owed_, 0); }

  private:
    static constexpr size_t row_size = 16;
    static_assert(cause_names.size() <= row_size);

    uint64_t *row_of(Role role) { return &cells_[static_cast<size_t>(role) * row_size]; }
    void change_role(Role role, isa::x86::Flow flow);
    Cause cause_in(Role role, Cause cause) const;

    void wait(uint64_t until, Cause cause)
    {
        const uint64_t reached = std::max(charged_, until * width_);
        row_[static_cast<size_t>(cause)] += reached - charged_;
        charged_ = reached;
    }

    void charge_lateness(uint64_t slots)
    {
        charged_ += slots;
        *late_ += slots;
        const auto place = static_cast<size_t>(late_ - row_);
        owed_ += place >= row_size || place == static_cast<size_t>(Cause::Mispredictions) ? slots : 0;
    }

    uint64_t width_;
    uint64_t charged_ = 0;
    uint64_t owed_ = 0;
    std::array<uint64_t, role_count * row_size> cells_{}; // by role, and then by cause
    uint64_t *row_ = row_of(Role::Halt);
    uint64_t *late_ = row_;
    bool alone_;
    bool resolving_ = false;
    int calls_ = 0; // made meanwhile, and not yet returned from
};

} // namespace twz
