// What the timing estimate knows of an instruction and of its memory accesses.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "isa/x86/costs.hh"
#include "models/accounts/causes.hh"
#include "quick-engine/clock.hh"

namespace twz::quick
{

// What gem5 renames
using Register = uint8_t;

namespace reg
{

constexpr Register none = 0;   // never written, so always ready
constexpr Register unused = 1; // never read
constexpr Register result_flags = 2;
constexpr Register carry_flags = 3; // and overflow
constexpr Register inner_flags = 4; // the microcode's own
constexpr Register product = 5;
constexpr Register x87 = 7;
constexpr Register next_pc = 8;
constexpr Register scratch = 9;
constexpr Register second_scratch = 10;
constexpr Register direction = 11;
constexpr unsigned count = 48;

constexpr Register general(unsigned number)
{
    return 16 + number;
}

constexpr Register vector(unsigned number)
{
    return 32 + number;
}

} // namespace reg

using isa::x86::Flow;

enum class Work : uint8_t {
    Integer,
    Multiply,
    Vector,
    Portless,
    LongDivision, // as Portless, but takes its time only if an access of no bytes says so
    Load,
    Prefetch,
    Store,
    Lookup,       // a load that does not go to the caches
    AwaitDurable, // a store that is done when all flushes are
    Branch,       // as the instruction's flow says
    // Branches within the microcode
    Skip,
    NoSkip,
    Repeat,
    Unpredicted,
};

// What a micro-op asks of the pipeline; they combine.
enum Order : uint16_t {
    Free = 0,
    Oldest = 1,      // it waits until all older ones have retired and all stores are done
    DrainBefore = 2, // it is not even renamed until then
    DrainAfter = 4,  // nor is the next
    Refetch = 8,     // younger ones are fetched again after it retires
    HoldsLoads = 16,
    HoldsStores = 32,
    Durable = 64, // it waits for all flushes
    // As in isa/x86/steps.hh
    Settles = 128,
    WritesSystem = 256,
    ReadsSystem = 512,
};

struct MicroOp {
    Work work = Work::Integer;
    std::array<Register, 3> writes{}; // none stands for reg::unused here
    std::array<Register, 4> reads{};  // a store's address comes from the first two
    uint16_t order = Free;
    uint16_t latency = 1;      // of an access, its address's
    isa::x86::Ports ports = 0; // 0 for those of its kind of work
    uint8_t slots = 1;
};

struct Instruction {
    // Returns the new last step.
    MicroOp &add(MicroOp step)
    {
        for (Register &each : step.writes) {
            each = each == reg::none ? reg::unused : each;
            written |= 1UL << each;
        }
        return steps.emplace_back(step);
    }

    // As most are: it has no role, orders nothing, and has no branch within it.
    bool is_simple() const
    {
        const auto simple = [](const MicroOp &step) {
            return step.order == Free && step.work <= Work::Branch;
        };
        return role == Role::Plain && !fast_string && loop == 0 && !leaves_miss &&
               std::all_of(steps.begin(), steps.end(), simple);
    }

    uint64_t pc = 0;
    uint64_t written = 0; // a bit for each register
    std::vector<MicroOp> steps;
    uint32_t site = 0; // in a profile
    uint8_t length = 0;
    uint8_t loop = 0; // the step to which Work::Repeat goes back
    Flow flow = Flow::None;
    Role role = Role::Plain;
    bool fences = false; // younger stores persist after older flushes
    bool flushes = false;
    bool store_fence = false;
    bool non_temporal = false;
    bool fast_string = false;
    bool fused = false;       // a jump, with the instruction before it
    bool leaves_miss = false; // a fotlea, to software
};

enum class Transfer : uint8_t { Load, Store, NonTemporalStore, WriteBack, Flush };

// Within one line
struct Access {
    uint64_t address;
    uint64_t physical;
    uint16_t instruction; // its place in the block
    Transfer transfer;
    uint8_t size;
    bool continues = false; // it is the rest of the one before
};

// Instructions that ran one after the other
struct Stretch {
    const Instruction *first;
    const Instruction *last;
    uint64_t physical; // of the first
    size_t place;      // likewise
    const Access *first_access;
    const Access *last_access;
    uint64_t next_pc;    // after the last
    bool simple = false; // all are known to be
};

// What a gap of --sample reads is in one line of the host's cache.
struct alignas(64) Block {
    struct Site {
        uintptr_t host_address;
        uint16_t instruction;
        bool non_temporal;
    };

    Block() = default;
    Block(uint64_t pc, uint64_t physical, unsigned size, std::vector<Instruction> instructions)
        : pc(pc), physical(physical), size(size), instructions(std::move(instructions))
    {
        simple = !this->instructions.empty() &&
                 std::all_of(this->instructions.begin(), this->instructions.end(),
                             [](const Instruction &each) { return each.is_simple(); });
    }

    uint64_t pc = 0;
    uint64_t physical = ~0UL;
    Block *follower = nullptr; // the last time that it ran
    uint16_t size = 0;
    bool simple = false; // it has instructions, and all are
    struct {
        uint32_t window = 0, cost = 0;
        uint16_t instructions = 0;
        bool repeats = false; // its last instruction may
    } priced{};
    std::vector<Site> sites;               // learnt as its accesses happen
    std::vector<Instruction> instructions; // up to the one that traps, if one does
};

} // namespace twz::quick
