#pragma once

#include "quick-engine/memory/physical_memory.hh"

namespace twz::quick
{

struct BootState {
    uint64_t entry;
    uint64_t page_tables;
};

// Leaves memory as gem5's X86FsWorkload does: the kernel at its physical addresses, the boot
// image, and an identity map of the low 4 GiB.
BootState load_guest(const Settings &settings, const PhysicalMemory &memory);

} // namespace twz::quick
