// Leaves the machine for gem5 to go on with; see models/handover.hh.
#include <algorithm>
#include <filesystem>

#include "quick-engine/machine/core.hh"

namespace twz::quick
{
namespace
{

bool write_pages(const PhysicalMemory &memory, const std::vector<uint64_t> &frames,
                 const std::string &folder)
{
    PageFile dram(folder + "/dram.pages");
    PageFile nvm(folder + "/nvm.pages");
    for (const uint64_t frame : frames) {
        const uint64_t physical = frame * isa::page_size;
        if (physical < memory.dram.size())
            dram.add(physical, memory.dram.data() + physical);
        else if (const uint64_t offset = physical - memory.nvm_base; memory.in_nvm(physical))
            nvm.add(offset, memory.nvm.data() + offset);
    }
    return dram.written() && nvm.written();
}

} // namespace

// An update whose load is held has changed nothing yet, so it starts again.
Handover::Core Core::hand_over()
{
    Handover::Core to;
    cpu_.read_registers(to.registers);
    to.registers.floats = rules_.floats;
    to.registers.extension = extension_.state();
    to.registers.tsc_adjust = tsc_adjust_;
    to.registers.deadline = deadline_;
    to.registers.activity = state_;
    to.apic = apic_.state();
    to.l2 = caches_.l2.contents();
    to.l1d = caches_.l1d.contents();
    to.l1i = caches_.l1i.contents();
    mmu_.hand_over(to);
    to.fot = extension_.fot().entries();
    to.branches = pipeline_.last_branches();
    return to;
}

Cycle Machine::hand_over(const std::string &folder)
{
    Handover to;
    for (const auto &core : cores_) {
        to.cycle = std::max({to.cycle, last_read_, core->now()});
        to.cores.push_back(core->hand_over());
    }
    m5ops_.hand_over(to);
    if (caches.l3)
        to.l3 = caches.l3->contents();
    to.nvm = caches.memory.nvm_uses.kept();
    const auto frames = memory.used ? memory.used->sorted() : std::vector<uint64_t>();
    std::error_code failure; // it shows below
    std::filesystem::create_directory(folder, failure);
    if (!to.write(folder) || !write_pages(memory, frames, folder))
        cannot_write("the machine for gem5");
    return to.cycle;
}

} // namespace twz::quick
