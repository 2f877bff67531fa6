// SSE2 instructions that compilers emit and gem5's microcode gets wrong without a warning.
// tests/guest/posix/vectors.c finds them. The host is x86-64, so its own instructions do the work.
#include <emmintrin.h>

#include <cstring>

#include "arch/x86/regs/float.hh"
#include "gem5-ext/instructions.hh"
#include "gem5-ext/operand_op.hh"
#include "gem5-ext/requests.hh"

namespace twz::ext
{
namespace
{

namespace x86 = gem5::X86ISA;
using Bits = x86::ExtMachInst;
using Vector = __m128i;

enum Prefix : uint8_t { None = 0, P66 = 0x66, F2 = 0xf2, F3 = 0xf3 };

enum class Shape : uint8_t {
    Unary,       // an XMM register from another, or from memory
    Reversed,    // as Unary, into the register that ModRM's other field names
    Binary,      // as Unary, and from its own old value
    ToGeneral,   // a general register from those
    FromGeneral, // as Binary, with a general register for the other XMM register
};

struct Repair {
    Prefix prefix;
    uint8_t opcode; // after 0F
    const char *mnemonic;
    Shape shape;
    unsigned bytes; // of a memory operand; 0 if REX.W chooses 4 or 8
    gem5::OpClass kind;
    Vector (*run)(Vector target, Vector source, const Bits &bits);
};

template <unsigned First>
Vector shuffle_words(Vector /*target*/, Vector source, const Bits &bits)
{
    uint16_t before[8], after[8];
    std::memcpy(before, &source, sizeof source);
    std::memcpy(after, &source, sizeof source);
    for (unsigned lane = 0; lane < 4; lane++)
        after[First + lane] = before[First + (bits.immediate >> 2 * lane & 3)];
    std::memcpy(&source, after, sizeof source);
    return source;
}

// `t` is the target's old value and `s` the source.
#define RUN(expression)                                                                            \
    []([[maybe_unused]] Vector t, Vector s, [[maybe_unused]] const Bits &bits) {                   \
        return Vector(expression);                                                                 \
    }
#define BY_WIDTH(wide, narrow) RUN(bits.rex.w ? _mm_cvtsi64_si128(wide) : _mm_cvtsi32_si128(narrow))

constexpr unsigned right = ~0U; // in place of a size: the memory form is left to gem5
constexpr gem5::OpClass convert = gem5::SimdFloatCvtOp;
constexpr gem5::OpClass move = gem5::SimdMiscOp;

constexpr Repair repairs[] = {
    // gem5 copies only part of the source. Its movq from or to memory is right.
    {F3, 0x7e, "movq", Shape::Unary, right, move, RUN(_mm_move_epi64(s))},
    {P66, 0xd6, "movq", Shape::Reversed, right, move, RUN(_mm_move_epi64(s))},
    {F2, 0x70, "pshuflw", Shape::Unary, 16, move, shuffle_words<0>},
    {F3, 0x70, "pshufhw", Shape::Unary, 16, move, shuffle_words<4>},
    // It saturates from 128.
    {P66, 0x67, "packuswb", Shape::Binary, 16, move, RUN(_mm_packus_epi16(t, s))},
    // It rounds halves away from zero, or takes a 64-bit integer for one of 32 bits.
    {P66, 0x5b, "cvtps2dq", Shape::Unary, 16, convert, RUN(_mm_cvtps_epi32(__m128(s)))},
    {F2, 0xe6, "cvtpd2dq", Shape::Unary, 16, convert, RUN(_mm_cvtpd_epi32(__m128d(s)))},
    {F2, 0x2d, "cvtsd2si", Shape::ToGeneral, 8, convert,
     BY_WIDTH(_mm_cvtsd_si64(__m128d(s)), _mm_cvtsd_si32(__m128d(s)))},
    {F3, 0x2d, "cvtss2si", Shape::ToGeneral, 4, convert,
     BY_WIDTH(_mm_cvtss_si64(__m128(s)), _mm_cvtss_si32(__m128(s)))},
    {F3, 0x2c, "cvttss2si", Shape::ToGeneral, 4, convert,
     BY_WIDTH(_mm_cvttss_si64(__m128(s)), _mm_cvttss_si32(__m128(s)))},
    {F3, 0x2a, "cvtsi2ss", Shape::FromGeneral, 0, convert,
     RUN(bits.rex.w ? _mm_cvtsi64_ss(__m128(t), _mm_cvtsi128_si64(s))
                    : _mm_cvtsi32_ss(__m128(t), _mm_cvtsi128_si32(s)))},
};

const Repair *repair_for(const Bits &bits)
{
    const Prefix prefix = bits.legacy.repne ? F2
                          : bits.legacy.rep ? F3
                          : bits.legacy.op  ? P66
                                            : None;
    for (const Repair &repair : repairs) {
        if (repair.opcode == bits.opcode.op && repair.prefix == prefix)
            return repair.bytes == right && bits.modRM.mod != 3 ? nullptr : &repair;
    }
    return nullptr;
}

class Load : public OperandOp
{
  public:
    Load(const Origin &origin, unsigned bytes) : OperandOp(origin, "ldsse", false), bytes_(bytes)
    {
        writes(x86::float_reg::microfp(0));
        writes(x86::float_reg::microfp(1));
    }

