// DRAM from address 0, but for the APIC's page, and NVM above it.
#pragma once

#include <cstring>
#include <functional>
#include <optional>

#include "models/handover.hh"
#include "models/page_file.hh"
#include "models/settings.hh"
#include "models/sparse_memory.hh"
#include "quick-engine/memory/frame_set.hh"

namespace twz::quick
{

constexpr uint64_t apic_physical = 0xfee00000;

class PhysicalMemory
{
  public:
    explicit PhysicalMemory(const Settings &settings)
        : dram(settings.number("dram.size")),
          nvm(settings.number("nvm.size"), settings.text("host.nvm_image")),
          nvm_base(settings.number("host.nvm_base"))
    {
        if (hands_over(settings))
            used.emplace(std::max(dram.size(), nvm_base + nvm.size()) / isa::page_size);
        if (settings.has("host.nvm_pages"))
            for (const uint64_t offset : load_pages(settings.text("host.nvm_pages"), nvm))
                about_to_use(nvm_base + offset);
    }

    bool in_nvm(uint64_t physical) const { return physical - nvm_base < nvm.size(); }

    // Null where there is no memory
    uint8_t *at(uint64_t physical) const
    {
        about_to_use(physical);
        if (physical < dram.size() && physical - apic_physical >= isa::page_size)
            return dram.data() + physical;
        return in_nvm(physical) ? nvm.data() + (physical - nvm_base) : nullptr;
    }

    // Whoever reaches a page without `at` must call this first.
    void about_to_use(uint64_t physical) const
    {
        if (used)
            used->add(physical / isa::page_size);
        if (in_nvm(physical) && before_nvm_use)
            before_nvm_use(physical - nvm_base);
    }

    uint64_t word(uint64_t physical) const
    {
        uint64_t value = 0;
        if (const uint8_t *place = at(physical))
            std::memcpy(&value, place, sizeof value);
        return value;
    }

    const SparseMemory dram;
    const SparseMemory nvm;
    const uint64_t nvm_base;
    std::function<void(uint64_t offset)> before_nvm_use;
    mutable std::optional<FrameSet> used; // if the machine is to be handed over
};

} // namespace twz::quick
