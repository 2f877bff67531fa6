// Runs one instruction on the host, which is x86-64-v2 or later. Only instructions whose results
// IEEE 754 and the manuals fix come here, so every host gives the same.
#pragma once

#include "isa/x86/instruction.hh"

namespace twz::isa::x86::host
{

// The code takes ModRM's register as number 1 and its other operand as number 6, or at RDI.
// An x87 instruction keeps its own registers. It ends with a return.
const void *code_for(const Instruction &in);

// From now on, such code that raises an unmasked SSE exception returns with this set.
void catch_exceptions();
extern volatile bool trapped;

} // namespace twz::isa::x86::host
