// fotlea, fotgen and fotfill. With the walker, the pipeline gets fotlea in the steps that
// gem5-ext/instructions/fot_ops.cc has: a lookup that is also a predicted branch, the walk's
// dependent loads, and a last step.
#include <cstring>

#include "quick-engine/instructions/emulator.hh"

namespace twz::quick
{
namespace
{

constexpr uint64_t carry_flag = 1;
constexpr uint64_t overflow_flag = 0x800;

} // namespace

isa::Refusal Emulator::fot_instruction(FotInstruction body, const isa::Instruction &decoded)
{
    if (const isa::Refusal fault = isa::check_fot(extension_.state()))
        return fault;
    (this->*body)(decoded);
    cpu_.pc() += timing_.length;
    return std::nullopt;
}

void Emulator::fotgen(const isa::Instruction &decoded)
{
    cpu_.reg(decoded.rm) = extension_.state().fot_generation;
    timing_.add({Work::Integer, {reg::general(decoded.rm)}});
}

void Emulator::fotfill(const isa::Instruction & /*decoded*/)
{
    if (const auto fill = isa::fotfill(extension_.state(), cpu_.ring(), cpu_.reg(isa::Rdi),
                                       cpu_.reg(isa::Rsi), cpu_.reg(isa::Rdx), cpu_.reg(isa::Rcx)))
        extension_.fot().fill(*fill);
    timing_.add({Work::Integer,
                 {},
                 {reg::general(isa::Rdi), reg::general(isa::Rsi), reg::general(isa::Rdx),
                  reg::general(isa::Rcx)}});
}

void Emulator::fotlea(const isa::Instruction &decoded)
{
    const uint64_t holder = cpu_.reg(decoded.rm);
    const uint64_t pointer = cpu_.reg(decoded.reg);
    const Register changed = reg::general(decoded.reg);
    const MicroOp lookup{
        Work::Lookup, {changed, reg::carry_flags}, {changed, reg::general(decoded.rm)}};
    const std::optional<isa::FotKey> key = isa::fot_key(cpu_.ring(), holder, pointer);
    std::optional<isa::Slot> slot;
    if (key)
        slot = extension_.fot().lookup(*key);
    timing_.add(lookup).latency = key ? extension_.fot().hit_cycles() : 1;
    if (FotWalker &walker = extension_.walker(); walker.present()) {
        const auto fot_walk = key && !slot ? walker.begin(extension_.state(), *key) : std::nullopt;
        timing_.add({fot_walk ? Work::Skip : Work::NoSkip, {reg::scratch}, {changed}, Free, 0});
        if (key && fot_walk) {
            timing_.role = Role::FotMiss;
            slot = walk_fot(*fot_walk);
            if (slot)
                extension_.fot().fill({*key, *slot});
            walker.retired(slot.has_value());
            timing_.add({Work::Integer, lookup.writes, {reg::scratch}});
        }
    }
    const isa::FotleaResult result = isa::fotlea(holder, pointer, slot);
    timing_.leaves_miss = result.miss;
    cpu_.reg(decoded.reg) = result.value;
    cpu_.set_flags((cpu_.flags() & ~(carry_flag | overflow_flag)) | (result.miss ? carry_flag : 0));
}

std::optional<isa::Slot> Emulator::walk_fot(isa::FotWalk fot_walk)
{
    using Stage = isa::FotWalk::Stage;
    while (!fot_walk.done()) {
        const Stage before = fot_walk.stage();
        const isa::FotWalk::Load load = fot_walk.next(extension_.state());
        isa::FotWalk::Bytes bytes{};
        uint8_t *data = nullptr;
        if (!checked_access({load.address, isa::Use::Read, true}, Transfer::Load, data))
            std::memcpy(bytes.data(), data, load.size);
        extension_.walker().loaded(fot_walk, bytes);

        const Stage after = fot_walk.stage();
        timing_.add({Work::Load, {reg::scratch}, {reg::scratch}});
        // Fetch expects an entry, a bucket and one link.
        const bool expected = after == Stage::Bucket ||
                              (before == Stage::Bucket && after == Stage::Link) ||
                              (before == Stage::Link && fot_walk.done());
        if (!expected)
            timing_.add({Work::Unpredicted, {}, {reg::scratch}, Free, 0});
        if (after == Stage::Bucket)
            timing_.add(
                {Work::Multiply, {reg::scratch}, {reg::scratch}, Free, isa::FotWalk::hash_cycles});
    }
    return fot_walk.result();
}

} // namespace twz::quick
