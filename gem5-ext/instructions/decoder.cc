#include "gem5-ext/instructions/decoder.hh"

#include <cstring>
#include <typeinfo>

#include "cpu/o3/cpu.hh"
#include "gem5-ext/compat/o3.hh"
#include "gem5-ext/cpu/code_watch.hh"
#include "gem5-ext/cpu/debugger.hh"
#include "gem5-ext/cpu/front_end.hh"
#include "gem5-ext/instructions/instructions.hh"
#include "params/X86Decoder.hh"

namespace twz::ext
{
namespace
{

namespace x86 = gem5::X86ISA;
using isa::x86::Action;

constexpr size_t recent_count = 1 << 16;

// gem5's classes for these are in generated code that is too slow to include.
bool only_warns(const gem5::StaticInst &stock)
{
    return std::strstr(typeid(stock).name(), "Unimplemented") != nullptr;
}

Isa &core_of(const gem5::X86DecoderParams &params)
{
    auto *core = dynamic_cast<Isa *>(params.isa);
    fatal_if(core == nullptr, "TwzDecoder needs TwzISA; use twzsim_gem5.extend");
    return *core;
}

gem5::StaticInstPtr extension(const x86::ExtMachInst &bits, Isa &core)
{
    const isa::Instruction decoded =
        isa::decode(false, bits.rex, bits.opcode.op, bits.modRM)
            .value_or(isa::Instruction{isa::Operation::Undefined, 0, 0});
    switch (decoded.operation) {
    case isa::Operation::Jmpp:
        return jmpp({bits, "jmpp", core}, decoded);
    case isa::Operation::Pret:
        return pret({bits, "pret", core});
    case isa::Operation::Fotlea:
        return fotlea({bits, "fotlea", core}, decoded);
    case isa::Operation::Fotgen:
        return fotgen({bits, "fotgen", core}, decoded);
    case isa::Operation::Fotfill:
        return fotfill({bits, "fotfill", core});
    case isa::Operation::Undefined:
        return faulting({bits, "ud", core}, isa::invalid_opcode);
    }
    __builtin_unreachable();
}

} // namespace

Decoder::Decoder(const gem5::X86DecoderParams &params, const Extras & /*extras*/)
    : Part(params), core_(core_of(params)), recent_(recent_count)
{
}

// What gem5's own decoder would make of the instruction's plain bytes
x86::ExtMachInst Decoder::bits_of(const isa::x86::Instruction &in) const
{
    x86::ExtMachInst bits;
    bits.reset();
    bits.mode = emi.mode;
    bits.opSize = in.operand_size;
    bits.addrSize = in.short_address ? 4 : 8;
    bits.stackSize = 8;
    bits.opcode.type = x86::OneByteOpcode;
    bits.opcode.op = 0x90;
    if (in.action == Action::Nop || in.action == Action::Fault || in.action == Action::Missing)
        return bits;
    bits.legacy.seg = in.segment == isa::x86::Fs   ? x86::FSOverride
                      : in.segment == isa::x86::Gs ? x86::GSOverride
                                                   : x86::NoOverride;
    bits.legacy.op = in.narrow;
    bits.legacy.addr = in.short_address;
    bits.legacy.lock = in.lock_prefix;
    bits.legacy.rep = in.repeat == isa::x86::Rep;
    bits.legacy.repne = in.repeat == isa::x86::Repne;
    bits.rex = in.rex;
    bits.opcode.type = static_cast<x86::OpcodeType>(x86::OneByteOpcode + static_cast<int>(in.map));
    bits.opcode.op = in.opcode;
    bits.modRM = in.modrm;
    bits.sib = in.sib;
    // gem5 extends the sign of one byte, and of four.
    const bool with_sign = in.immediate_size == 1 || in.immediate_size == 4;
    bits.immediate = in.immediate & (with_sign ? ~0UL : gem5::mask(8 * in.immediate_size));
    bits.displacement = in.address.displacement;
    bits.dispSize = in.address.displacement_size;
    return bits;
}

gem5::StaticInstPtr Decoder::inherited(const x86::ExtMachInst &bits)
{
    const gem5::StaticInstPtr stock =
        mended({bits, "mended", core_}, [this](const auto &any) { return decodeInst(any); });
    return only_warns(*stock) ? unimplemented({bits, "missing", core_}) : stock;
}

// A form has several names, so a trace gets the bytes too. twzsim.run.traces disassembles them.
const char *Decoder::label(const isa::x86::Instruction &in, const isa::x86::Instruction *fused)
{
    std::string text = in.form->names;
    std::replace(text.begin(), text.end(), ' ', '/');
    text += '{';
    for (const isa::x86::Instruction *each : {&in, fused})
        for (unsigned n = 0; each != nullptr && n < each->length; n++)
            text += gem5::csprintf("%02x", unsigned{each->bytes[n]});
    return labels_.emplace_back(text + '}').c_str();
}

gem5::StaticInstPtr Decoder::build(const isa::x86::Instruction &in)
{
    x86::ExtMachInst bits = bits_of(in);
    const Origin origin{bits, label(in), core_};
    const isa::x86::Instruction seen = in.in_ring(cpl);
    if (core_.calibrated && seen.action != Action::Fault) {
        if (const isa::x86::Steps plan = core_.calibrated->plan(in); !plan.empty()) {
            const gem5::StaticInstPtr made = by_plan(origin, plan, in);
            return in.action == Action::Sti ? with_interrupt_shadow(made) : made;
        }
    }
    switch (seen.action) {
    case Action::Compute:
        return in.by_rule_on_gem5() ? by_plan(origin, isa::x86::plan(in), in) : inherited(bits);
    case Action::Inherited:
    case Action::Nop:
    case Action::Clflushopt:
    case Action::Clwb:
        return inherited(bits);
    case Action::Fault:
        return faulting(origin, seen.fault);
    case Action::Missing:
        return unimplemented(origin);
    case Action::Prefetch: // gem5 has only prefetcht0
        bits.opcode.op = 0x18;
        bits.modRM.reg = 1;
        return inherited(bits);
    case Action::Extension:
        return extension(bits, core_);
    case Action::M5op:
        if (gem5::StaticInstPtr ours = m5op(origin, bits.immediate))
            return ours;
        return inherited(bits);
    case Action::Cpuid:
        return cpuid(origin);
    case Action::DebugTrap:
        return debug_trap(origin, in.length);
    case Action::Halt:
        return halt(origin);
    case Action::Pause:
        return pause(origin);
    case Action::Sti:
        return with_interrupt_shadow(inherited(bits));
    case Action::Sfence:
    case Action::Mfence:
        return fence(origin, in.action == Action::Mfence);
    case Action::Clflush:
        return clflush(origin, inherited(bits));
    case Action::Wrmsr:
        return wrmsr(origin);
    case Action::Sgdt:
        return sgdt(origin);
    case Action::Lsl:
        return lsl(origin);
    }
    __builtin_unreachable();
}

// Null until all of its bytes are here
Decoder::Known *Decoder::recognise(uint64_t pc, const uint8_t *bytes, size_t size)
{
    Known *&guess = recent_[pc % recent_count];
    if (guess != nullptr &&
        std::memcmp(guess->in.bytes.data(), bytes, std::min<size_t>(guess->in.length, size)) == 0)
        return guess->in.length <= size ? guess : nullptr;
    const std::optional<isa::x86::Instruction> in = isa::x86::decode(bytes, size);
    if (!in)
        return nullptr;
    const Known fresh{*in, core_.pacer && isa::x86::CalibratedCore::leads_pairs(*in)};
    return guess = &known_.try_emplace(std::string(bytes, bytes + in->length), fresh).first->second;
}

// A debugger must be able to stop between the two.
gem5::StaticInstPtr Decoder::fused_pair(uint64_t pc)
{
    if (!found_->leads_pairs || Debugger::present())
        return nullptr;
    const isa::x86::Instruction &first = found_->in;
    const std::string_view rest = compat::fetched_bytes(
        static_cast<gem5::o3::CPU &>(*core_.thread().getCpuPtr()), pc + first.length);
    const Known *jump =
        rest.empty() ? nullptr
                     : recognise(pc + first.length, reinterpret_cast<const uint8_t *>(rest.data()),
                                 rest.size());
    if (jump == nullptr || jump->in.flow() != isa::x86::Flow::Conditional)
        return nullptr;
    const auto [entry, fresh] = found_->pairs.try_emplace(jump);
    if (fresh && core_.calibrated && isa::x86::CalibratedCore::fuses(first, jump->in)) {
        entry->second = by_plan({bits_of(first), label(first, &jump->in), core_},
                                core_.calibrated->plan(first, jump->in), first, &jump->in);
        entry->second->size(first.length + jump->in.length);
        core_.kinds[entry->second.get()] = {Role::Plain, isa::x86::Flow::Conditional};
    }
    return entry->second;
}

void Decoder::moreBytes(const gem5::PCStateBase &pc, gem5::Addr fetch_pc)
{
    // O3 may change mode between two of an instruction's bytes. It is then about to be squashed.
    if (size_ == 0 && state == ResetState) {
        own_ = mode == x86::LongMode && submode == x86::SixtyFourBitMode;
        first_chunk_ = fetchChunk;
    }
    if (!own_) {
        x86::Decoder::moreBytes(pc, fetch_pc);
        return;
    }
    const unsigned skipped = fetch_pc >= pc.instAddr() ? 0 : pc.instAddr() - fetch_pc;
    const MachInst rest = fetchChunk >> 8 * skipped;
    std::memcpy(bytes_.data() + size_, &rest, sizeof rest);
    size_ += sizeof rest - skipped;
    found_ = recognise(pc.instAddr(), bytes_.data(), size_);
    instDone = found_ != nullptr;
    outOfBytes = !instDone || found_->in.length == size_;
}

gem5::StaticInstPtr Decoder::decode_own(gem5::PCStateBase &pc)
{
    instDone = false;
    size_ = 0;
    gem5::StaticInstPtr instruction = fused_pair(pc.instAddr());
    if (!instruction) {
        gem5::StaticInstPtr &single = found_->by_ring[cpl];
        if (!single) {
            single = build(found_->in);
            single->size(found_->in.length);
            core_.kinds[single.get()] = {role_of(found_->in), found_->in.flow(),
                                         found_->in.is(isa::x86::String) &&
                                             found_->in.repeat != isa::x86::NoPrefix};
        }
        instruction = single;
    }
    if (auto &place = pc.as<x86::PCState>(); place.size() == 0 || place.microPC() == 0) {
        place.size(instruction->size());
        place.npc(place.pc() + instruction->size());
    }
    return instruction;
}

gem5::StaticInstPtr Decoder::decode_stock(gem5::PCStateBase &pc)
{
    gem5::StaticInstPtr stock = x86::Decoder::decode(pc);
    if (cpl == isa::user_ring)
        return unimplemented({emi, "missing", core_}, "32-bit code");
    // Linux starts each further core with wbinvd, before that core has cached anything.
    if (only_warns(*stock) && stock->getName() != "wbinvd")
        return unimplemented({emi, "missing", core_}, stock->getName());
    return stock;
}

gem5::StaticInstPtr Decoder::decode(gem5::PCStateBase &pc)
{
    if (!instDone)
        return nullptr;
    gem5::StaticInstPtr instruction = own_ ? decode_own(pc) : decode_stock(pc);
    if (pc.microPC() == 0 && Debugger::traps(core_, pc.instAddr()))
        return Debugger::trap({emi, "gdb", core_});
    if (!core_.front_end)
        return instruction;
    if (pc.microPC() == 0 && core_.code_watch->holds_back(pc.instAddr()))
        return when_oldest({emi, "refetch", core_}, core_.code_watch->start_afresh());
    if (const gem5::Fault fault = core_.front_end->admit(*instruction, pc, first_chunk_))
        return dead_end({emi, "refused", core_}, fault);
    return instruction;
}

gem5::StaticInstPtr Decoder::fetchRomMicroop(gem5::MicroPC place, gem5::StaticInstPtr macro_op)
{
    return mended_rom({emi, "rom", core_}, x86::Decoder::fetchRomMicroop(place, macro_op));
}

// O3 calls this on every squash.
void Decoder::reset()
{
    x86::Decoder::reset();
    size_ = 0;
    if (core_.front_end) {
        core_.front_end->squashed();
        core_.code_watch->squashed();
        compat::forget_squashed_serialization(
            static_cast<gem5::o3::CPU &>(*core_.thread().getCpuPtr()));
    }
}

} // namespace twz::ext
