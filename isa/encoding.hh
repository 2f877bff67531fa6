// Recognises the new instructions: [REX] 0F opcode ModRM, with no other prefix.
#pragma once

#include <cstdint>
#include <optional>

#include <twz/isa.h>

namespace twz::isa
{

enum class Operation : uint8_t { Jmpp, Pret, Fotlea, Fotgen, Fotfill, Undefined };

struct Instruction {
    Operation operation;
    uint8_t reg; // fotlea's pointer
    uint8_t rm;  // fotlea's holder, jmpp's target, fotgen's result
};

// x86's numbers for the registers that the extension uses implicitly
enum Register : uint8_t {
    Rax = 0,
    Rcx = 1,
    Rdx = 2,
    Rbx = 3,
    Rsp = 4,
    Rbp = 5,
    Rsi = 6,
    Rdi = 7,
    R11 = 11
};

// Empty for an instruction that is not ours. `prefixed` means any legacy prefix.
constexpr std::optional<Instruction> decode(bool prefixed, uint8_t rex, uint8_t opcode,
                                            uint8_t modrm)
{
    if ((opcode != TWZ_OPCODE_FOTLEA && opcode != TWZ_OPCODE_GROUP) || modrm < 0xc0)
        return std::nullopt;
    const auto reg = static_cast<uint8_t>((modrm >> 3 & 7) | (rex & 4) << 1);
    const auto rm = static_cast<uint8_t>((modrm & 7) | (rex & 1) << 3);
    Operation operation = Operation::Undefined;
    if (prefixed)
        operation = Operation::Undefined;
    else if (opcode == TWZ_OPCODE_FOTLEA)
        operation = Operation::Fotlea;
    else if (reg == TWZ_GROUP_JMPP)
        operation = Operation::Jmpp;
    else if (reg == TWZ_GROUP_FOTGEN)
        operation = Operation::Fotgen;
    else if (reg == TWZ_GROUP_PRET && rm == 0)
        operation = Operation::Pret;
    else if (reg == TWZ_GROUP_FOTFILL && rm == 0)
        operation = Operation::Fotfill;
    return Instruction{operation, reg, rm};
}

} // namespace twz::isa
