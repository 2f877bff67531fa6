// Enters what the O3 CPU retires in its core's ledger and profile.
#pragma once

#include <unordered_map>

#include "cpu/base.hh"
#include "gem5-ext/compat/retirement.hh"
#include "gem5-ext/cpu/isa.hh"
#include "gem5-ext/memory/waits.hh"

namespace twz::ext
{

class Bookkeeper
{
  public:
    Bookkeeper(Isa &core, CoreAccount &account, Waits &waits);

    // hlt retires only when the core wakes again.
    void halting(uint64_t pc);
    // For a data access that missed the first TLB
    void translated(gem5::InstSeqNum number);

    // Those that retire, with the microcode's own
    uint64_t branches = 0;
    uint64_t mispredicts = 0;

  private:
    using Step = compat::Retirement::Step;

    // Of a micro-op, by its number
    struct Note {
        gem5::InstSeqNum number = 0;
        uint64_t value = 0;
    };

    struct CodePage {
        uint64_t flushes = ~0UL; // of the TLBs, when it was last looked at
        uint64_t physical = 0;
        std::vector<uint8_t> bytes;
    };

    void retired(const Step &step);
    void begin(const Step &step);
    void explain_lateness(const Step &step);
    void end(uint64_t now);
    uint32_t site_of(uint64_t pc);

    Isa &core_;
    gem5::BaseCPU &cpu_;
    CoreAccount &account_;
    Waits &waits_;
    Mmu &mmu_;
    Isa::Kind kind_{}; // of the instruction that is retiring
    bool begun_ = false;
    bool in_rom_ = false;
    gem5::InstSeqNum last_number_ = 0;
    bool last_steered_ = false;
    gem5::Tick last_time_ = 0;
    uint64_t stack_slot_ = 0;
    uint64_t instructions_ = 0; // as the last one ended
    std::vector<Note> translations_;
    std::vector<Note> store_sites_;
    std::unordered_map<uint64_t, CodePage> code_;
    compat::Retirement retirement_;
};

} // namespace twz::ext
