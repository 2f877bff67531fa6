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
    // What `accessed` does, for any access
    void note_parts(uint64_t address, uint64_t physical, unsigned size, bool write, uintptr_t site);
    // False unless it is one of the usual cases, which need less work
    bool time_whole_block(uint64_t next_pc);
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

[[gnu::always_inline]] inline bool BlockTimer::time_whole_block(uint64_t next_pc)
{
    if (timed_instructions_ != 0 || machine_.nvm_log.tracing())
        return false;
    if (Alternation *alternation = machine_.alternation)
        return alternation->pass_over(pipeline_, *block_, accesses_, next_pc);
    if (!block_->simple || machine_.fast_forwarding() || machine_.omissions.any())
        return false;
    const std::vector<Instruction> &all = block_->instructions;
    pipeline_.execute({all.data(), all.data() + all.size(), block_->physical, 0, accesses_.data(),
                       accesses_.data() + accesses_.size(), next_pc, true});
    return true;
}

[[gnu::always_inline]] inline void BlockTimer::finish(uint64_t next_pc)
{
    if (block_ != nullptr) {
        if (!time_whole_block(next_pc))
            time_instructions(block_->instructions.size(), next_pc);
        restarting = false;
    }
    block_ = nullptr;
    accesses_.clear();
    machine_.nvm_log.block_ended();
    timed_instructions_ = timed_accesses_ = next_site_ = 0;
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
    const Block::Site *expected = block_->sites.data() + next_site_;
    if (next_site_ >= block_->sites.size() || expected->host_address != site ||
        address % line_size + size > line_size || accesses_.size() == accesses_.capacity() ||
        (write && (machine_.memory.in_nvm(physical) || machine_.code.may_be_at(physical)))) {
        note_parts(address, physical, size, write, site);
        return;
    }
    next_site_++;
    const Transfer store = expected->non_temporal ? Transfer::NonTemporalStore : Transfer::Store;
    accesses_.emplace_back() = {address, physical, expected->instruction,
                                write ? store : Transfer::Load, static_cast<uint8_t>(size)};
}

} // namespace twz::quick
