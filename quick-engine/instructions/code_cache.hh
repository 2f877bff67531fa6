// The decoded blocks, which all cores share, and where in memory there is translated code. Unicorn
// sees only its own core's writes to code, and not all of those.
#pragma once

#include <array>
#include <bitset>
#include <unordered_map>
#include <utility>
#include <vector>

#include "isa/paging.hh"
#include "models/nvm_dimm.hh"
#include "quick-engine/instructions/instruction.hh"

namespace twz::quick
{

class CodeCache
{
  public:
    // Empty if it is new. It stays at its address.
    Block &block(uint64_t physical)
    {
        Block *&recent = recent_[physical % recent_.size()];
        if (recent == nullptr || recent->physical != physical)
            recent = look_up(physical);
        return *recent;
    }

    // The same, and quicker where it followed `last` before
    Block &block_after(Block &last, uint64_t physical)
    {
        if (last.follower == nullptr || last.follower->physical != physical)
            last.follower = &block(physical);
        Block &found = *last.follower;
        __builtin_prefetch(found.sites.data());
        __builtin_prefetch(found.instructions.data());
        return found;
    }

    // A part, within one frame, of the block that starts at `start`
    void translated(uint64_t start, uint64_t physical, uint64_t size)
    {
        Frame &frame = frames_[physical / isa::page_size];
        for (uint64_t line = physical / line_size; line * line_size < physical + size; line++)
            frame.lines |= bit_of(line);
        frame.blocks.push_back(start);
        may_hold_code_[physical / isa::page_size % may_hold_code_.size()] = true;
        block(start).sites.clear(); // Unicorn may have reused their addresses
    }

    bool may_be_at(uint64_t physical) const
    {
        return may_hold_code_[physical / isa::page_size % may_hold_code_.size()];
    }

    // For a write within one line
    void written(uint64_t physical)
    {
        if (!may_be_at(physical))
            return;
        const auto frame = frames_.find(physical / isa::page_size);
        if (frame != frames_.end() && (frame->second.lines & bit_of(physical / line_size)) != 0) {
            frame->second.lines = 0;
            stale_.push_back(frame->first);
        }
    }

    bool stale() const { return !stale_.empty(); }

    // Between blocks. Returns the frames whose code every core must forget.
    std::vector<uint64_t> take_stale()
    {
        for (const uint64_t number : stale_)
            if (const auto frame = frames_.extract(number))
                for (const uint64_t start : frame.mapped().blocks)
                    block(start) = {};
        return std::exchange(stale_, {});
    }

  private:
    struct Frame {
        uint64_t lines = 0; // a bit for each that has code
        std::vector<uint64_t> blocks;
    };

    [[gnu::noinline]] Block *look_up(uint64_t physical) { return &blocks_[physical]; }
    static uint64_t bit_of(uint64_t line) { return 1UL << line % (isa::page_size / line_size); }

    std::unordered_map<uint64_t, Block> blocks_; // by physical address
    std::unordered_map<uint64_t, Frame> frames_;
    std::vector<uint64_t> stale_;
    // These spare most lookups in those two.
    std::array<Block *, 1 << 14> recent_{};
    std::bitset<1 << 18> may_hold_code_;
};

} // namespace twz::quick
