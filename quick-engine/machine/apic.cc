#include "quick-engine/machine/apic.hh"

#include <algorithm>

namespace twz::quick
{
namespace
{

enum Register : uint16_t {
    Id = 0x20,
    Version = 0x30,
    TaskPriority = 0x80,
    EndOfInterrupt = 0xb0,
    Command = 0x300,
    Destination = 0x310,
    Timer = 0x320,
    InitialCount = 0x380,
    CurrentCount = 0x390,
    Divide = 0x3e0,
};

constexpr uint32_t command_busy = 0x1000;
constexpr uint32_t timer_masked = 0x10000;
constexpr uint32_t timer_periodic = 0x20000;
constexpr uint32_t version = 0x50014; // as gem5's
constexpr unsigned broadcast = 0xff;

} // namespace

bool ApicCommand::reaches(unsigned core) const
{
    // As in gem5, a core's logical ID is taken to be its bit.
    const bool named = logical() ? (destination >> core & 1) != 0
                                 : destination == core || destination == broadcast;
    const bool by_shorthand[] = {named, core == sender, true, core != sender};
    return by_shorthand[bits >> 18 & 3];
}

Cycle Apic::tick() const
{
    return 16UL << (((at(Divide) & 3) | (at(Divide) & 8) >> 1) + 1) % 8;
}

uint32_t Apic::read(Cycle now, uint64_t offset) const
{
    if (offset == CurrentCount)
        return expiry_ == never || expiry_ < now ? 0 : (expiry_ - now) / tick();
    if (offset == Command)
        return at(offset) & ~command_busy;
    if (offset == Version)
        return version;
    return offset == Id ? id_ << 24 : at(offset);
}

std::optional<ApicCommand> Apic::write(Cycle now, uint64_t offset, uint32_t value)
{
    registers_[offset / 16 % registers_.size()] = value;
    if (offset == Command)
        return ApicCommand{value, id_, at(Destination) >> 24};
    if (offset == EndOfInterrupt && !in_service_.empty())
        in_service_.pop_back();
    else if (offset == InitialCount)
        expiry_ = value == 0 ? never : now + value * tick();
    update();
    return std::nullopt;
}

void Apic::set_deadline(uint64_t tsc)
{
    expiry_ = tsc == 0 ? never : tsc;
    update();
}

void Apic::request(Cycle when, unsigned vector)
{
    const auto same = [=](const Request &each) { return each.vector == vector; };
    if (std::none_of(requests_.begin(), requests_.end(), same))
        requests_.push_back({when, vector});
    update();
}

Handover::Apic Apic::state() const
{
    Handover::Apic state{registers_, deadline(), {}, {}};
    for (const Request &request : requests_)
        state.requested.set(request.vector);
    for (const unsigned vector : in_service_)
        state.in_service.set(vector);
    return state;
}

Apic::Request Apic::timer_request() const
{
    return {(at(Timer) & timer_masked) != 0 ? never : expiry_, at(Timer) & 0xff};
}

Cycle Apic::ready(const Request &request) const
{
    const unsigned floor =
        std::max(at(TaskPriority) & 0xff, in_service_.empty() ? 0 : in_service_.back());
    return request.vector / 16 > floor / 16 ? request.when : never;
}

void Apic::update()
{
    due_ = ready(timer_request());
    for (const Request &request : requests_)
        due_ = std::min(due_, ready(request));
}

unsigned Apic::acknowledge(Cycle now)
{
    if (const Request timer = timer_request(); timer.when <= now) {
        // Periods that passed meanwhile are lost, as in hardware.
        const Cycle period = at(InitialCount) * tick();
        const bool again = (at(Timer) & timer_periodic) != 0;
        expiry_ = again ? now + period - (now - expiry_) % period : never;
        request(timer.when, timer.vector);
    }
    const auto urgency = [=](const Request &each) { return each.when <= now ? each.vector : 0; };
    const auto chosen = std::max_element(
        requests_.begin(), requests_.end(),
        [=](const Request &one, const Request &other) { return urgency(one) < urgency(other); });
    in_service_.push_back(chosen->vector);
    requests_.erase(chosen);
    update();
    return in_service_.back();
}

} // namespace twz::quick
