// SSE. gem5 treats a register as two halves, and gives every operation one cycle, even a division.
#include <algorithm>

#include "quick-engine/microcode.hh"

namespace twz::quick
{

using namespace reg;

bool Microcode::vector_move()
{
    const bool whole = is("movaps movapd movups movupd movdqa movdqu movntdq movntps movntpd");
    const bool to_upper = is("movhps movhpd movlhps unpcklpd punpcklqdq");
    if (!whole && !to_upper && !is("movss movsd movd movq movlps movlpd movhlps"))
        return false;
    const bool loads = second().type == Operand::Memory;
    const bool clears = first().type == Operand::Vector && second().type != Operand::Vector &&
                        is("movd movq movss movsd");
    if (clears)
        compute(first().reg + 1);
    if (clears && is("movss"))
        compute(first().reg);
    for (unsigned half = 0; half < (whole ? 2 : 1); half++) {
        const Register to = first().reg + half + (to_upper ? 1 : 0);
        const Register from = second().reg + half + (is("movhps movhpd movhlps") ? 1 : 0);
        if (first().type == Operand::Memory)
            store(from);
        else if (loads)
            load(to);
        else
            out_.add(
                {first().type == second().type ? Work::Integer : Work::Vector, {to}, {to, from}});
    }
    return true;
}

bool Microcode::vector()
{
    const auto is_vector = [](const Operand &operand) { return operand.type == Operand::Vector; };
    if (std::none_of(in_.operands.begin(), in_.operands.end(), is_vector))
        return false;
    if (vector_move())
        return true;
    const auto step = [&](Register to, Register one, Register other = none) {
        out_.add({Work::Vector, {to}, {to, one, other}});
    };
    const Register to = first().reg;
    Register low = second().reg;
    Register high = is_vector(second()) ? low + 1 : low;
    if (second().type == Operand::Memory) {
        if (is("andps andpd andnps andnpd pand pandn por pxor"))
            compute(unused, {in_.base, in_.index});
        load(high = low = vector_scratch);
        if (second().size == 16)
            load(++high);
    }
    const std::string_view suffix = in_.name.substr(in_.name.size() - 2);
    if (is("comiss comisd ucomiss ucomisd")) {
        out_.add({Work::Vector, {result_flags, carry_flags}, {to, low, result_flags, carry_flags}});
    } else if (is("pmovmskb movmskps movmskpd")) {
        compute(to);
        step(to, low);
        step(to, high);
    } else if (!is_vector(first()) || (starts("cvt") && second().type == Operand::Plain)) {
        const Register between = is("pextrw") ? to : vector_scratch;
        step(between, low);
        step(to, between);
    } else if (is("pshuflw pshufhw packuswb")) {
        step(to, low);
    } else if (starts("pack") || is("pshufd shufps shufpd")) {
        step(vector_scratch, is("pshufd") ? low : to, is("pshufd") ? high : to + 1);
        step(to + 1, low, high);
        compute(to, {to, vector_scratch});
    } else if (is("pslldq psrldq")) {
        chain(unused, 2, 0);
        out_.add({Work::Skip});
        chain(to, 4, 2);
        step(to + 1, to + 1);
    } else if (starts("punpckl") || starts("unpckl")) {
        out_.add({Work::Vector, {static_cast<Register>(to + 1)}, {to, low}});
        step(to, low);
    } else {
        step(to, low);
        if (starts("p") || (suffix != "ss" && suffix != "sd"))
            step(to + 1, high);
        if (is("pmaddwd cvtpd2ps cvtpd2dq cvttpd2dq"))
            chain(to, is("pmaddwd") ? 4 : 1, 1);
    }
    return true;
}

} // namespace twz::quick
