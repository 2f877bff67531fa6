#include "gem5-ext/cpu/code_watch.hh"

#include <functional>

#include "cpu/o3/cpu.hh"
#include "gem5-ext/compat/o3.hh"

namespace twz::ext
{
namespace
{

class Again : public gem5::ReExec
{
  public:
    explicit Again(std::function<void(uint64_t pc)> first) : first_(std::move(first)) {}

    void invoke(gem5::ThreadContext *thread, const gem5::StaticInstPtr &instruction) override
    {
        first_(thread->pcState().instAddr());
        ReExec::invoke(thread, instruction);
    }

  private:
    std::function<void(uint64_t)> first_;
};

} // namespace

CodeWatch::CodeWatch(gem5::ThreadContext &thread)
    : cpu_(dynamic_cast<gem5::o3::CPU &>(*thread.getCpuPtr()))
{
    all_.push_back(this);
}

void CodeWatch::fetched(uint64_t physical)
{
    const uint64_t line = physical / line_size;
    if (!lines_.insert(line).second)
        return;
    may_hold_code_[line % may_hold_code_.size()] = true;
    for (CodeWatch *each : all_)
        if (compat::is_storing_to(each->cpu_, line * line_size, line_size))
            (each == this ? overtook_store_ : written_elsewhere_) = true;
}

void CodeWatch::tell_others(uint64_t line) const
{
    for (CodeWatch *each : all_)
        if (each != this && each->lines_.count(line) != 0)
            each->written_elsewhere_ = true;
}

gem5::Fault CodeWatch::storing(uint64_t physical)
{
    const uint64_t line = physical / line_size;
    if (!may_hold_code_[line % may_hold_code_.size()])
        return gem5::NoFault;
    tell_others(line);
    if (writer_ || lines_.count(line) == 0)
        return gem5::NoFault;
    return std::make_shared<Again>([this](uint64_t pc) { writer_ = pc; });
}

gem5::Fault CodeWatch::start_afresh()
{
    return std::make_shared<Again>([this](uint64_t /*pc*/) { starting_afresh_ = true; });
}

// Fetch runs on for some cycles after a fault, so only its squash forgets the lines.
void CodeWatch::squashed()
{
    if (!std::exchange(starting_afresh_, false))
        return;
    compat::drop_fetch_buffer(cpu_);
    lines_.clear();
    writer_.reset();
    overtook_store_ = written_elsewhere_ = false;
}

} // namespace twz::ext
