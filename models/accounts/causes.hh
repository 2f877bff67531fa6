// What a cycle can be charged to, and what the rule in ledger.hh must know of an instruction.
#pragma once

#include <array>

#include "isa/x86/instruction.hh"

namespace twz
{

enum class Cause : uint8_t {
    Retiring,
    FrontEnd,
    Mispredictions,
    Dependences,
    // Where a line can come from, the nearest first
    L1,
    L2,
    L3,
    OtherCores,
    Dram,
    Nvm,
    TlbWalks,
    FotMisses,
    Fences,
    RingChanges,
    Idle,
};

constexpr std::array cause_names{
    "retiring",  "front_end",  "mispredictions",     "dependences",  "l1",
    "l2",        "l3",         "other_cores",        "dram",         "nvm",
    "tlb_walks", "fot_misses", "flushes_and_fences", "ring_changes", "idle",
};
static_assert(cause_names.size() == static_cast<size_t>(Cause::Idle) + 1);

enum class Role : uint8_t {
    Plain,
    Locked,
    Fence, // or a flush, or anything else that waits for all before it
    RingChange,
    Swapgs,
    Trap, // the microcode that enters a handler
    Halt,
    Pause,
    Fotlea,
    FotMiss, // a walk, or the software that a miss leads to
    Fotfill,
};
constexpr size_t role_count = static_cast<size_t>(Role::Fotfill) + 1;

Role role_of(const isa::x86::Instruction &in);

// How an access went, as an engine's memory saw it
struct Served {
    Cause wait = Cause::L1;
    bool missed = false; // it fetched the line itself, from there
};

} // namespace twz
