// Runs the instructions that end a block and are timed on their own: the extension's, the cache
// flushes, and those that only fault. Of an m5op it gives just the timing.
#pragma once

#include <vector>

#include "isa/encoding.hh"
#include "isa/x86/calibrated.hh"
#include "models/extension.hh"
#include "quick-engine/instructions/data_path.hh"
#include "quick-engine/instructions/instruction.hh"

namespace twz::quick
{

class Emulator
{
  public:
    Emulator(Cpu &cpu, DataPath &path, Extension &extension,
             const std::optional<isa::x86::CalibratedCore> &calibrated)
        : cpu_(cpu), path_(path), extension_(extension), calibrated_(calibrated)
    {
    }

    // The instruction at the PC
    isa::Refusal run(const isa::x86::Instruction &in);
    // After a run without a fault, for the pipeline. `physical` is the instruction's address.
    Stretch what_ran(uint64_t physical, uint32_t site);

  private:
    isa::Refusal extension_instruction(const isa::Instruction &decoded);
    isa::Refusal flush(const isa::x86::Instruction &in);
    // Notes the access, and gives the host's address of its bytes.
    isa::Refusal checked_access(const isa::Access &access, Transfer transfer, uint8_t *&data);

    // protected_calls.cc
    isa::Refusal jmpp(uint64_t target);
    isa::Refusal pret();
    void change_ring(Flow flow);

    // fot_instructions.cc
    using FotInstruction = void (Emulator::*)(const isa::Instruction &);
    isa::Refusal fot_instruction(FotInstruction body, const isa::Instruction &decoded);
    void fotlea(const isa::Instruction &decoded);
    void fotgen(const isa::Instruction &decoded);
    void fotfill(const isa::Instruction &decoded);
    std::optional<isa::Slot> walk_fot(isa::FotWalk fot_walk);

    Cpu &cpu_;
    DataPath &path_;
    Extension &extension_;
    const std::optional<isa::x86::CalibratedCore> &calibrated_;
    Instruction timing_; // kept, so that its steps are not allocated each time
    std::vector<Access> accesses_;
};

} // namespace twz::quick
