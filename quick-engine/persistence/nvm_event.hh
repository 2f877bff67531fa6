// A store to the NVM, a flush or a fence. scripts/twzsim/crash/trace.py reads these.
#pragma once

#include <cstdint>

namespace twz::quick
{

struct NvmEvent {
    enum Kind : uint8_t {
        Store,
        NonTemporalStore,
        Flush,
        OrderedFlush,
        Fence,
        Return,    // to the program's code, from code that made events
        IdleFence, // an sfence with no flush or non-temporal store to wait for
        Mark,      // of a region's begin or end
        Mutated,   // a flush or fence that host.mutant took out
    };

    // Whether one instruction made both
    bool is_with(const NvmEvent &other) const
    {
        return instruction == other.instruction && instruction != 0;
    }
    unsigned word_in_line() const { return offset / 8 % 8; }

    Kind kind;
    uint64_t offset = 0;      // of an aligned 8-byte word, the unit that persists atomically
    uint64_t value = 0;       // of a flush or fence, how often its instruction has run
    uint64_t pc = 0;          // see CodePages
    uint64_t instruction = 0; // the same for the stores of one execution of it
    uint32_t stack = 0;       // see CallStacks
    uint16_t thread = 0;      // 0 in ring 0
    uint8_t core = 0;
};

static_assert(sizeof(NvmEvent) == 48);

} // namespace twz::quick
