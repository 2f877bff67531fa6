// gem5's x87 has 64 bits, lacks many instructions and gets others wrong. So only those run that
// initialise, save or restore its controls, and any that touches its stack ends the run.
#include "arch/x86/regs/int.hh"
#include "gem5-ext/instructions.hh"

namespace twz::ext
{
namespace
{

namespace x86 = gem5::X86ISA;

// An opcode and its ModRM byte, without the address for those that have one
enum Form : uint16_t {
    Fldenv = 0xd920,
    Fldcw = 0xd928,
    Fnstenv = 0xd930,
    Fnstcw = 0xd938,
    Fnclex = 0xdbe2,
    Fninit = 0xdbe3,
    Fnstsw = 0xdd38,
    FnstswAx = 0xdfe0,
};

class Clear : public MicroOp
{
  public:
    Clear(const Origin &origin, bool all) : MicroOp(origin, "clear", gem5::No_OpClass), all_(all)
    {
        flags[IsNonSpeculative] = true;
        flags[IsSerializeAfter] = true;
    }

    gem5::Fault execute(gem5::ExecContext *context,
                        gem5::trace::InstRecord * /*trace*/) const override
    {
        constexpr gem5::RegVal conditions = 0x4700;
        const gem5::RegVal status = context->readMiscReg(x86::misc_reg::Fsw);
        context->setMiscReg(x86::misc_reg::Fsw, all_ ? 0 : status & conditions);
        if (all_) {
            context->setMiscReg(x86::misc_reg::Fcw, 0x37f);
            context->setMiscReg(x86::misc_reg::Ftw, 0xffff);
        }
        return gem5::NoFault;
    }

  private:
    bool all_;
};

// gem5's fldcw takes RIP from this temporary register, but never puts it there.
class LoadRip : public MicroOp
{
  public:
    explicit LoadRip(const Origin &origin) : MicroOp(origin, "rdip", gem5::IntAluOp)
    {
        writes(x86::intRegMicro(7));
    }

    gem5::Fault execute(gem5::ExecContext *context,
                        gem5::trace::InstRecord * /*trace*/) const override
    {
        result(*context, 0, next_instruction(*context));
        return gem5::NoFault;
    }
};

} // namespace

bool is_x87(const x86::ExtMachInst &bits)
{
    return bits.opcode.type == x86::OneByteOpcode && (bits.opcode.op & 0xf8) == 0xd8;
}

gem5::StaticInstPtr x87(const Origin &origin, const gem5::StaticInstPtr &stock)
{
    const x86::ModRM modrm = origin.bits.modRM;
    const unsigned form = origin.bits.opcode.op << 8 | (modrm.mod == 3 ? +modrm : modrm & 0x38);
    switch (form) {
    case Fnclex:
    case Fninit:
        return macro_op(origin, {new Clear(origin, form == Fninit)});
    case Fldcw:
        return macro_op(origin,
                        {new LoadRip(origin), stock->fetchMicroop(0), stock->fetchMicroop(1)});
    case Fldenv:
    case Fnstenv:
    case Fnstcw:
    case Fnstsw:
    case FnstswAx:
        return stock;
    default:
        return unimplemented(origin, "x87 " + stock->getName());
    }
}

} // namespace twz::ext
