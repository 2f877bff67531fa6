// Two looks at the descriptor tables that Linux needs and gem5 lacks: sgdt as each core starts, and
// lsl for the vDSO's getcpu.
#include "arch/x86/regs/ccr.hh"
#include "gem5-ext/instructions/instructions.hh"
#include "gem5-ext/instructions/operand_op.hh"
#include "gem5-ext/requests.hh"

namespace twz::ext
{
namespace
{

namespace x86 = gem5::X86ISA;

class StoreTableRegister : public OperandOp
{
  public:
    explicit StoreTableRegister(const Origin &origin) : OperandOp(origin, "stgdt", true) {}

  private:
    isa::Refusal prepare(gem5::ExecContext &context, Transfer &transfer) const override
    {
        const uint64_t base = core_.readMiscRegNoEffect(x86::misc_reg::TsgBase);
        const uint16_t limit = core_.readMiscRegNoEffect(x86::misc_reg::TsgLimit);
        transfer = {address(context), 10, memory_flags, {base << 16 | limit, base >> 48}};
        return std::nullopt;
    }
};

// It finds only the GDT's code and data segments.
class LoadLimit : public MemoryOp
{
  public:
    explicit LoadLimit(const Origin &origin) : MemoryOp(origin, "ldlimit", false)
    {
        const gem5::RegId target = x86::intRegClass[machInst.modRM.reg | machInst.rex.r << 3];
        reads(x86::intRegClass[machInst.modRM.rm | machInst.rex.b << 3]);
        for (const gem5::RegId &reg : {target, x86::cc_reg::Zaps}) {
            reads(reg);
            writes(reg);
        }
    }

  private:
    // Any other selector stands for the null one.
    uint64_t offset(gem5::ExecContext &context) const
    {
        const uint64_t selector = source(context, 0) & UINT16_MAX;
        const bool inside = (selector | 7) <= core_.readMiscRegNoEffect(x86::misc_reg::TsgLimit);
        return inside && (selector & 4) == 0 ? selector & ~7UL : 0;
    }

    isa::Refusal prepare(gem5::ExecContext &context, Transfer &transfer) const override
    {
        transfer.address = core_.readMiscRegNoEffect(x86::misc_reg::TsgBase) + offset(context);
        transfer.flags = memory_flags | x86::CPL0FlagBit;
        return std::nullopt;
    }

    void loaded(gem5::ExecContext &context, const Data &data) const override
    {
        const x86::SegDescriptor segment = data[0];
        const unsigned ring = std::max<unsigned>(machInst.mode.cpl, source(context, 0) & 3);
        const bool conforming = segment.type.codeOrData && segment.type.c;
        const bool found = offset(context) != 0 && segment.s && (conforming || segment.dpl >= ring);
        const uint64_t others = source(context, 2) & ~uint64_t{x86::ZFBit};
        result(context, 0, found ? uint64_t{segment.limit} : source(context, 1));
        result(context, 1, found ? others | x86::ZFBit : others);
    }
};

} // namespace

gem5::StaticInstPtr sgdt(const Origin &origin)
{
    return macro_op(origin, {new StoreTableRegister(origin)});
}

gem5::StaticInstPtr lsl(const Origin &origin)
{
    return macro_op(origin, {new LoadLimit(origin)});
}

} // namespace twz::ext
