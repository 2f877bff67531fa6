// The x87 instructions whose results each vendor chooses. The host deals with the stack and with
// special values; an ordinary result is then worked out again, with 113 bits and in software.
#include <cfenv>
#include <cmath>

#include "isa/x86/rules.hh"

// The C library has these for any compiler, but declares them only to some.
extern "C" {
__float128 sinf128(__float128) noexcept;
__float128 cosf128(__float128) noexcept;
__float128 expm1f128(__float128) noexcept;
__float128 logf128(__float128) noexcept;
__float128 log2f128(__float128) noexcept;
__float128 log1pf128(__float128) noexcept;
__float128 atan2f128(__float128, __float128) noexcept;
__float128 remquof128(__float128, __float128, int *) noexcept;
}

namespace twz::isa::x86::rule
{
namespace
{

using Exact = __float128;

enum Status : uint16_t { Invalid = 1, C0 = 0x100, C1 = 0x200, C2 = 0x400, C3 = 0x4000 };
enum Function : uint8_t {
    F2xm1 = 0xf0,
    Fyl2x = 0xf1,
    Fptan = 0xf2,
    Fpatan = 0xf3,
    Fyl2xp1 = 0xf9,
    Fsincos = 0xfb,
    Fsin = 0xfe,
    Fcos = 0xff,
};
constexpr size_t value_size = 10;

long double value_in(const FloatState &floats, unsigned place)
{
    long double value = 0;
    std::memcpy(&value, floats.stack[place].data(), value_size);
    return value;
}

void replace(FloatState &floats, unsigned place, long double value)
{
    std::memcpy(floats.stack[place].data(), &value, value_size);
}

void round_into(FloatState &floats, unsigned place, Exact exact)
{
    constexpr int modes[] = {FE_TONEAREST, FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO};
    const volatile Exact given = exact;
    std::fesetround(modes[floats.control >> 10 & 3]);
    const volatile auto rounded = static_cast<long double>(given);
    std::fesetround(FE_TONEAREST);
    if (exact == 0 || !__builtin_isfinite(exact)) // a zero, an infinity or a NaN is the host's
        return;
    replace(floats, place, rounded);
    const bool grew = exact > 0 ? rounded > exact : rounded < exact;
    floats.status = (floats.status & ~C1) | (grew ? C1 : 0);
}

// As Intel's manual says, the x87 reduces an angle by a pi of 66 bits.
Exact sine(Exact angle, int quarter_turns)
{
    const Exact half_pi = Exact{0xc90fdaa22168c234p-63L} + Exact{0x3p-65L};
    int quadrant = 0;
    const Exact rest = remquof128(angle, half_pi, &quadrant);
    quadrant += quarter_turns;
    const Exact value = (quadrant & 1) != 0 ? cosf128(rest) : sinf128(rest);
    return (quadrant & 2) != 0 ? -value : value;
}

} // namespace

// How far one step gets is open, between 32 and 63 bits.
void remainder(Context &c)
{
    const long double dividend = value_in(c.floats, 0);
    const long double divisor = value_in(c.floats, 1);
    x87(c);
    const long double left = value_in(c.floats, 0);
    if ((c.floats.status & C2) == 0 || c.floats.exception_pending() || !std::isfinite(left) ||
        dividend == 0 || !std::isfinite(divisor) || divisor == 0)
        return;
    const int gap = std::ilogb(dividend) - std::ilogb(divisor);
    replace(c.floats, 0, std::fmod(dividend, std::ldexp(divisor, gap - 32 - gap % 32)));
    c.floats.status &= ~(C0 | C1 | C3);
}

void transcendental(Context &c)
{
    FloatState &floats = c.floats;
    const Exact x = value_in(floats, 0);
    const Exact y = value_in(floats, 1);
    const uint16_t before = floats.status;
    floats.status &= ~Invalid;
    x87(c);
    const bool angle = c.in.is(SetsCodes);
    const bool ordinary =
        (floats.status & (angle ? Invalid | C2 : +Invalid)) == 0 && !floats.exception_pending();
    floats.status = (floats.status & ~(C0 | C3)) | (before & (Invalid | C0 | C3));
    if (!ordinary)
        return;
    switch (static_cast<Function>(c.in.modrm)) {
    case F2xm1:
        return round_into(floats, 0, expm1f128(x * logf128(2)));
    case Fyl2x:
        return round_into(floats, 0, y * log2f128(x));
    case Fyl2xp1:
        return round_into(floats, 0, y * (log1pf128(x) / logf128(2)));
    case Fpatan:
        return round_into(floats, 0, atan2f128(y, x));
    case Fptan:
        return round_into(floats, 1, sine(x, 0) / sine(x, 1));
    case Fsincos:
        round_into(floats, 1, sine(x, 0));
        return round_into(floats, 0, sine(x, 1));
    case Fsin:
    case Fcos:
        return round_into(floats, 0, sine(x, c.in.modrm - Fsin));
    }
}

} // namespace twz::isa::x86::rule
