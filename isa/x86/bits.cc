// Shifts, bit tests and counts, with BMI1 and BMI2
#include <algorithm>

#include "isa/x86/rules.hh"

namespace twz::isa::x86::rule
{
namespace
{

using Wide = unsigned __int128;

unsigned count_in(const Context &c, unsigned operand)
{
    return c.get(operand) & (c.size() == 8 ? 63 : 31);
}

constexpr uint64_t lowest(unsigned bits)
{
    return bits >= 64 ? ~0UL : (1UL << bits) - 1;
}

constexpr Wide rotated_left(Wide value, unsigned count, unsigned bits)
{
    return (value << count | value >> (bits - count)) & ((Wide{1} << bits) - 1);
}

void set_carry(Context &c, bool carry, bool overflow)
{
    c.flags = (c.flags & result_flags) | flag_if(carry, CF) | flag_if(overflow, OF);
}

void finish(Context &c, uint64_t result, bool carry, bool overflow = false)
{
    c.flags = describe(result, c.size());
    set_carry(c, carry, overflow);
    c.set(0, result);
}

// `incoming` holds the bits that are shifted in.
void shift_with(Context &c, bool left, uint64_t incoming, unsigned count)
{
    const uint64_t value = c.get(0);
    const unsigned bits = 8 * c.size();
    if (count == 0) {
        c.set(0, value); // which clears the upper half of a register
        return;
    }
    // One short of the count, so that the last bit to leave is at the edge
    const uint64_t nearly = left ? (Wide{value} << bits | incoming) << (count - 1) >> bits
                                 : (Wide{incoming} << bits | value) >> (count - 1);
    const uint64_t result = left ? (Wide{value} << bits | incoming) << count >> bits
                                 : (Wide{incoming} << bits | value) >> count;
    finish(c, result, left ? sign_of(nearly, c.size()) : (nearly & 1) != 0,
           sign_of(nearly ^ result, c.size()));
}

} // namespace

void shift(Context &c)
{
    const bool fills = c.in.reg_field() == 7 && sign_of(c.get(0), c.size());
    shift_with(c, c.in.reg_field() % 2 == 0, fills ? ~0UL : 0, count_in(c, 1));
}

void shift_double(Context &c)
{
    shift_with(c, c.in.opcode < 0xac, c.get(1), count_in(c, 2));
}

void rotate(Context &c)
{
    const bool left = c.in.reg_field() % 2 == 0;
    const bool through_carry = c.in.reg_field() >= 2;
    const unsigned width = 8 * c.size();
    const unsigned bits = width + (through_carry ? 1 : 0);
    const unsigned count = count_in(c, 1);
    const Wide value = c.get(0) | (through_carry ? Wide{c.flags & CF} << width : 0);
    const Wide result = rotated_left(value, left ? count % bits : bits - count % bits, bits);
    const auto bit = [=](unsigned number) { return (result >> number & 1) != 0; };
    const bool carry = bit(through_carry ? width : left ? 0 : width - 1);
    if (count != 0)
        set_carry(c, carry, bit(width - 1) != (left ? carry : bit(width - 2)));
    c.set(0, result);
}

void shift_without_flags(Context &c)
{
    const uint64_t value = c.get(1);
    const unsigned count = count_in(c, 2);
    if (c.in.selector == Rep)
        c.set(0, sign_extended(value, c.size()) >> count);
    else
        c.set(0, c.in.selector == Narrow ? value << count : value >> count);
}

void rorx(Context &c)
{
    c.set(0, rotated_left(c.get(1), 8 * c.size() - count_in(c, 2), 8 * c.size()));
}

void test_bit(Context &c)
{
    enum { Test, Set, Reset };
    const unsigned which = (c.in.opcode == 0xba ? c.in.reg_field() : c.in.opcode >> 3) & 3;
    const uint64_t value = c.get(0);
    const uint64_t bit = 1UL << (c.get(1) & (8 * c.size() - 1));
    set_carry(c, (value & bit) != 0, false);
    if (which != Test)
        c.set(0, which == Set ? value | bit : which == Reset ? value & ~bit : value ^ bit);
}

void scan(Context &c)
{
    const uint64_t value = c.get(1);
    c.flags = flag_if(value == 0, ZF);
    if (value != 0)
        c.set(0, c.in.opcode == 0xbc ? __builtin_ctzl(value) : 63 - __builtin_clzl(value));
}

void count_zeros(Context &c)
{
    const uint64_t value = c.get(1);
    unsigned zeros = 8 * c.size();
    if (value != 0)
        zeros = c.in.opcode == 0xbc ? __builtin_ctzl(value) : __builtin_clzl(value) - (64 - zeros);
    finish(c, zeros, value == 0);
}

void popcnt(Context &c)
{
    c.flags = flag_if(c.get(1) == 0, ZF);
    c.set(0, __builtin_popcountl(c.get(1)));
}

void swap_bytes(Context &c)
{
    const uint64_t value = c.get(c.in.has_modrm ? 1 : 0);
    // Processors clear a 16-bit register, though the manuals leave that open.
    const bool clears = !c.in.has_modrm && c.size() == 2;
    c.set(0, clears ? 0 : __builtin_bswap64(value) >> (64 - 8 * c.size()));
}

[[gnu::target("sse4.2")]] void crc32(Context &c)
{
    uint32_t sum = c.get(0);
    for (unsigned byte = 0; byte < c.size(1); byte++)
        sum = __builtin_ia32_crc32qi(sum, c.get(1) >> 8 * byte);
    c.set(0, sum);
}

void andn(Context &c)
{
    finish(c, ~c.get(1) & c.get(2), false);
}

void bextr(Context &c)
{
    const unsigned start = c.get(2) & 0xff;
    finish(c, start >= 64 ? 0 : c.get(1) >> start & lowest(c.get(2) >> 8 & 0xff), false);
}

void bzhi(Context &c)
{
    const unsigned kept = c.get(2) & 0xff;
    finish(c, c.get(1) & lowest(kept), kept >= 8 * c.size());
}

void lowest_bit(Context &c)
{
    const uint64_t value = c.get(1);
    if (c.in.reg_field() == 3)
        finish(c, value & -value, value != 0);
    else
        finish(c, c.in.reg_field() == 1 ? value & (value - 1) : value ^ (value - 1), value == 0);
}

void deposit_or_extract(Context &c)
{
    const uint64_t value = c.get(1);
    const bool deposits = c.in.selector == Repne;
    uint64_t result = 0;
    uint64_t packed = 1;
    for (uint64_t mask = c.get(2); mask != 0; mask &= mask - 1, packed <<= 1) {
        const uint64_t spread = mask & -mask;
        if ((value & (deposits ? packed : spread)) != 0)
            result |= deposits ? spread : packed;
    }
    c.set(0, result);
}

} // namespace twz::isa::x86::rule
