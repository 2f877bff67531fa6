#include "quick-engine/instructions/emulator.hh"

#include "models/m5ops.hh"
#include "quick-engine/instructions/microcode.hh"

namespace twz::quick
{

using isa::x86::Action;

isa::Refusal Emulator::run(const isa::x86::Instruction &in)
{
    accesses_.clear();
    timing_.steps.clear();
    timing_.written = 0;
    timing_.flow = Flow::None;
    timing_.role = role_of(in);
    timing_.fences = timing_.flushes = timing_.leaves_miss = false;
    timing_.pc = cpu_.pc();
    timing_.length = in.length;
    if (in.action == Action::Fault)
        return in.fault;
    if (in.action == Action::DebugTrap) {
        cpu_.pc() += in.length;
        return isa::Fault{isa::Vector::Debug};
    }
    if (in.action == Action::M5op) {
        timing_.add({}).order =
            is_gem5s(static_cast<uint16_t>(in.immediate)) ? Oldest | DrainAfter : Oldest;
        cpu_.pc() += in.length;
        return std::nullopt;
    }
    const auto decoded = in.action == Action::Extension
                             ? isa::decode(false, in.rex, in.opcode, in.modrm)
                             : std::nullopt;
    return decoded ? extension_instruction(*decoded) : flush(in);
}

Stretch Emulator::what_ran(uint64_t physical, uint32_t site)
{
    timing_.site = site;
    const Access *first = accesses_.data();
    return {&timing_, &timing_ + 1, physical, 0, first, first + accesses_.size(), cpu_.pc()};
}

isa::Refusal Emulator::checked_access(const isa::Access &access, Transfer transfer, uint8_t *&data)
{
    Cpu::Place place{};
    if (const isa::Refusal fault = path_.locate(access, place))
        return fault;
    data = place.data;
    accesses_.push_back({access.address, place.physical, 0, transfer, sizeof(uint64_t)});
    return std::nullopt;
}

isa::Refusal Emulator::extension_instruction(const isa::Instruction &decoded)
{
    switch (decoded.operation) {
    case isa::Operation::Jmpp: {
        // A speculative core's decoder looks at the target, so there is no load to time.
        const Work look = extension_.speculative() ? Work::Integer : Work::Load;
        timing_.add({look, {reg::scratch}, {reg::general(decoded.rm)}});
        return jmpp(cpu_.reg(decoded.rm));
    }
    case isa::Operation::Pret:
        return pret();
    case isa::Operation::Fotlea:
        return fot_instruction(&Emulator::fotlea, decoded);
    case isa::Operation::Fotgen:
        return fot_instruction(&Emulator::fotgen, decoded);
    case isa::Operation::Fotfill:
        return fot_instruction(&Emulator::fotfill, decoded);
    case isa::Operation::Undefined:
        return isa::invalid_opcode;
    }
    __builtin_unreachable();
}

isa::Refusal Emulator::flush(const isa::x86::Instruction &in)
{
    uint8_t *data = nullptr;
    const isa::Access access{address_of(cpu_, in, timing_.pc), isa::Use::Read,
                             cpu_.ring() == isa::user_ring};
    const Transfer transfer = in.action == Action::Clwb ? Transfer::WriteBack : Transfer::Flush;
    if (const isa::Refusal fault = checked_access(access, transfer, data))
        return fault;
    cpu_.pc() += in.length;
    Microcode::flush(in, timing_);
    return std::nullopt;
}

} // namespace twz::quick
