#include "quick-engine/pipeline.hh"

#include <algorithm>

namespace twz::quick
{
namespace
{

// The stage delays of gem5's O3 CPU, which no parameter of ours changes
constexpr Cycle fetch_to_issue = 5;
constexpr Cycle complete_to_retire = 2;
constexpr Cycle mispredict_to_fetch = 3;
constexpr Cycle retire_to_fetch = 3;
constexpr Cycle retire_to_issue = 5;
constexpr Cycle forwarding_latency = 2;
constexpr Cycle trap_latency = 13;
constexpr unsigned stack_pointer = 4;

} // namespace

Pipeline::Pipeline(Caches &caches, const Settings &settings, Counters &counters)
    : caches_(caches), write_buffers_(caches, settings, counters),
      width_(settings.number("cpu.width")), reorder_buffer_(settings.number("cpu.rob_entries")),
      load_queue_(settings.number("cpu.load_queue")),
      store_queue_(settings.number("cpu.store_queue")),
      uops_(counters.add("cpu.uops", Unit::Count, "micro-ops retired")),
      mispredicts_(counters.add("cpu.mispredicts", Unit::Count, "branches mispredicted"))
{
}

void Pipeline::redirect(Cycle when)
{
    fetched_ = std::max(fetched_ + 1, when);
    fetch_slots_ = 0;
}

// When the instruction's last micro-op can issue
Cycle Pipeline::fetch(const Instruction &instruction, uint64_t physical)
{
    if (const uint64_t line = (physical + instruction.length - 1) / line_size;
        line != fetch_line_) {
        fetch_line_ = line;
        // The next line is asked for in the last cycle of this one.
        fetched_ = caches_.l1i.fetch(fetched_, line) - (fetch_slots_ == 0 ? 1 : 0);
        fetch_slots_ = 0;
    }
    for (fetch_slots_ += instruction.uops; fetch_slots_ > width_; fetch_slots_ -= width_)
        fetched_++;
    const Cycle room = std::max(reorder_buffer_.oldest(), dispatch_floor_);
    if (room > fetched_ + fetch_to_issue) {
        fetched_ = room - fetch_to_issue;
        fetch_slots_ = std::min<uint64_t>(instruction.uops, width_);
    }
    return fetched_ + fetch_to_issue;
}

Cycle Pipeline::ready(RegisterSet registers) const
{
    Cycle latest = 0;
    for (; registers != 0; registers &= registers - 1)
        latest = std::max(latest, register_ready_[__builtin_ctzl(registers)]);
    return latest;
}

Cycle Pipeline::load(const Access &access, Cycle issue)
{
    issue = std::max({issue, load_floor_, load_queue_.oldest()}) + access.tlb_delay;
    const RecentStore &store = recent_stores_[access.physical / 8 % recent_stores_.size()];
    if (store.word == access.physical / 8 && store.written > issue)
        return std::max(issue, store.data_ready) + forwarding_latency;
    const uint64_t line = access.physical / line_size;
    return caches_.access_data(write_buffers_.line_free(issue, line), line, false);
}

// Stores leave one at a time after they retire, as gem5's do under TSO.
void Pipeline::store(const Access &access, Cycle data_ready)
{
    const uint64_t line = access.physical / line_size;
    const Cycle start = std::max(retired_, stores_done_);
    if (access.transfer != Transfer::Store) {
        stores_done_ = write_buffers_.accept(start, access) + 1;
    } else {
        stores_done_ = caches_.access_data(write_buffers_.line_free(start, line), line, true) - 1;
        recent_stores_[access.physical / 8 % recent_stores_.size()] = {access.physical / 8,
                                                                       data_ready, stores_done_};
    }
    store_queue_.push(stores_done_);
}

void Pipeline::retire(const Instruction &instruction, Cycle complete)
{
    if (complete + complete_to_retire > retired_) {
        retired_ = complete + complete_to_retire;
        retire_slots_ = 1;
    } else {
        for (retire_slots_ += instruction.uops; retire_slots_ > width_; retire_slots_ -= width_)
            retired_++;
    }
    for (unsigned uop = 0; uop < instruction.uops; uop++)
        reorder_buffer_.push(retired_);
    uops_ += instruction.uops;
}

void Pipeline::steer(const Instruction &instruction, Cycle complete, uint64_t next_pc)
{
    if (instruction.flow != Flow::None && !predictor_.predicts(instruction, next_pc)) {
        mispredicts_++;
        redirect(complete + mispredict_to_fetch);
    } else if (instruction.flow != Flow::None && next_pc != instruction.pc + instruction.length) {
        redirect(0);
    }
    switch (instruction.order) {
    case Order::Free:
        break;
    case Order::StoreFence:
    case Order::FullFence:
        retired_ = stores_done_ = write_buffers_.drain(std::max(retired_, stores_done_));
        if (instruction.order == Order::FullFence)
            load_floor_ = retired_ + retire_to_issue;
        break;
    case Order::Refetch:
        redirect(retired_ + retire_to_fetch);
        break;
    case Order::Exclusive:
        retired_ += instruction.refetches *
                    (retire_to_fetch + fetch_to_issue + complete_to_retire + retire_to_issue);
        [[fallthrough]];
    case Order::Drain:
        dispatch_floor_ = retired_ + retire_to_issue;
    }
}

void Pipeline::execute(const Instruction &instruction, uint64_t physical, const Access *first,
                       const Access *last, uint64_t next_pc)
{
    instructions_ += instruction.last_step ? 1 : 0;
    Cycle issue = fetch(instruction, physical);
    if (instruction.order == Order::Exclusive || instruction.order == Order::FullFence)
        issue = std::max({issue, retired_, stores_done_}) + retire_to_issue;
    const Cycle address_ready = std::max(issue, ready(instruction.address_reads));
    Cycle operands = std::max(address_ready, ready(instruction.reads));
    bool loads = false;
    for (const Access *access = first; access != last; access++) {
        if (access->transfer == Transfer::Load) {
            operands = std::max(operands, load(*access, address_ready));
            loads = true;
        } else {
            operands = std::max(operands, address_ready + access->tlb_delay);
            dispatch_floor_ = std::max(dispatch_floor_, store_queue_.oldest());
        }
    }
    const Cycle complete =
        operands + (loads ? instruction.latency : std::max<Cycle>(instruction.latency, 1));
    if (instruction.moves_stack)
        register_ready_[stack_pointer] = std::max(issue, register_ready_[stack_pointer]) + 1;
    for (RegisterSet written = instruction.writes; written != 0; written &= written - 1)
        register_ready_[__builtin_ctzl(written)] = complete;

    retire(instruction, complete);
    for (const Access *access = first; access != last; access++) {
        if (access->transfer == Transfer::Load)
            load_queue_.push(retired_);
        else
            store(*access, complete);
    }
    steer(instruction, complete, next_pc);
}

void Pipeline::skip(uint64_t count, uint64_t physical, const Access *first, const Access *last)
{
    instructions_ += count;
    fetched_ = retired_ += count;
    if (std::exchange(fetch_line_, physical / line_size) != physical / line_size)
        caches_.l1i.fetch(retired_, fetch_line_);
    for (const Access *access = first; access != last; access++) {
        const uint64_t line = access->physical / line_size;
        if (access->transfer <= Transfer::Store)
            caches_.access_data(retired_, line, access->transfer == Transfer::Store);
        else
            caches_.flush(retired_, line, access->transfer != Transfer::WriteBack);
    }
}

void Pipeline::trap()
{
    Instruction microcode;
    microcode.uops = 55;
    microcode.order = Order::Exclusive;
    microcode.refetches = 6;
    redirect(std::max(retired_, stores_done_) + trap_latency);
    retire(microcode, fetched_ + fetch_to_issue + microcode.uops / width_);
    steer(microcode, retired_, 0);
}

void Pipeline::idle_until(Cycle cycle)
{
    retired_ = std::max(retired_, cycle);
    redirect(retired_);
}

} // namespace twz::quick
