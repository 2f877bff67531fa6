// What the guest does to the NVM. The pages that it wrote go to nvm.pages at the end, if asked for.
// For `twzsim crash`, nvm.trace has each store, flush and fence as an NvmEvent, in the order
// in which they ran; or nvm.sites has how many each instruction made, for choosing a PowerCut.
#pragma once

#include <fstream>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "quick-engine/instructions/instruction.hh"
#include "quick-engine/memory/physical_memory.hh"
#include "quick-engine/persistence/power_cut.hh"

namespace twz::quick
{

class NvmLog
{
  public:
    NvmLog(const PhysicalMemory &memory, const Settings &settings);

    bool tracing() const { return tracing_; }
    // Right after a store to the NVM, while memory holds what it wrote
    void stored(const Access &access);
    void written_by_host(uint64_t physical);
    // Gives the instruction that power fails at, if any.
    const Instruction *retired(unsigned core, const Stretch &stretch);
    void block_ended() { words_.clear(); }
    // False if a file could not be written
    bool finish(bool power_failed);
    uint64_t stores_lost() const { return cut_ ? cut_->stores_lost() : 0; }

  private:
    struct Word {
        uint16_t instruction;
        NvmEvent event;
    };

    // These two return false if power fails first.
    bool retired(unsigned core, const Instruction &instruction, const Access *first,
                 const Access *last);
    bool append(unsigned core, NvmEvent event);

    const PhysicalMemory &memory_;
    std::string folder_;
    bool saves_pages_, counts_sites_, tracing_;
    std::optional<PowerCut> cut_;
    std::unordered_map<uint64_t, uint64_t> sites_;
    std::set<uint64_t> pages_;
    uint64_t last_page_ = ~0UL;
    std::ofstream trace_;
    std::vector<Word> words_;    // stored by the running block
    std::vector<bool> unfenced_; // by core
};

} // namespace twz::quick
