#include "quick-engine/persistence/call_stacks.hh"

namespace twz::quick
{
namespace
{

// A frame further below than this is on another stack, such as twix's or a signal's.
constexpr uint64_t deepest_jump = 1 << 20;

} // namespace

void CallStacks::enter(unsigned core, uint64_t thread, uint64_t pc)
{
    running_ = &kernel_[core];
    if (static_cast<int64_t>(pc) < 0)
        return;
    running_->frames.clear();
    running_ = &threads_[thread];
    if (running_->number == 0)
        running_->number = threads_.size();
}

// Recursion folds onto the first such call, or each depth would be a stack of its own.
uint32_t CallStacks::with_call(uint64_t pc)
{
    const auto [entry, fresh] = known_.try_emplace({stack(), pc}, stack());
    while (fresh && entry->second != 0 && calls_[entry->second].pc != pc)
        entry->second = calls_[entry->second].below;
    if (entry->second == 0) {
        entry->second = calls_.size();
        calls_.push_back({stack(), pc});
    }
    return entry->second;
}

void CallStacks::leave(const Stretch &stretch, uint64_t tag)
{
    const Instruction &last = stretch.last[-1];
    const bool calls = last.flow == Flow::Call || last.flow == Flow::IndirectCall;
    if ((!calls && last.flow != Flow::Return) || stretch.first_access == stretch.last_access ||
        static_cast<int64_t>(last.pc ^ stretch.next_pc) < 0)
        return;
    // Frames at or below this one have returned, or a longjmp or an exception has left them.
    const uint64_t slot = stretch.last_access[-1].address;
    std::vector<Frame> &frames = running_->frames;
    while (!frames.empty() && slot - frames.back().slot < deepest_jump)
        frames.pop_back();
    if (calls) {
        frames.push_back({slot, with_call(last.pc | tag)});
        return;
    }
    // Those on another stack may have been left too. The frame, if there is one, is near.
    for (size_t depth = 1; depth <= std::min<size_t>(frames.size(), 32); depth++) {
        if (frames[frames.size() - depth].slot == slot) {
            frames.resize(frames.size() - depth);
            break;
        }
    }
}

} // namespace twz::quick
