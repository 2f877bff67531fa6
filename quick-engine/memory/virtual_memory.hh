// A core's memory as the host sees it: by virtual address, with no fault and no cost.
#pragma once

#include <string>

#include "quick-engine/memory/mmu.hh"

namespace twz::quick
{

class VirtualMemory
{
  public:
    VirtualMemory(Mmu &mmu, const PhysicalMemory &memory) : mmu_(mmu), memory_(memory) {}

    // Empty unless there is memory behind the address
    std::optional<uint64_t> physical(uint64_t address) const;
    // These stop at the first unmapped byte.
    std::string read(uint64_t address, uint64_t size) const;
    std::string read_code(uint64_t address, uint64_t size) const;

  private:
    Mmu &mmu_;
    const PhysicalMemory &memory_;
};

} // namespace twz::quick
