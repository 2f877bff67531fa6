// Finds an opcode's rows in the table.
#pragma once

#include <bitset>

#include "isa/x86/instruction.hh"

namespace twz::isa::x86
{

// A row's encoding, parsed
struct Pattern {
    const Form *form;
    std::bitset<256> selectors; // none set: prefixes are no part of the opcode
    std::bitset<256> modrms;
    bool has_modrm;
    bool needs_rex_b;
};

// In the table's order
const std::vector<Pattern> &patterns(bool vex, Map map, uint8_t opcode);

} // namespace twz::isa::x86
