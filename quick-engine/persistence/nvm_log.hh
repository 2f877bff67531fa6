// What the guest does to the NVM. Each of these files is written only if a host.* setting asks:
//   nvm.pages   the pages that it wrote
//   nvm.trace   each NvmEvent, in the order in which they ran; nvm.stacks has their CallStacks
//   nvm.sites   how many events each instruction made, for choosing a PowerCut
//   nvm.reads   the offset of each word that it read
//   code.pages  the CodePages of its user code
//
// host.mutant takes flushes or fences out of the trace, to test that campaigns notice. It is the
// word `flush` or `fence`, and then addresses: of those instructions, or of calls that lead to
// them.
#pragma once

#include <fstream>
#include <optional>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "models/code_pages.hh"
#include "quick-engine/memory/physical_memory.hh"
#include "quick-engine/persistence/call_stacks.hh"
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
    void code_found(uint64_t pc, uint64_t physical);
    void region_marked(uint64_t pc);
    // Gives the instruction that power fails at, if any.
    const Instruction *retired(unsigned core, uint64_t thread, const Stretch &stretch);
    void block_ended() { words_.clear(); }
    // False if a file could not be written
    bool finish(bool power_failed);
    uint64_t stores_lost() const { return cut_ ? cut_->stores_lost() : 0; }
    // The addresses where the program's own code last ran and was called from, as text
    std::string program_place() const;

  private:
    struct Word {
        uint16_t instruction;
        NvmEvent event;
    };

    struct CoreState {
        bool unfenced = false;        // it has made an event since its last fence
        bool awaited = false;         // an sfence would wait for something, in any memory
        bool program_awaited = false; // likewise, were there only the program's fences
        bool away = false;            // code outside the program has made an event
        uint64_t last_pc = 0;         // a repeated instruction retires once for each element
        uint64_t instruction = 0;
    };

    bool in_program(uint64_t pc) const
    {
        return static_cast<int64_t>(pc) > 0 && pc - twix_start_ >= twix_size_;
    }
    bool is_mutated(const Instruction &instruction) const;
    void note_reads(const Stretch &stretch);
    // These two return false if power fails first.
    bool retired(unsigned core, const Instruction &instruction, const Access *first,
                 const Access *last);
    bool append(unsigned core, NvmEvent event);
    template <class Item>
    bool write(const char *name, const std::vector<Item> &items) const;

    const PhysicalMemory &memory_;
    std::string folder_;
    bool saves_pages_, counts_sites_, notes_reads_, tracing_;
    uint64_t instructions_ = 0;
    uint64_t twix_start_ = 0;
    uint64_t twix_size_ = 0;
    std::optional<PowerCut> cut_;
    std::optional<CallStacks> stacks_;
    std::optional<CodePages> code_;
    uint64_t tag_ = 0; // of the running stretch's addresses
    CallStacks::Call program_place_{};
    std::unordered_map<uint64_t, uint64_t> executions_; // of each flush and fence
    bool mutates_flushes_ = false;
    std::set<uint64_t> mutant_;
    std::unordered_map<uint64_t, uint64_t> sites_;
    std::unordered_set<uint64_t> read_;
    FrameSet pages_{memory_.nvm.size() / isa::page_size};
    std::ofstream trace_;
    std::vector<Word> words_; // stored by the running block
    std::vector<CoreState> cores_;
};

} // namespace twz::quick
