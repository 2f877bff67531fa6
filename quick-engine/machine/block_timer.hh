// Joins the functional core to the timing estimate. Unicorn runs a block, and its accesses are
// noted as they happen. When the next block begins, the pipeline times the one that ended.
//
// A `site` is the place in Unicorn's generated code that an access or a call came from.
#pragma once

#include <vector>

#include "models/extension.hh"
#include "quick-engine/machine/machine.hh"
#include "quick-engine/memory/virtual_memory.hh"
#include "quick-engine/timing/pipeline.hh"

namespace twz::quick
{

class BlockTimer
{
  public:
    BlockTimer(Machine &machine, unsigned core, Cpu &cpu, const VirtualMemory &memory,
               Pipeline &pipeline, const Extension &extension)
        : machine_(machine), core_(core), cpu_(cpu), memory_(memory), pipeline_(pipeline),
          extension_(extension)
    {
    }

    void begin(uint64_t pc, uint64_t physical, unsigned size);
    // Null between blocks
    const Block *running() const { return block_; }
    void accessed(uint64_t address, uint64_t physical, unsigned size, bool write, uintptr_t site);
    bool has_accessed(uintptr_t site);

    // These time a part of the running block.
    void time_before(uintptr_t site);
    void time_through_last_access();

    void finish(uint64_t next_pc);
    // `pc` did not run. If it lies outside the block, the whole block did.
    void finish_before(uint64_t pc);
    // Times no more of it. Its next instruction will start again.
    void abandon();
    // For instructions outside any block
    void retire(const Stretch &stretch);

    bool restarting = false; // the instruction at the PC has begun once

  private:
    void decode(Block &block, uint64_t pc, uint64_t physical, unsigned size);
    void find_site(uintptr_t site);
    const Block::Site &site_at(uintptr_t site);
    void note_access(const Access &access);
    void time_with_omissions(Stretch rest);
    void time_instructions(size_t end, uint64_t next_pc);

    Machine &machine_;
    unsigned core_;
    Cpu &cpu_;
    const VirtualMemory &memory_;
    Pipeline &pipeline_;
    const Extension &extension_;
    Block *block_ = nullptr;
    Block *last_ = &machine_.code.block(0); // that began
    size_t timed_instructions_ = 0;
    size_t timed_accesses_ = 0;
    size_t next_site_ = 0;
    std::vector<Access> accesses_;
};

// What runs for every block and every access is inline.

inline void BlockTimer::begin(uint64_t pc, uint64_t physical, unsigned size)
{
    Block &block = machine_.code.block_after(*last_, physical);
    if (block.pc != pc || block.size != size)
        decode(block, pc, physical, size);
    cpu_.set_block(physical, size);
    block_ = last_ = &block;
}

inline const Block::Site &BlockTimer::site_at(uintptr_t site)
{
    const std::vector<Block::Site> &sites = block_->sites;
    if (next_site_ >= sites.size() || sites[next_site_].host_address != site) {
        if (next_site_ != 0 && sites[next_site_ - 1].host_address == site)
            return sites[next_site_ - 1]; // a rule's accesses share one
        find_site(site);
    }
    return sites[next_site_++];
}

inline void BlockTimer::note_access(const Access &access)
{
    accesses_.emplace_back() = access; // push_back would first build it on the stack
    if (access.transfer == Transfer::Load)
        return;
    if (machine_.memory.in_nvm(access.physical))
        machine_.nvm_log.stored(accesses_.back());
    machine_.code.written(access.physical);
}

inline void BlockTimer::accessed(uint64_t address, uint64_t physical, unsigned size, bool write,
                                 uintptr_t site)
{
    const auto [host_address, instruction, non_temporal] = site_at(site);
    const Transfer store = non_temporal ? Transfer::NonTemporalStore : Transfer::Store;
    const Transfer transfer = write ? store : Transfer::Load;
    const uint8_t in_line = std::min<uint64_t>(size, line_size - address % line_size);
    note_access({address, physical, instruction, transfer, in_line});
    if (const uint8_t rest = size - in_line; rest != 0)
        note_access({address + in_line, physical + in_line, instruction, transfer, rest, true});
}

} // namespace twz::quick
