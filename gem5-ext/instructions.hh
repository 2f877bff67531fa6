// The instructions that the decoder puts in place of gem5's.
#pragma once

#include "gem5-ext/micro_op.hh"
#include "isa/encoding.hh"

namespace twz::ext
{

// protected_call_ops.cc
gem5::StaticInstPtr jmpp(const Origin &origin, const isa::Instruction &decoded);
gem5::StaticInstPtr pret(const Origin &origin);

// fot_ops.cc
gem5::StaticInstPtr fotlea(const Origin &origin, const isa::Instruction &decoded);
gem5::StaticInstPtr fotgen(const Origin &origin, const isa::Instruction &decoded);
gem5::StaticInstPtr fotfill(const Origin &origin);

// core_ops.cc
gem5::StaticInstPtr halt(const Origin &origin);
gem5::StaticInstPtr pause(const Origin &origin);
// Holds interrupts off until the next instruction is done, as x86 does.
gem5::StaticInstPtr with_interrupt_shadow(const gem5::StaticInstPtr &stock);
// Null for those that are left to gem5
gem5::StaticInstPtr m5op(const Origin &origin, unsigned function);

// descriptor_ops.cc
gem5::StaticInstPtr sgdt(const Origin &origin);
gem5::StaticInstPtr lsl(const Origin &origin);

// x87_ops.cc
bool is_x87(const gem5::X86ISA::ExtMachInst &bits);
gem5::StaticInstPtr x87(const Origin &origin, const gem5::StaticInstPtr &stock);

// sse_ops.cc, for opcodes after 0F
bool needs_repair(const gem5::X86ISA::ExtMachInst &bits);
gem5::StaticInstPtr repaired(const gem5::X86ISA::ExtMachInst &bits, Isa &core);

// system_ops.cc
enum class Source : uint8_t { General, Mmx, Vector };
gem5::StaticInstPtr non_temporal_store(const Origin &origin, Source source);
gem5::StaticInstPtr fence(const Origin &origin, bool loads_too);
gem5::StaticInstPtr clflush(const Origin &origin, const gem5::StaticInstPtr &stock);
gem5::StaticInstPtr wrmsr(const Origin &origin);
gem5::StaticInstPtr faulting(const Origin &origin, const isa::Fault &fault);
// Faults too, and nothing is fetched behind it.
gem5::StaticInstPtr dead_end(const Origin &origin, const gem5::Fault &fault);
// Ends the simulation if it retires.
gem5::StaticInstPtr unimplemented(const Origin &origin, const std::string &name);

} // namespace twz::ext
