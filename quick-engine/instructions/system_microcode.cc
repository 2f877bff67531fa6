// Instructions that order the pipeline. Most of their time goes on writes to registers that gem5
// does not rename: each waits for all older work and holds back all younger.
#include "isa/encoding.hh"
#include "quick-engine/instructions/microcode.hh"

namespace twz::quick
{
namespace
{

using namespace reg;

// A letter for each micro-op:
//   .  a computation       W  a write to a system register   k  a branch that skips ahead
//   l  a load              C  a write to the code segment    n  a branch that does not
//   s  a store             F  a fence                        J  a jump that is never predicted
// A computation waits for the last load, and a branch for the last computation.
void spell(Instruction &out, std::string_view letters)
{
    for (const char letter : letters) {
        switch (letter) {
        case 'l':
            out.add({Work::Load, {scratch}});
            break;
        case 's':
            out.add({Work::Store});
            break;
        case 'W':
        case 'C':
            out.add({}).order = Oldest | (letter == 'W' ? DrainAfter : Refetch);
            break;
        case 'F':
            out.add({}).order = Oldest | HoldsLoads | HoldsStores;
            break;
        case 'k':
        case 'n':
        case 'J':
            out.add({letter == 'J'   ? Work::Unpredicted
                     : letter == 'k' ? Work::Skip
                                     : Work::NoSkip,
                     {},
                     {second_scratch}});
            break;
        default:
            out.add({Work::Integer, {second_scratch}, {scratch}});
        }
    }
}

constexpr std::string_view into_handler = ".ll....kl.W...........nkl..J..C..Wllss.ss.s.W........WJ";

constexpr std::pair<std::string_view, std::string_view> spellings[] = {
    {"syscall", "........WCC.C.WWW.W.J...W"},
    {"sysret sysretq", "......W.WCC.C.WJ"},
    {"int int3", into_handler},
    {"iretq", "..lll..k..n..kl..k.kll.n..kl.WW.CW...nWJ"},
    {"cli sti", ".......k..W"},
    {"popfq", "l.W"},
    {"swapgs", "..WW"},
    {"wrmsr", "sW"},
    {"rdmsr", "l..."},
    {"invlpg clts hlt pause", "W"},
    {"lgdt lidt ltr lldt", "llWW"},
    {"in", ".FlF"},
    {"out", ".FsF"},
};

} // namespace

Instruction Microcode::interrupt()
{
    Instruction out;
    out.length = 1;
    out.role = Role::Trap;
    spell(out, into_handler);
    return out;
}

void Microcode::flush(const isa::x86::Instruction &in, Instruction &out)
{
    const auto part = [](unsigned number) {
        return number == isa::x86::Address::none ? none : general(number);
    };
    if (in.address.from_pc)
        out.add({Work::Integer, {next_pc}});
    out.add({Work::Store,
             {},
             {in.address.from_pc ? next_pc : part(in.address.base), part(in.address.index)}});
    out.flushes = true;
    if (in.action == isa::x86::Action::Clflush) {
        out.fences = true;
        out.add({Work::AwaitDurable});
        out.add({}).order = Oldest | HoldsLoads | HoldsStores;
    }
}

bool Microcode::system()
{
    for (const auto &[names, letters] : spellings) {
        if (is(names)) {
            spell(out_, letters);
            return true;
        }
    }
    if (first().type == Operand::System) {
        spell(out_, "W");
    } else if (is("cpuid")) {
        compute(general(isa::Rax)).order = Oldest | DrainAfter;
    } else if (second().type == Operand::System) {
        compute(first().reg).order = DrainAfter;
    } else if (is("rdtsc rdtscp")) {
        compute(scratch).order = DrainBefore;
        compute(general(isa::Rax), {scratch});
        compute(general(isa::Rdx), {scratch});
    } else if (is("cld std clc stc cmc")) {
        compute(scratch, {result_flags, carry_flags});
        chain(scratch, 2, 1);
        out_.add({Work::Integer, {result_flags, carry_flags}, {scratch}});
    } else if (is("lfence")) {
        fence(HoldsLoads | DrainAfter);
    } else if (is("sfence mfence")) {
        out_.fences = true;
        out_.store_fence = is("sfence");
        out_.add({Work::AwaitDurable});
        fence(is("sfence") ? HoldsStores : HoldsLoads | HoldsStores);
    } else {
        return false;
    }
    return true;
}

} // namespace twz::quick
