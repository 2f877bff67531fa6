// A store to the NVM, a flush or a fence. scripts/twzsim/crash/persistence.py reads these.
#pragma once

#include <cstdint>

namespace twz::quick
{

struct NvmEvent {
    enum Kind : uint8_t { Store, NonTemporalStore, Flush, OrderedFlush, Fence };

    uint64_t kind;   // in a trace, with the core's number from bit 8 up
    uint64_t offset; // of an aligned 8-byte word, the unit that persists atomically
    uint64_t value;
    uint64_t pc;
};

} // namespace twz::quick
