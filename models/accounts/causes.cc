#include "models/accounts/causes.hh"

#include <algorithm>

#include "isa/encoding.hh"

namespace twz
{
namespace
{

Role role_in_extension(const isa::x86::Instruction &in)
{
    const auto decoded = isa::decode(false, in.rex, in.opcode, in.modrm);
    switch (decoded ? decoded->operation : isa::Operation::Undefined) {
    case isa::Operation::Jmpp:
    case isa::Operation::Pret:
        return Role::RingChange;
    case isa::Operation::Fotlea:
        return Role::Fotlea;
    case isa::Operation::Fotfill:
        return Role::Fotfill;
    case isa::Operation::Fotgen:
    case isa::Operation::Undefined:
        return Role::Plain;
    }
    __builtin_unreachable();
}

// Of those that the engines run by their own code
Role role_by_opcode(const isa::x86::Instruction &in)
{
    using isa::x86::Map;
    const auto is = [&](Map map, std::initializer_list<uint8_t> opcodes) {
        return in.map == map && std::count(opcodes.begin(), opcodes.end(), in.opcode) != 0;
    };
    if (is(Map::Escape, {0x01}) && in.modrm == 0xf8)
        return Role::Swapgs;
    // int3, int, iret; syscall, sysret
    if (is(Map::OneByte, {0xcc, 0xcd, 0xcf}) || is(Map::Escape, {0x05, 0x07}))
        return Role::RingChange;
    if (is(Map::OneByte, {0xfa, 0xfb})) // cli and sti drain nothing
        return Role::Plain;
    const bool lfence = is(Map::Escape, {0xae}) && in.modrm >> 3 == 0xe8 >> 3;
    const bool reads_clock =
        is(Map::Escape, {0x31}) || (is(Map::Escape, {0x01}) && in.modrm == 0xf9);
    if (lfence || reads_clock || is(Map::OneByte, {0x9d}) || in.is(isa::x86::Privileged)) // popf
        return Role::Fence;
    return in.locked ? Role::Locked : Role::Plain;
}

} // namespace

Role role_of(const isa::x86::Instruction &in)
{
    using isa::x86::Action;
    switch (in.action) {
    case Action::Extension:
        return role_in_extension(in);
    case Action::Halt:
        return Role::Halt;
    case Action::Pause:
        return Role::Pause;
    case Action::M5op:
    case Action::Cpuid:
    case Action::Sfence:
    case Action::Mfence:
    case Action::Clflush:
    case Action::Clflushopt:
    case Action::Clwb:
    case Action::Wrmsr:
        return Role::Fence;
    case Action::Fault:
    case Action::Missing:
        return Role::Plain;
    default:
        return role_by_opcode(in);
    }
}

} // namespace twz
