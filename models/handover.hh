// A running machine, as the quick engine leaves it for gem5. Its folder has:
//
//   machine     this, which only the same build reads
//   dram.pages  the pages that have been used, as a PageFile
//   nvm.pages   the same; they lie over the run's image
//
// Memory has every store, so what the caches hold matters only to timing. That and the other warm
// state are lists of what was used, the oldest first, which fit any board.
#pragma once

#include <array>
#include <bitset>
#include <string>
#include <vector>

#include "isa/fot.hh"
#include "isa/x86/context.hh"
#include "models/marks.hh"
#include "models/settings.hh"

namespace twz
{

// At the end of a set-up, or for each of the windows of --sample
inline bool hands_over(const Settings &settings)
{
    return settings.has("host.hand_over") || settings.has("host.windows");
}

struct Handover {
    struct Segment {
        uint64_t base;
        uint32_t limit;
        uint32_t flags; // as in the upper half of a descriptor
        uint16_t selector;
    };

    enum SegmentName : uint8_t { Es, Cs, Ss, Ds, Fs, Gs, Ldt, Task, Gdt, Idt };
    enum class Activity : uint8_t { AwaitingStartup, Running, Halted };

    // EFER, STAR, LSTAR, CSTAR, SFMASK, the other GS base, TSC_AUX, sysenter's three, and PAT
    static constexpr std::array<uint32_t, 11> msr_numbers{
        0xc0000080, 0xc0000081, 0xc0000082, 0xc0000083, 0xc0000084, 0xc0000102,
        0xc0000103, 0x174,      0x175,      0x176,      0x277};

    struct Registers {
        std::array<uint64_t, 16> general;
        uint64_t pc;
        uint64_t flags;
        std::array<uint64_t, 5> control;
        std::array<Segment, Idt + 1> segments;
        std::array<uint64_t, msr_numbers.size()> msrs;
        isa::x86::FloatState floats;
        isa::State extension;
        uint64_t tsc_adjust;
        uint64_t deadline; // the latest until which a thread sleeps
        Activity activity;
    };

    struct Apic {
        std::array<uint32_t, 64> registers; // by their offsets over 16
        uint64_t expiry;                    // the timer's cycle, or 0
        std::bitset<256> requested;
        std::bitset<256> in_service;
    };

    struct Use {
        uint64_t line : 63;
        uint64_t written : 1;
    };

    struct Branch {
        uint64_t pc; // of a fused pair, the first's
        uint64_t target;
        isa::x86::Flow flow;
        bool taken;
    };

    struct Core {
        Registers registers{};
        Apic apic{};
        std::vector<Use> l2, l1d, l1i, walk_cache;
        std::vector<uint64_t> itlb, dtlb, stlb; // virtual addresses
        std::vector<isa::FotFill> fot;
        std::vector<Branch> branches;
    };

    // An m5op with a delay
    struct Delayed {
        Picoseconds due;
        unsigned function;
        uint64_t argument;
    };

    static Handover read(const std::string &folder);
    bool write(const std::string &folder);

    uint64_t cycle = 0;
    bool set_up = false;
    std::vector<Delayed> agenda;
    std::vector<std::array<uint64_t, 2>> work_items; // each one's number, and its open passes
    M5Regions::Statistics statistics{};
    std::vector<Use> l3;
    std::vector<Use> nvm; // the controller's last accesses, by line within the NVM
    std::vector<Core> cores;
};

} // namespace twz
