#include "models/accounts/ledger.hh"

namespace twz
{

// Of one role
void Ledger::close_stretch()
{
    cell(role_, Cause::Retiring) += slots_;
    cell(role_, Cause::Dependences) += charged_ - explained_ - slots_;
    slots_ = 0;
    explained_ = charged_;
}

// Software serves a miss until it fills the cache, returns, translates again or leaves its ring.
void Ledger::change_role(Role role, isa::x86::Flow flow)
{
    using isa::x86::Flow;
    const bool serves = resolving_ && (role == Role::Plain || role == Role::Locked);
    calls_ += flow == Flow::Call || flow == Flow::IndirectCall ? 1 : 0;
    resolving_ = serves && (flow != Flow::Return || --calls_ > 0);
    if (role_ != Role::Plain && late_.charged != charged_)
        late_for(Cause::FrontEnd);
    close_stretch();
    role_ = serves ? Role::FotMiss : role;
}

void Ledger::catch_up(uint64_t now, bool marking)
{
    if (!marking && role_ != Role::Halt && role_ != Role::Pause)
        return;
    const uint64_t reached = wait(charged_, now, Cause::Fences);
    owed_ += reached - std::exchange(charged_, reached);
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

Ledger::Slots Ledger::totals()
{
    close_stretch();
    Slots slots{};
    for (size_t role = 0; role < role_count; role++)
        for (size_t cause = 0; cause < slots.size(); cause++)
            if (const uint64_t charged = cells_[role][cause]; charged != 0)
                slots[static_cast<size_t>(
                    cause_in(static_cast<Role>(role), static_cast<Cause>(cause)))] += charged;
    return slots;
}

} // namespace twz
