// gem5's pseudo-instructions, by which the guest talks to the host. <twz/m5ops.h> lists them.
#pragma once

#include "quick-engine/machine/machine.hh"
#include "quick-engine/memory/virtual_memory.hh"

namespace twz::quick
{

class M5ops
{
  public:
    M5ops(Machine &machine, Cpu &cpu, const VirtualMemory &memory)
        : machine_(machine), cpu_(cpu), memory_(memory)
    {
    }

    void serve(unsigned function, Cycle now, const isa::State &state);
    // The latest time until which the guest has said that a thread sleeps
    Cycle deadline() const { return deadline_; }

  private:
    // Counts the bytes in RAX.
    void answer(uint64_t address, const std::string &bytes);
    [[noreturn]] void stop(const char *reason, const std::string &detail);

    Machine &machine_;
    Cpu &cpu_;
    const VirtualMemory &memory_;
    Cycle now_ = 0; // of the one being served
    Cycle deadline_ = 0;
};

} // namespace twz::quick
