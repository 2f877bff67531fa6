// What the guest does to the NVM. The pages that it wrote go to nvm.pages at the end, if asked for.
// For `twzsim crash`, nvm.trace has each store, flush and fence as an Event, in the order
// in which they ran.
#pragma once

#include <fstream>
#include <set>
#include <vector>

#include "quick-engine/instruction.hh"
#include "quick-engine/physical_memory.hh"

namespace twz::quick
{

class NvmLog
{
  public:
    NvmLog(const PhysicalMemory &memory, const Settings &settings);

    bool tracing() const { return trace_.is_open(); }
    // Right after a store to the NVM, while memory holds what it wrote
    void stored(const Access &access);
    void retired(unsigned core, const Stretch &stretch);
    void block_ended() { words_.clear(); }
    // False if a file could not be written
    bool finish();

  private:
    // scripts/twzsim/persistence.py reads these.
    enum Kind : uint8_t { Store, NonTemporalStore, Flush, OrderedFlush, Fence };

    struct Event {
        uint64_t kind;   // with the core's number from bit 8 up
        uint64_t offset; // of an aligned 8-byte word, the unit that persists atomically
        uint64_t value;
        uint64_t pc;
    };

    struct Word {
        uint16_t instruction;
        Event event;
    };

    void retired(unsigned core, const Instruction &instruction, const Access *first,
                 const Access *last);
    void append(unsigned core, Event event);

    const PhysicalMemory &memory_;
    std::string pages_path_;
    std::set<uint64_t> pages_;
    uint64_t last_page_ = ~0UL;
    std::ofstream trace_;
    std::vector<Word> words_;    // stored by the running block
    std::vector<bool> unfenced_; // by core
};

} // namespace twz::quick
