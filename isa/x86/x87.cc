// The x87, on the host's own, and the instructions that save and restore its state
#include <xmmintrin.h>

#include "isa/x86/host.hh"
#include "isa/x86/rules.hh"

namespace twz::isa::x86::rule
{
namespace
{

constexpr uint16_t codes_but_c1 = 0x4500;
constexpr uint16_t inexact = 0x20;

// Gives the host the guest's state, calls the code if there is any, and takes the state back.
void run(Context &c, const void *code)
{
    FloatState &floats = c.floats;
    const uint32_t own = _mm_getcsr();
    uint64_t flags = (c.flags & (carry_flags | result_flags)) | 2;
    asm volatile("fxrstor64 (%[state]); test %[code], %[code]; jz 1f;"
                 "lea -128(%%rsp), %%rsp; push %[flags]; popfq; call *%[code];"
                 "pushfq; pop %[flags]; lea 128(%%rsp), %%rsp;"
                 "1: fxsave64 (%[state]); fninit"
                 : [flags] "+r"(flags), "+a"(c.general[0])
                 : [state] "r"(&floats), [code] "r"(code), "D"(c.memory)
                 : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9",
                   "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "st", "st(1)", "st(2)",
                   "st(3)", "st(4)", "st(5)", "st(6)", "st(7)", "cc", "memory");
    _mm_setcsr(own);
    c.flags = flags;
    floats.last_opcode = 0;
    floats.last_pointers = {};
    floats.mxcsr_mask = FloatState::mxcsr_bits;
    floats.in_use &= 0xff;
    for (Quadwords &each : floats.stack)
        each[1] &= 0xffff;
}

} // namespace

void x87(Context &c)
{
    FloatState &floats = c.floats;
    const uint16_t before = floats.status;
    run(c, host::code_for(c.in));
    if (!c.in.is(SetsCodes))
        floats.status = (floats.status & ~codes_but_c1) | (before & codes_but_c1);
    // Any unmasked exception but an inexact result keeps the value from memory.
    if (!c.in.is(NoWait) && (floats.status & ~floats.control & (inexact - 1)) != 0)
        c.stored = 0;
}

void save_environment(Context &c)
{
    x87(c);
    // Three words, each padded to this, and then pointers that would be the host's
    const unsigned step = c.in.operand_size == 2 ? 2 : 4;
    std::memset(c.memory + 3 * step, 0, 4 * step);
    for (const unsigned padding : {2, 6, 10, 26})
        std::memset(c.memory + padding, 0xff, step - 2);
}

void fxsave(Context &c)
{
    std::memcpy(c.memory, &c.floats, largest_operand);
}

void fxrstor(Context &c)
{
    FloatState given;
    std::memcpy(static_cast<void *>(&given), c.memory, largest_operand);
    if ((given.mxcsr & ~FloatState::mxcsr_bits) != 0) {
        c.fault = Vector::GeneralProtection;
        return;
    }
    c.floats = given;
    run(c, nullptr); // which corrects the bits that follow from others
}

} // namespace twz::isa::x86::rule
