// Numbers for what a profile counts by. A site is an instruction, and a path is a site below a
// chain of calls. All cores share them.
#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "models/code_pages.hh"

namespace twz
{

class CodePlaces
{
  public:
    struct Path {
        uint32_t caller; // 0 for none
        uint32_t site;
    };

    // Whenever code may be new in that frame
    void found(uint64_t address, uint64_t physical, const uint8_t *frame);

    uint32_t site(uint64_t address, uint64_t physical)
    {
        Recent &recent = recent_[physical % recent_.size()];
        if (recent.address != address || recent.frame != physical / isa::page_size)
            recent = {address, static_cast<uint32_t>(physical / isa::page_size),
                      find_site(address, physical)};
        return recent.site;
    }

    uint32_t path(uint32_t caller, uint32_t site)
    {
        Step &step = steps_[(caller * 0x9e3779b1U + site) % steps_.size()];
        if (step.from.caller != caller || step.from.site != site || step.to == 0)
            step = {{caller, site}, find_path(caller, site)};
        return step.to;
    }

    // A return finds its caller's path by where the return address lies, whatever thread runs and
    // whatever frames longjmp has skipped.
    void called(uint64_t slot, uint32_t from) { frame_at(slot) = {slot, from}; }
    uint32_t returned(uint64_t slot)
    {
        const Frame &frame = frame_at(slot);
        return frame.slot == slot ? frame.from : 0;
    }
    // Where a thread was when it last left ring 3
    uint32_t &callers_of(uint64_t thread) { return threads_[thread]; }

    CodePages code;
    std::vector<uint64_t> sites; // with CodePages::tag
    std::vector<Path> paths{Path{}};

  private:
    struct Recent {
        uint64_t address = ~0UL;
        uint32_t frame = 0;
        uint32_t site = 0;
    };

    struct Step {
        Path from;
        uint32_t to;
    };

    struct Frame {
        uint64_t slot;
        uint32_t from;
    };

    uint32_t find_site(uint64_t address, uint64_t physical);
    uint32_t find_path(uint32_t caller, uint32_t site);
    Frame &frame_at(uint64_t slot)
    {
        return frames_[(slot / 8 + slot / 4096 * 521) % frames_.size()];
    }

    std::unordered_map<uint64_t, uint32_t> site_numbers_;
    std::unordered_map<uint64_t, uint32_t> path_numbers_;
    std::unordered_map<uint64_t, uint32_t> threads_;
    std::array<Recent, 1 << 16> recent_{};
    std::array<Step, 1 << 16> steps_{};
    std::array<Frame, 1 << 18> frames_{};
};

} // namespace twz
