#include "models/accounts/ledger.hh"

namespace twz
{

// Software serves a miss until it fills the cache, returns, translates again or leaves its ring.
void Ledger::change_role(Role role, isa::x86::Flow flow)
{
    using isa::x86::Flow;
    const bool serves = resolving_ && (role == Role::Plain || role == Role::Locked);
    calls_ += flow == Flow::Call || flow == Flow::IndirectCall ? 1 : 0;
    resolving_ = serves && (flow != Flow::Return || --calls_ > 0);
    const bool for_no_reason = late_ == row_of(Role::Plain) + static_cast<size_t>(Cause::FrontEnd);
    row_ = row_of(serves ? Role::FotMiss : role);
    if (for_no_reason) // it may have had to wait before it could even be renamed
        late_for(Cause::FrontEnd);
}

void Ledger::catch_up(uint64_t now, bool marking)
{
    const uint64_t before = charged_;
    if (marking || row_ == row_of(Role::Halt) || row_ == row_of(Role::Pause))
        wait(now, Cause::Fences);
    owed_ += charged_ - before;
}

Cause Ledger::cause_in(Role role, Cause cause) const
{
    switch (role) {
    case Role::Plain:
        return cause;
    case Role::Locked:
        return cause >= Cause::L2 ? cause : Cause::Fences;
    case Role::Fence:
        return Cause::Fences;
    case Role::RingChange:
    case Role::Swapgs:
    case Role::Trap:
        return Cause::RingChanges;
    case Role::Halt:
        return Cause::Idle;
    case Role::Pause:
        return alone_ ? Cause::Idle : Cause::OtherCores;
    case Role::Fotlea: // its lookup is predicted to hit or to miss
        return cause == Cause::Mispredictions ? Cause::FotMisses : cause;
    case Role::FotMiss:
    case Role::Fotfill:
        return Cause::FotMisses;
    }
    __builtin_unreachable();
}

Ledger::Slots Ledger::totals() const
{
    Slots slots{};
    for (size_t place = 0; place < cells_.size(); place++)
        if (cells_[place] != 0)
            slots[static_cast<size_t>(cause_in(static_cast<Role>(place / row_size),
                                               static_cast<Cause>(place % row_size)))] +=
                cells_[place];
    return slots;
}

} // namespace twz
