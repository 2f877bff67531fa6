#include "models/accounts/core_profile.hh"

namespace twz
{

using isa::x86::Flow;

void CoreProfile::Tallies::add(uint32_t number)
{
    places_.resize(std::max<size_t>(places_.size(), number + 1));
    used.emplace_back(number, Tally{});
    places_[number] = used.size();
}

void CoreProfile::Tallies::clear()
{
    for (const auto &each : used)
        places_[each.first] = 0;
    used.clear();
}

void CoreProfile::pay_back(uint64_t owed)
{
    sites[previous_].slots += owed;
    if (seen_ == path_seen_) { // the path has only just begun
        paths[previous_path_].slots += owed;
        path_seen_ += owed;
    }
    seen_ += owed;
}

void CoreProfile::enter_path(Role role)
{
    paths[path_].slots += seen_ - path_seen_;
    path_seen_ = seen_;
    if (role == Role::Halt) // no thread's call waits here
        callers_ = 0;
    previous_path_ = std::exchange(path_, places.path(callers_, site_));
    jumped_ = false;
}

void CoreProfile::follow(uint64_t now, Role role, Flow flow, uint64_t slot)
{
    jumped_ |= flow > Flow::Conditional || role == Role::RingChange || role == Role::Trap;
    if (role == Role::RingChange) {
        if (std::exchange(in_trap_, false))
            timeline_.add(now, number_, "return");
    } else if (role == Role::Halt) {
        in_trap_ = false;
        idle_ = true;
        timeline_.add(now, number_, "idle");
    } else if (flow == Flow::Call || flow == Flow::IndirectCall) {
        places.called(slot, callers_);
        callers_ = places.path(callers_, site_);
    } else if (flow == Flow::Return) {
        callers_ = places.returned(slot);
    }
}

void CoreProfile::accessed(uint32_t site, Served served)
{
    if (!served.missed)
        return;
    missed(site, Miss::L1);
    if (served.wait > Cause::L2)
        missed(site, Miss::L2);
    if (served.wait > Cause::OtherCores)
        missed(site, Miss::L3);
}

void CoreProfile::trapped(uint64_t now, unsigned vector)
{
    in_trap_ = true;
    timeline_.add(now, number_, "trap", vector);
}

// Ring 0's code goes below the call that entered it.
void CoreProfile::crossed(uint64_t now, bool user, uint64_t thread)
{
    jumped_ = true;
    if (!user) {
        *user_callers_ = callers_;
        callers_ = places.path(callers_, site_);
        return;
    }
    if (std::exchange(idle_, false) || thread != thread_) {
        user_callers_ = &places.callers_of(thread_ = thread);
        announce(now);
    }
    callers_ = *user_callers_;
}

void CoreProfile::announce(uint64_t now)
{
    timeline_.add(now, number_, idle_ ? "idle" : "thread", thread_);
}

void CoreProfile::settle()
{
    ledger_.take_owed(); // no other instruction has begun
    collect();
    paths[path_].slots += seen_ - path_seen_;
    path_seen_ = seen_;
    previous_ = site_;
    previous_path_ = path_;
}

} // namespace twz
