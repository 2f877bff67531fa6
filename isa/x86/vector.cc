// MMX, and SSE to SSE4.2
#include <xmmintrin.h>

#include <algorithm>
#include <cmath>

#include "isa/x86/host.hh"
#include "isa/x86/rules.hh"

namespace twz::isa::x86::rule
{
namespace
{

constexpr uint32_t mxcsr_masks = 0x1f80;

// The host's registers around the instruction
struct Frame {
    Quadwords vectors[3]; // by Operand::Field, as the next two; the implied one is XMM0
    uint64_t mmx[3];
    uint64_t general[3];
    uint64_t rax;
    uint64_t rdx;
    uint64_t flags;
};

// Stack order becomes physical order.
void enter_mmx(FloatState &floats)
{
    std::rotate(floats.stack.begin(), floats.stack.begin() + (8 - floats.top()) % 8,
                floats.stack.end());
    floats.status &= ~0x3800;
    floats.in_use = 0xff;
}

uint64_t mmx_value(const FloatState &floats, unsigned number)
{
    return floats.stack[(number - floats.top()) % 8][0];
}

uint64_t &general_in(Frame &frame, const Operand &operand)
{
    if (operand.field != Operand::Implied)
        return frame.general[operand.field];
    return operand.number == 0 ? frame.rax : operand.number == 2 ? frame.rdx : frame.general[1];
}

// The call must not overwrite the red zone.
#define CALL                                                                                       \
    "movups %[v0], %%xmm0; movups %[v1], %%xmm1; movups %[v6], %%xmm6;"                            \
    "lea -128(%%rsp), %%rsp; call *%[code]; pushfq; pop %[code]; lea 128(%%rsp), %%rsp;"           \
    "movups %%xmm0, %[v0]; movups %%xmm1, %[v1]; movups %%xmm6, %[v6];"
#define OUTPUTS                                                                                    \
    [v0] "+m"(frame.vectors[0]), [v1] "+m"(frame.vectors[1]), [v6] "+m"(frame.vectors[2]),         \
        "+c"(frame.general[1]), "+S"(frame.general[2]), "+a"(frame.rax),                           \
        "+d"(frame.rdx), [code] "+r"(frame.flags)

void run(const Context &c, Frame &frame)
{
    frame.flags = reinterpret_cast<uintptr_t>(host::code_for(c.in));
    // The memory forms of some conversions name no MMX register, and leave the x87 alone.
    if (c.in.mmx)
        asm volatile("movq %[m1], %%mm1; movq %[m6], %%mm6;" CALL
                     "movq %%mm1, %[m1]; movq %%mm6, %[m6]; emms"
                     : OUTPUTS, [m1] "+m"(frame.mmx[1]), [m6] "+m"(frame.mmx[2])
                     : "D"(c.memory)
                     : "xmm0", "xmm1", "xmm6", "mm1", "mm6", "cc", "memory");
    else
        asm volatile(CALL : OUTPUTS : "D"(c.memory) : "xmm0", "xmm1", "xmm6", "cc", "memory");
}

// Reading MXCSR is slow, and once is enough if it then shows nothing that the guest's lacks.
bool runs_as_the_host_is(const Context &c, Frame &frame)
{
    constexpr uint32_t inexact = 0x20; // the simulator's own arithmetic raises that all the time
    if ((c.floats.mxcsr & (~FloatState::exceptions | inexact)) != (mxcsr_masks | inexact))
        return false;
    run(c, frame);
    return (_mm_getcsr() | (c.floats.mxcsr & FloatState::exceptions)) == c.floats.mxcsr;
}

// False if it raised an unmasked exception
bool run_floating(Context &c, Frame &frame)
{
    const uint32_t own = _mm_getcsr();
    if ((c.floats.mxcsr & mxcsr_masks) != mxcsr_masks)
        host::catch_exceptions();
    host::trapped = false;
    if (own != c.floats.mxcsr)
        _mm_setcsr(c.floats.mxcsr);
    run(c, frame);
    c.floats.mxcsr = _mm_getcsr();
    // Writing it is slow, and the simulator never reads the flags.
    if (((own ^ c.floats.mxcsr) & ~FloatState::exceptions) != 0)
        _mm_setcsr(own);
    return !host::trapped;
}

uint8_t *bytes_of(const Context &c, unsigned operand)
{
    const Operand &where = c.in.operands[operand];
    return where.kind == Operand::Memory
               ? c.memory
               : reinterpret_cast<uint8_t *>(c.floats.xmm[where.number].data());
}

// To 12 bits. Each vendor has its own table, and all treat denormals as 0.
float estimated(float value, bool root)
{
    const auto flushed = [](double any) {
        return std::fabs(any) < 0x1p-126 ? std::copysign(0.0, any) : any;
    };
    const double exact = flushed(1 / (root ? std::sqrt(flushed(value)) : flushed(value)));
    if (std::isnan(exact) || std::isinf(exact))
        return static_cast<float>(exact);
    int exponent = 0;
    const double fraction = std::frexp(exact, &exponent);
    return static_cast<float>(std::ldexp(std::round(fraction * 0x1p13), exponent - 13));
}

} // namespace

void vector(Context &c)
{
    Frame frame; // what no operand sets, the instruction does not read
    const auto each_operand = [&](auto &&visit) {
        for (const Operand *each = c.in.operands.data();
             each != c.in.operands.end() && each->kind != Operand::Absent; each++)
            visit(*each);
    };
    const auto read = [&](const Operand &each) {
        if (each.kind == Operand::Vector)
            frame.vectors[each.field] = c.floats.xmm[each.number];
        else if (each.kind == Operand::General)
            general_in(frame, each) = c.general[each.number];
        else if (each.kind == Operand::Mmx)
            frame.mmx[each.field] = mmx_value(c.floats, each.number);
    };
    each_operand(read);
    if (!c.in.is(Floating)) {
        run(c, frame);
    } else if (!runs_as_the_host_is(c, frame)) {
        each_operand(read);
        if (!run_floating(c, frame)) {
            c.fault = Vector::SimdException;
            return;
        }
    }
    if (c.in.mmx)
        enter_mmx(c.floats);
    each_operand([&](const Operand &each) {
        if (each.written && each.kind == Operand::Vector)
            c.floats.xmm[each.number] = frame.vectors[each.field];
        else if (each.written && each.kind == Operand::General)
            c.general[each.number] = general_in(frame, each);
        else if (each.written && each.kind == Operand::Mmx)
            c.floats.stack[each.number] = {frame.mmx[each.field], 0xffff};
    });
    c.flags = frame.flags;
}

void move_vector(Context &c)
{
    std::memmove(bytes_of(c, 0), bytes_of(c, 1), sizeof(Quadwords));
}

void move_masked(Context &c)
{
    if (c.in.mmx)
        enter_mmx(c.floats);
    const auto value = [&](unsigned operand) {
        const unsigned number = c.in.operands[operand].number;
        return c.in.mmx ? c.floats.stack[number] : c.floats.xmm[number];
    };
    std::memcpy(c.memory, value(1).data(), c.size());
    c.stored = 0;
    for (unsigned byte = 0; byte < c.size(); byte++)
        c.stored |= (value(2)[byte / 8] >> (byte % 8 * 8 + 7) & 1) << byte;
}

void estimate(Context &c)
{
    float lanes[4];
    std::memcpy(lanes, bytes_of(c, 1), c.size(1));
    for (unsigned lane = 0; lane < c.size(1) / sizeof(float); lane++)
        lanes[lane] = estimated(lanes[lane], c.in.opcode == 0x52);
    std::memcpy(bytes_of(c, 0), lanes, c.size(1));
}

void emms(Context &c)
{
    enter_mmx(c.floats);
    c.floats.in_use = 0;
}

void ldmxcsr(Context &c)
{
    if ((c.get(0) & ~uint64_t{FloatState::mxcsr_bits}) != 0)
        c.fault = Vector::GeneralProtection;
    else
        c.floats.mxcsr = c.get(0);
}

void stmxcsr(Context &c)
{
    c.set(0, c.floats.mxcsr);
}

} // namespace twz::isa::x86::rule
