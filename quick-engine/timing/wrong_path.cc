#include "quick-engine/timing/wrong_path.hh"

#include "isa/encoding.hh"

namespace twz::quick
{
namespace
{

// A shorter one starts no miss much sooner than the right path would.
constexpr Cycle shortest = 30;

} // namespace

[[gnu::noinline]] void WrongPath::begin(const Branch &branch, Cycle renamed, Cycle resolved,
                                        const Ready &ready)
{
    // A wrong path that is under way would have guessed this branch wrong too.
    const Cycle outer = std::exchange(end_, 0);
    const bool brief = resolved < renamed + shortest;
    if ((brief && (outer == 0 || slots_ == 0)) || branch.flow != Flow::Conditional ||
        branch.next == 0)
        return;
    uint64_t age = 2;
    while (age <= remembered && (ago(age).pc != branch.pc || ago(age - 1).pc == branch.target))
        age++;
    if (age > remembered)
        return;
    side_.clear();
    for (uint64_t written = 0; --age > 0 && side_.size() < longest_side;) {
        side_.push_back({ago(age).pc, written});
        written |= ago(age).written;
    }
    at_branch_ = brief ? ready_ : ready;
    start_ = brief ? start_ : renamed;
    end_ = brief ? outer : resolved;
    slots_at_branch_ = brief ? slots_ : 0;
    passed_ = written_ = slots_ = 0;
    nearest_ = longest_side;
}

// In a loop each side comes round to the other, so a later match may be a nearer one.
void WrongPath::seek_join(const Instruction &instruction)
{
    for (uint64_t place = 0; place < side_.size() && passed_ + place < nearest_; place++) {
        if (side_[place].pc != instruction.pc)
            continue;
        nearest_ = passed_ + place;
        slots_ = slots_at_branch_ + place + 1;
        const uint64_t differing = written_ | side_[place].written;
        for (Register each = reg::result_flags; each < reg::count; each++) {
            const bool differs = (differing >> each & 1) != 0 && each != reg::general(isa::Rsp);
            ready_[each] = differs ? end_ : at_branch_[each];
        }
    }
    passed_++;
    written_ |= instruction.written;
}

void WrongPath::follow(const Instruction &instruction, const Access *access)
{
    if (passed_ < nearest_)
        seek_join(instruction);
    const Cycle renamed = start_ + slots_ / width_;
    if (slots_ == 0 ? passed_ >= nearest_ : slots_ >= window_ || renamed >= end_)
        end_ = 0;
    for (const MicroOp &step : instruction.steps) {
        if (step.order != Free)
            end_ = 0;
        if (end_ == 0 || slots_ == 0)
            return;
        slots_ += step.slots;
        Cycle time = renamed + 2;
        for (const Register read : step.reads)
            time = std::max(time, ready_[read]);
        const bool loads = step.work == Work::Load && time < end_ && access != nullptr &&
                           access->transfer == Transfer::Load && access->size != 0;
        time = loads ? memory_.early_load(time, *access) : time + step.latency;
        for (const Register written : step.writes)
            ready_[written] = time;
    }
}

} // namespace twz::quick
