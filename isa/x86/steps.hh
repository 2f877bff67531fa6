// The micro-ops of an instruction that runs by its rule. gem5 runs them, and the quick engine times
// them. No register changes before the last step that can fault, so an instruction can restart.
#pragma once

#include "isa/x86/instruction.hh"

namespace twz::isa::x86
{

constexpr unsigned widest_access = 16;
constexpr unsigned multiply_cycles = 3;

enum class Unit : uint8_t { Integer, Multiply, Vector };

struct Step {
    enum Kind : uint8_t {
        Fence,      // of a locked instruction
        Delay,      // only takes its unit's time
        Load,       // into place::Loaded, or into the core's staging area
        LoadResult, // loads, and does what Finish does
        Probe,      // asks to write the operand's last page, before the first of several stores
        Stage,      // applies the rule, and keeps what is to be stored in the staging area
        Store,      // from there, or else by applying the rule
        Finish,     // applies the rule, and writes the registers
    };

    Kind kind;
    Registers reads = 0;
    Registers writes = 0;
    Unit unit = Unit::Integer;
    uint16_t offset = 0; // within the memory operand
    uint8_t size = 0;
    bool staged = false;
    bool oldest = false; // it waits until all older instructions are done
    bool drains = false; // younger steps wait until it is done
};

std::vector<Step> plan(const Instruction &in);

} // namespace twz::isa::x86
