// A load or store at the address that the instruction's ModRM byte gives.
#pragma once

#include "arch/x86/regs/int.hh"
#include "gem5-ext/cpu/micro_op.hh"

namespace twz::ext
{

// The base and the index are its sources 0 and 1.
class OperandOp : public MemoryOp
{
  protected:
    OperandOp(const Origin &origin, const char *step, bool store)
        : MemoryOp(origin, step, store), operand_(0, 0, 8, machInst.addrSize, 8)
    {
        operand_.doModRM(machInst);
        for (const gem5::RegId &part : {operand_.base, operand_.index})
            reads(part == none ? gem5::X86ISA::int_reg::Rsp : part);
    }

    gem5::Addr address(gem5::ExecContext &context) const
    {
        uint64_t offset = machInst.displacement;
        if (machInst.modRM.mod == 0 && machInst.modRM.rm == 5)
            offset += next_instruction(context);
        if (operand_.base != none)
            offset += source(context, 0);
        if (operand_.index != none)
            offset += source(context, 1) * operand_.scale;
        return (offset & gem5::mask(operand_.addressSize * 8)) +
               core_.readMiscRegNoEffect(gem5::X86ISA::misc_reg::segEffBase(operand_.seg));
    }

  private:
    static constexpr gem5::RegId none = gem5::X86ISA::int_reg::T0;

    gem5::X86ISA::EmulEnv operand_;
};

} // namespace twz::ext
