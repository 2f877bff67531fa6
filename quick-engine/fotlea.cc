// fotlea. With the walker, the pipeline gets it in the steps that gem5-ext/fot_ops.cc has: a lookup
// that is also a predicted branch, the walk's dependent loads, and a last step.
#include "quick-engine/core.hh"

namespace twz::quick
{
namespace
{

constexpr uint64_t carry_flag = 1;
constexpr uint64_t overflow_flag = 0x800;

} // namespace

void Core::fotlea(const isa::Instruction &decoded, Instruction &timing)
{
    const uint64_t holder = cpu_.reg(decoded.rm);
    const uint64_t pointer = cpu_.reg(decoded.reg);
    timing.reads = only(decoded.reg) | only(decoded.rm);
    timing.writes = only(decoded.reg) | only(flags_register);
    std::optional<isa::Slot> slot;
    const std::optional<isa::FotKey> key = isa::fot_key(cpu_.ring(), holder, pointer);
    if (key) {
        slot = extension_.fot().lookup(*key);
        timing.latency = extension_.fot().hit_cycles();
    }
    if (FotWalker &walker = extension_.walker(); walker.present()) {
        const auto fot_walk = key && !slot ? walker.begin(extension_.state(), *key) : std::nullopt;
        timing.flow = Flow::Conditional;
        time_step(timing, timing.pc + (fot_walk ? 0 : timing.length));
        timing.flow = Flow::None;
        timing.latency = 1;
        if (key && fot_walk) {
            slot = walk_fot(*fot_walk, timing, only(decoded.reg));
            if (slot)
                extension_.fot().fill({*key, *slot});
            walker.retired(slot.has_value());
        } else {
            timing.reads = timing.writes = 0;
        }
    }
    const isa::FotleaResult result = isa::fotlea(holder, pointer, slot);
    cpu_.reg(decoded.reg) = result.value;
    cpu_.set_flags((cpu_.flags() & ~(carry_flag | overflow_flag)) | (result.miss ? carry_flag : 0));
}

void Core::time_step(Instruction step, uint64_t next_pc)
{
    const std::optional<isa::Page> page = walk(step.pc);
    step.last_step = false;
    if (!machine_.fast_forwarding())
    pipeline_.execute(step, page ? page->physical(step.pc) : 0, accesses_.data(),
                      accesses_.data() + accesses_.size(), next_pc);
    accesses_.clear();
}

// Each step waits for the one before through `chain`.
std::optional<isa::Slot> Core::walk_fot(isa::FotWalk fot_walk, const Instruction &fotlea,
                                        RegisterSet chain)
{
    using Stage = isa::FotWalk::Stage;
    while (!fot_walk.done()) {
        const Stage before = fot_walk.stage();
        const isa::FotWalk::Load load = fot_walk.next(extension_.state());
        isa::FotWalk::Bytes bytes{};
        uint64_t physical = 0;
        if (!checked_access({load.address, isa::Use::Read, true}, Transfer::Load, physical))
            std::memcpy(bytes.data(), memory_.at(physical), load.size);
        extension_.walker().loaded(fot_walk, bytes);

        const Stage after = fot_walk.stage();
        Instruction step = fotlea;
        step.reads = 0;
        step.address_reads = step.writes = chain;
        step.uops = after == Stage::Bucket ? 2 : 1;
        step.latency = after == Stage::Bucket ? isa::FotWalk::hash_cycles : 0;
        // Fetch expects an entry, a bucket and one link.
        const bool expected = after == Stage::Bucket ||
                              (before == Stage::Bucket && after == Stage::Link) ||
                              (before == Stage::Link && fot_walk.done());
        step.order = expected ? Order::Free : Order::Refetch;
        time_step(step, step.pc);
    }
    return fot_walk.result();
}

} // namespace twz::quick
