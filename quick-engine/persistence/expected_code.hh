// The blocks that boots have had to translate, in memory that their snapshots share. A snapshot
// translates them too, so that later boots find them ready. That changes no simulated result.
#pragma once

#include <sys/mman.h>

#include <array>
#include <string_view>
#include <utility>
#include <vector>

#include "models/supervisor.hh"
#include "quick-engine/memory/physical_memory.hh"
#include "quick-engine/unicorn/cpu.hh"

namespace twz::quick
{

class ExpectedCode
{
  public:
    explicit ExpectedCode(const PhysicalMemory &memory)
        : memory_(memory),
          shared_(static_cast<Shared *>(mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE,
                                             MAP_SHARED | MAP_ANONYMOUS, -1, 0)))
    {
        if (shared_ == MAP_FAILED)
            cannot_write("memory for the engine's copies");
    }

    // Only one of the processes runs at a time.
    void note(unsigned core, const Translation &block)
    {
        if (++translated_ > most_blocks || block.physical >= memory_.dram.size())
            return;
        const uint64_t digest = digest_of(block);
        const uint64_t key = (digest ^ block.physical << 20) + block.flags + core * 0x9e3779b9UL;
        bool &seen = shared_->seen[key % shared_->seen.size()];
        if (!seen && shared_->count < most_blocks) {
            seen = true;
            shared_->entries[shared_->count++] = {block, digest, core};
        }
    }

    // For a new snapshot, whose memory may have code that the last one's lacked
    void look_again()
    {
        pending_.insert(pending_.end(), absent_.begin(), absent_.end());
        absent_.clear();
    }

    // Calls translate(core, block) for each that is in memory now, and not yet done.
    template <class Translate>
    void prepare(const Translate &translate)
    {
        for (; taken_ < shared_->count; taken_++)
            pending_.push_back(taken_);
        for (const uint32_t index : std::exchange(pending_, {})) {
            const Entry &entry = shared_->entries[index];
            if (digest_of(entry.block) != entry.digest)
                absent_.push_back(index);
            else if (translated_ < most_blocks)
                translate(entry.core, entry.block);
        }
    }

  private:
    static constexpr uint32_t most_blocks = 20'000; // far from filling Unicorn's buffer

    struct Entry {
        Translation block;
        uint64_t digest;
        unsigned core;
    };

    struct Shared {
        uint32_t count;
        std::array<bool, 262'139> seen;
        std::array<Entry, most_blocks> entries;
    };

    uint64_t digest_of(const Translation &block) const
    {
        const auto *code = reinterpret_cast<const char *>(memory_.dram.data() + block.physical);
        return std::hash<std::string_view>{}({code, block.size});
    }

    const PhysicalMemory &memory_;
    Shared *shared_;
    uint64_t translated_ = 0; // by this process and its parents
    uint32_t taken_ = 0;
    std::vector<uint32_t> pending_, absent_;
};

} // namespace twz::quick
