#pragma once

#include "gem5-ext/cpu/isa.hh"
#include "models/handover.hh"

namespace twz::ext
{

void load_registers(Isa &core, const Handover::Registers &from);

} // namespace twz::ext
