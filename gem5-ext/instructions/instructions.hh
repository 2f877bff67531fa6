// The instructions that the decoder puts in place of gem5's.
#pragma once

#include <functional>

#include "gem5-ext/cpu/micro_op.hh"
#include "isa/encoding.hh"
#include "isa/x86/steps.hh"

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

// m5ops.cc; null for those that are left to gem5
gem5::StaticInstPtr m5op(const Origin &origin, unsigned function);

// descriptor_ops.cc
gem5::StaticInstPtr sgdt(const Origin &origin);
gem5::StaticInstPtr lsl(const Origin &origin);

// rule_ops.cc. The micro-ops refer to `in`, and to the jump that is fused with it.
gem5::StaticInstPtr by_plan(const Origin &origin, const isa::x86::Steps &plan,
                            const isa::x86::Instruction &in,
                            const isa::x86::Instruction *jump = nullptr);

// instructions/mended_microcode.cc
using StockDecoder = std::function<gem5::StaticInstPtr(const gem5::X86ISA::ExtMachInst &)>;
gem5::StaticInstPtr mended(const Origin &origin, const StockDecoder &decode);
// Those of RFLAGS that popf and iret may change, besides the renamed ones
uint64_t writable_flags(unsigned ring);
// For a step of the way into a handler
gem5::StaticInstPtr mended_rom(const Origin &origin, const gem5::StaticInstPtr &step);

// system_ops.cc
// One micro-op
gem5::StaticInstPtr await_durable(const Origin &origin);
gem5::StaticInstPtr cpuid(const Origin &origin);
gem5::StaticInstPtr debug_trap(const Origin &origin, unsigned length);
gem5::StaticInstPtr fence(const Origin &origin, bool loads_too);
gem5::StaticInstPtr clflush(const Origin &origin, const gem5::StaticInstPtr &stock);
gem5::StaticInstPtr wrmsr(const Origin &origin);
gem5::StaticInstPtr faulting(const Origin &origin, const isa::Fault &fault);
// Faults too, and nothing is fetched behind it.
gem5::StaticInstPtr dead_end(const Origin &origin, const gem5::Fault &fault);
// The same, but only once all older instructions and their stores are done
gem5::StaticInstPtr when_oldest(const Origin &origin, const gem5::Fault &fault);
// Ends the simulation if it retires. Without a name, its bytes are reported.
gem5::StaticInstPtr unimplemented(const Origin &origin, const std::string &name = "");

} // namespace twz::ext