  private:
    isa::Refusal prepare(gem5::ExecContext &context, Transfer &transfer) const override
    {
        transfer = {address(context), bytes_, memory_flags, {}};
        return std::nullopt;
    }

    void loaded(gem5::ExecContext &context, const Data &data) const override
    {
        result(context, 0, data[0]);
        result(context, 1, data[1]);
    }

    unsigned bytes_;
};

class Compute : public MicroOp
{
  public:
    Compute(const Origin &origin, const Repair &repair)
        : MicroOp(origin, "sse", repair.kind), repair_(repair)
    {
        int target = machInst.modRM.reg | machInst.rex.r << 3;
        int other = machInst.modRM.rm | machInst.rex.b << 3;
        if (repair.shape == Shape::Reversed)
            std::swap(target, other);
        if (machInst.modRM.mod != 3)
            reads_pair(x86::float_reg::microfp(0), x86::float_reg::microfp(1));
        else if (repair.shape == Shape::FromGeneral)
            reads_pair(x86::intRegClass[other], x86::intRegClass[other]);
        else
            reads_pair(x86::float_reg::xmmLow(other), x86::float_reg::xmmHigh(other));
        if (merges())
            reads_pair(x86::float_reg::xmmLow(target), x86::float_reg::xmmHigh(target));
        if (repair.shape == Shape::ToGeneral) {
            writes(x86::intRegClass[target]);
        } else {
            writes(x86::float_reg::xmmLow(target));
            writes(x86::float_reg::xmmHigh(target));
        }
        flags[IsInteger] = false;
        flags[IsFloating] = true;
    }

    gem5::Fault execute(gem5::ExecContext *context,
                        gem5::trace::InstRecord * /*trace*/) const override
    {
        const Vector old = merges() ? pair(*context, 2) : _mm_setzero_si128();
        const Vector value = repair_.run(old, pair(*context, 0), machInst);
        for (int half = 0; half < numDestRegs(); half++)
            result(*context, half, value[half]);
        return gem5::NoFault;
    }

  private:
    bool merges() const
    {
        return repair_.shape == Shape::Binary || repair_.shape == Shape::FromGeneral;
    }

    void reads_pair(const gem5::RegId &low, const gem5::RegId &high)
    {
        reads(low);
        reads(high);
    }

    Vector pair(gem5::ExecContext &context, int first) const
    {
        return _mm_set_epi64x(source(context, first + 1), source(context, first));
    }

    const Repair &repair_;
};

} // namespace

bool needs_repair(const gem5::X86ISA::ExtMachInst &bits)
{
    return repair_for(bits) != nullptr;
}

gem5::StaticInstPtr repaired(const gem5::X86ISA::ExtMachInst &bits, Isa &core)
{
    const Repair &repair = *repair_for(bits);
    const Origin origin{bits, repair.mnemonic, core};
    if (bits.modRM.mod == 3)
        return macro_op(origin, {new Compute(origin, repair)});
    const unsigned bytes = repair.bytes != 0 ? repair.bytes : bits.rex.w ? 8 : 4;
    return macro_op(origin, {new Load(origin, bytes), new Compute(origin, repair)});
}

} // namespace twz::ext
