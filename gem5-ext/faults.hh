#pragma once

#include "arch/x86/faults.hh"
#include "isa/state.hh"

namespace twz::ext
{

inline gem5::Fault to_gem5(const isa::Refusal &refusal)
{
    if (!refusal)
        return gem5::NoFault;
    namespace x86 = gem5::X86ISA;
    switch (refusal->vector) {
    case isa::Vector::DivideError:
        return std::make_shared<x86::DivideError>();
    case isa::Vector::Debug:
        return std::make_shared<x86::DebugException>();
    case isa::Vector::InvalidOpcode:
        return std::make_shared<x86::InvalidOpcode>();
    case isa::Vector::StackFault:
        return std::make_shared<x86::StackFault>(refusal->code);
    case isa::Vector::GeneralProtection:
        return std::make_shared<x86::GeneralProtection>(refusal->code);
    case isa::Vector::PageFault:
        return std::make_shared<x86::PageFault>(refusal->address, refusal->code);
    case isa::Vector::X87Exception:
        return std::make_shared<x86::X87FpExceptionPending>();
    case isa::Vector::SimdException:
        return std::make_shared<x86::SIMDFloatingPointFault>();
    }
    __builtin_unreachable();
}

} // namespace twz::ext
