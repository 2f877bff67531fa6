// Each thread's call stack, followed from its calls and returns, so that it needs no frame pointers
// or unwind tables. A stack is a number: a call's address on top of another stack, or 0 for none.
// Ring 0 has a stack for each core, which starts empty at each entry.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "quick-engine/instructions/instruction.hh"

namespace twz::quick
{

class CallStacks
{
  public:
    struct Call {
        uint64_t below;
        uint64_t pc;
    };

    explicit CallStacks(uint64_t cores) : kernel_(cores), running_(kernel_.data()) {}

    // Before a stretch's events. `thread` is isa::State::thread.
    void enter(unsigned core, uint64_t thread, uint64_t pc);
    // After them. `tag` is CodePages::tag.
    void leave(const Stretch &stretch, uint64_t tag);

    uint32_t stack() const { return running_->frames.empty() ? 0 : running_->frames.back().stack; }
    uint16_t thread() const { return running_->number; }
    const std::vector<Call> &calls() const { return calls_; }

  private:
    struct Frame {
        uint64_t slot; // of its return address
        uint32_t stack;
    };

    struct Thread {
        uint16_t number = 0;
        std::vector<Frame> frames;
    };

    uint32_t with_call(uint64_t pc);

    std::vector<Thread> kernel_;
    std::unordered_map<uint64_t, Thread> threads_;
    Thread *running_;
    std::vector<Call> calls_{Call{}};
    std::map<std::pair<uint32_t, uint64_t>, uint32_t> known_;
};

} // namespace twz::quick
