#include "gem5-ext/decoder.hh"

#include <cstring>
#include <set>
#include <typeinfo>

#include "gem5-ext/debugger.hh"
#include "gem5-ext/front_end.hh"
#include "gem5-ext/instructions.hh"
#include "params/X86Decoder.hh"

namespace twz::ext
{
namespace
{

namespace x86 = gem5::X86ISA;

// After 0F
enum Opcode : uint8_t {
    Group7 = 0x01, // descriptor tables
    Lsl = 0x03,
    M5op = 0x04,
    Movntps = 0x2b,
    Wrmsr = 0x30,
    Group15 = 0xae, // fences and flushes
    Bsr = 0xbd,
    Movnti = 0xc3,
    Movntq = 0xe7,
};

constexpr uint8_t opcode_nop = 0x90;
constexpr uint8_t opcode_hlt = 0xf4;
constexpr uint8_t opcode_sti = 0xfb;

bool is_kernel_instruction(const x86::ExtMachInst &bits, uint8_t opcode)
{
    return bits.opcode.op == opcode && bits.opcode.type == x86::OneByteOpcode &&
           bits.mode.cpl == 0 && bits.mode.submode == x86::SixtyFourBitMode;
}

// cli, sti and port I/O. gem5's microcode mistakes the carry flag for IOPL, which is 0 here.
bool needs_io_privilege(const x86::ExtMachInst &bits)
{
    const uint8_t opcode = bits.opcode.op;
    return ((opcode & 0xfe) == 0xfa || (opcode & 0xf4) == 0xe4 || (opcode & 0xfc) == 0x6c) &&
           bits.opcode.type == x86::OneByteOpcode && bits.mode.cpl == isa::user_ring;
}

// gem5's classes for these are in generated code that is too slow to include.
bool only_warns(const gem5::StaticInst &stock)
{
    return std::strstr(typeid(stock).name(), "Unimplemented") != nullptr;
}

// Doing nothing is a correct way to run these. docs/gem5.md lists them.
bool harmless(const std::string &name)
{
    return std::set<std::string>{"fwait", "prefetch_nta", "prefetch_t1", "prefetch_t2"}.count(
               name) != 0;
}

Isa &core_of(const gem5::X86DecoderParams &params)
{
    auto *core = dynamic_cast<Isa *>(params.isa);
    fatal_if(core == nullptr, "TwzDecoder needs TwzISA; use twzsim_gem5.extend");
    return *core;
}

} // namespace

Decoder::Decoder(const gem5::X86DecoderParams &params, const Extras & /*extras*/)
    : Part(params), core_(core_of(params))
{
}

gem5::StaticInstPtr Decoder::extension_instruction()
{
    const auto decoded = isa::decode(emi.legacy != 0, emi.rex, emi.opcode.op, emi.modRM);
    if (!decoded)
        return nullptr;
    switch (decoded->operation) {
    case isa::Operation::Jmpp:
        return jmpp({emi, "jmpp", core_}, *decoded);
    case isa::Operation::Pret:
        return pret({emi, "pret", core_});
    case isa::Operation::Fotlea:
        return fotlea({emi, "fotlea", core_}, *decoded);
    case isa::Operation::Fotgen:
        return fotgen({emi, "fotgen", core_}, *decoded);
    case isa::Operation::Fotfill:
        return fotfill({emi, "fotfill", core_});
    default:
        return faulting({emi, "ud", core_}, isa::invalid_opcode);
    }
}

gem5::StaticInstPtr Decoder::system_instruction(const gem5::StaticInstPtr &stock)
{
    const uint8_t opcode = emi.opcode.op;
    const bool memory = emi.modRM.mod != 3;
    const bool plain = emi.legacy.decodeVal == 0;
    const bool sse = !emi.legacy.rep && !emi.legacy.repne && !emi.legacy.lock;
    if (opcode == M5op)
        return m5op({emi, "m5op", core_}, emi.immediate);
    if (opcode == Movnti && memory && plain)
        return non_temporal_store({emi, "movnti", core_}, Source::General);
    if (opcode == Movntq && memory && plain)
        return non_temporal_store({emi, "movntq", core_}, Source::Mmx);
    if ((opcode == Movntq || opcode == Movntps) && memory && sse)
        return non_temporal_store({emi, "movntdq", core_}, Source::Vector);
    if (opcode == Group15 && !memory && plain && emi.modRM.reg >= 6)
        return fence({emi, emi.modRM.reg == 6 ? "mfence" : "sfence", core_}, emi.modRM.reg == 6);
    if (opcode == Group15 && memory && plain && emi.modRM.reg == 7)
        return clflush({emi, "clflush", core_}, stock);
    if (opcode == Wrmsr && emi.mode.cpl == 0)
        return wrmsr({emi, "wrmsr", core_});
    if (opcode == Group7 && memory && emi.modRM.reg == 0)
        return sgdt({emi, "sgdt", core_});
    if (opcode == Lsl && !memory && plain)
        return lsl({emi, "lsl", core_});
    if (needs_repair(emi))
        return repaired(emi, core_);
    if (opcode == Bsr && emi.legacy.rep) // gem5 would run it as bsr
        return unimplemented({emi, "lzcnt", core_}, "lzcnt");
    return nullptr;
}

gem5::StaticInstPtr Decoder::replacement(const gem5::StaticInstPtr &stock)
{
    if (emi.vex.present) // gem5 would run it as SSE
        return unimplemented({emi, "vex", core_}, "AVX or BMI");
    if (needs_io_privilege(emi))
        return faulting({emi, "privileged", core_}, isa::general_protection(0));
    if (is_x87(emi))
        return x87({emi, "x87", core_}, stock);
    if (is_kernel_instruction(emi, opcode_hlt))
        return halt({emi, "hlt", core_});
    if (emi.opcode.type == x86::OneByteOpcode && emi.opcode.op == opcode_nop && emi.legacy.rep)
        return pause({emi, "pause", core_});
    if (is_kernel_instruction(emi, opcode_sti))
        return with_interrupt_shadow(stock);
    if (emi.opcode.type == x86::TwoByteOpcode && emi.mode.submode == x86::SixtyFourBitMode) {
        if (gem5::StaticInstPtr ours = extension_instruction())
            return ours;
        if (gem5::StaticInstPtr ours = system_instruction(stock))
            return ours;
    }
    // Linux starts each further core with it, before that core has cached anything.
    if (stock->getName() == "wbinvd" && emi.mode.submode == x86::RealMode)
        return stock;
    if (only_warns(*stock) && !harmless(stock->getName()))
        return unimplemented({emi, "unimplemented", core_}, stock->getName());
    return stock;
}

gem5::StaticInstPtr Decoder::decode(gem5::PCStateBase &pc)
{
    const gem5::StaticInstPtr found = x86::Decoder::decode(pc);
    if (!found)
        return nullptr;
    gem5::StaticInstPtr instruction = instBytes->si ? found : replacement(found);
    // O3 may have changed mode between two of its bytes. It is then about to be squashed.
    if (!instBytes->si && instBytes == &decodePages->lookup(origPC)) {
        instruction->size(basePC + offset - origPC);
        instBytes->si = instruction;
    }
    if (pc.microPC() == 0 && Debugger::traps(core_, pc.instAddr()))
        return Debugger::trap({emi, "gdb", core_});
    if (core_.front_end)
        if (const gem5::Fault fault =
                core_.front_end->admit(*instruction, pc, instBytes->chunks[0]))
            return dead_end({emi, "refused", core_}, fault);
    return instruction;
}

// O3 calls this on every squash.
void Decoder::reset()
{
    x86::Decoder::reset();
    if (core_.front_end)
        core_.front_end->squashed();
}

} // namespace twz::ext
