// The extension's architectural state, and the faults that its rules raise.
#pragma once

#include <cstdint>
#include <optional>

#include <twz/isa.h>

namespace twz::isa
{

enum class Vector : uint8_t {
    DivideError = 0,
    Debug = 1,
    InvalidOpcode = 6,
    StackFault = 12,
    GeneralProtection = 13,
    PageFault = 14,
    X87Exception = 16,
    SimdException = 19,
};

struct Fault {
    Vector vector;
    uint32_t code = 0;
    uint64_t address = 0; // CR2, for a page fault
};

// Empty when the operation may go ahead
using Refusal = std::optional<Fault>;

constexpr Fault invalid_opcode{Vector::InvalidOpcode};

constexpr Fault general_protection(uint32_t code)
{
    return {Vector::GeneralProtection, code};
}

constexpr unsigned user_ring = 3;

struct State {
    uint64_t control = 0;
    uint64_t protected_stack = 0;
    uint64_t depth = 0;
    uint64_t fot_generation = 0;
    uint64_t fot_buckets = 0;
    uint64_t fot_slots = 0;

    bool protected_calls() const { return (control & TWZ_CONTROL_PROTECTED) != 0; }
    // What a mark names its thread by. A kernel that knows nothing of the extension switches FS.
    uint64_t thread(uint64_t fs_base) const { return control != 0 ? protected_stack : fs_base; }
    // The same for a profile, which must also tell a process from its fork
    uint64_t thread(uint64_t fs_base, uint64_t cr3) const { return thread(fs_base ^ cr3 << 20); }
    bool fot() const { return (control & TWZ_CONTROL_FOT) != 0; }
};

} // namespace twz::isa
