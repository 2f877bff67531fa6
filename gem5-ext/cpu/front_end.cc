// It relies on the O3 CPU's internals, as of gem5 24.0 and 25.1: sequence numbers, and the
// wires that say how much of the pipeline a squash keeps.
#include "gem5-ext/cpu/front_end.hh"

#include "arch/x86/decoder.hh"
#include "arch/x86/insts/badmicroop.hh"
#include "arch/x86/insts/static_inst.hh"
#include "cpu/o3/cpu.hh"
#include "cpu/o3/dyn_inst.hh"
#include "gem5-ext/faults.hh"
#include "gem5-ext/mmu/mmu.hh"
#include "isa/encoding.hh"

namespace twz::ext
{
namespace
{

namespace x86 = gem5::X86ISA;

const x86::ExtMachInst &bits_of(const gem5::StaticInst &instruction)
{
    return static_cast<const x86::X86StaticInst &>(instruction).machInst;
}

gem5::InstSeqNum number_of(const gem5::ExecContext &context)
{
    return static_cast<const gem5::o3::DynInst &>(context).seqNum;
}

gem5::MicroPC count_steps(const gem5::StaticInst &instruction)
{
    gem5::MicroPC count = 0;
    while (instruction.isMacroop() && instruction.fetchMicroop(count) != x86::badMicroop)
        count++;
    return count;
}

bool changes_at_commit(const gem5::RegId &reg)
{
    using namespace x86::misc_reg;
    const gem5::RegIndex index = reg.index();
    return reg.is(gem5::MiscRegClass) &&
           (index == Cs || index == Ss || index == CsAttr || index == Rflags || index == M5Reg);
}

// Whether it reads something that jmpp and pret write, and that O3 does not rename
bool reads_retired_state(const gem5::StaticInst &instruction)
{
    const x86::ExtMachInst &bits = bits_of(instruction);
    const uint8_t opcode = bits.opcode.op;
    // rdmsr reads by address. int and a far jump go on in the microcode ROM.
    if (bits.opcode.type == x86::TwoByteOpcode
            ? opcode == 0x32
            : opcode == 0xcd || (opcode == 0xff && bits.modRM.reg == 5))
        return true;
    for (gem5::MicroPC place = count_steps(instruction); place-- > 0;) {
        const gem5::StaticInstPtr step = instruction.fetchMicroop(place);
        for (int number = 0; number < step->numSrcRegs(); number++)
            if (changes_at_commit(step->srcRegIdx(number)))
                return true;
    }
    return false;
}

} // namespace

FrontEnd::FrontEnd(Isa &core)
    : core_(core), cpu_(dynamic_cast<gem5::o3::CPU &>(*core.thread().getCpuPtr()))
{
}

Standing FrontEnd::before(gem5::InstSeqNum number) const
{
    for (auto change = changes_.rbegin(); change != changes_.rend(); ++change)
        if (change->last_step < number)
            return {change->state, change->ring};
    return core_.retired();
}

Standing FrontEnd::standing(const gem5::Request &request) const
{
    return request.isInstFetch() ? youngest() : before(request.getReqInstSeqNum());
}

Standing FrontEnd::standing(const gem5::ExecContext &context) const
{
    return before(number_of(context));
}

std::optional<uint64_t> FrontEnd::entry_seen(const gem5::ExecContext &context,
                                             uint64_t target) const
{
    for (const Change &change : changes_)
        if (change.last_step >= number_of(context))
            return change.entry == target ? std::optional(change.first_bytes) : std::nullopt;
    return std::nullopt;
}

// O3 keeps the line that it fetched last, and uses it again without asking the TLB.
gem5::Fault FrontEnd::check_arrival(uint64_t address, uint64_t first_bytes) const
{
    const Standing now = youngest();
    const Mmu::Found page = core_.mmu().peek({&core_.thread(), address, true});
    if (entering_ &&
        !isa::is_entry(now.state, page, address, first_bytes, core_.extension.entries_per_page()))
        return std::make_shared<gem5::ReExec>();
    return to_gem5(
        isa::check_access(now.state, page, {address, isa::Use::Fetch, now.ring == isa::user_ring}));
}

gem5::Fault FrontEnd::admit(const gem5::StaticInst &instruction, const gem5::PCStateBase &pc,
                            uint64_t first_bytes)
{
    if (!core_.extension.state().protected_calls())
        return gem5::NoFault;
    if (pc.microPC() == 0) { // or it has begun to commit
        if (gem5::Fault fault = arriving_ ? check_arrival(pc.instAddr(), first_bytes) : nullptr)
            return fault;
        if (entering_ && !changes_.empty()) {
            changes_.back().entry = pc.instAddr();
            changes_.back().first_bytes = first_bytes;
        }
        arriving_ = entering_ = false;
        if (!changes_.empty() && reads_retired_state(instruction))
            return std::make_shared<gem5::ReExec>();
    }
    if (core_.extension.speculative())
        follow(instruction, pc.microPC());
    return gem5::NoFault;
}

void FrontEnd::follow(const gem5::StaticInst &instruction, gem5::MicroPC first_step)
{
    const x86::ExtMachInst &bits = bits_of(instruction);
    const auto decoded = isa::decode(bits.legacy != 0, bits.rex, bits.opcode.op, bits.modRM);
    if (!decoded || bits.opcode.type != x86::TwoByteOpcode)
        return;
    const Standing now = youngest();
    const bool enters =
        decoded->operation == isa::Operation::Jmpp && !isa::check_caller(now.state, now.ring);
    const bool leaves =
        decoded->operation == isa::Operation::Pret && !isa::check_pret(now.state, now.ring);
    if (!enters && !leaves)
        return;
    const isa::Transition next = (enters ? isa::enter_call : isa::leave_call)(now.state, 0);
    const gem5::InstSeqNum last_step =
        cpu_.globalSeqNum + count_steps(instruction) - first_step - 1;
    changes_.push_back({last_step, now.state, next.ring.level});
    changes_.back().state.depth = next.depth;
    arriving_ = true;
    entering_ = enters;
    tell_decoder();
}

void FrontEnd::squashed()
{
    const auto &params = static_cast<const gem5::BaseO3CPUParams &>(cpu_.params());
    const auto wires = [&](gem5::Cycles delay) { return cpu_.timeBuffer.access(-int(delay)); };
    const auto &commit = wires(params.commitToFetchDelay)->commitInfo[0];
    const auto &decode = wires(params.decodeToFetchDelay)->decodeInfo[0];
    const gem5::InstSeqNum last_kept = commit.squash ? commit.doneSeqNum : decode.doneSeqNum;
    while (!changes_.empty() && changes_.back().last_step > last_kept)
        changes_.pop_back();
    arriving_ = true;
    entering_ = false;
    tell_decoder();
}

void FrontEnd::change_retired()
{
    panic_if(changes_.empty() || changes_.front().state.depth != core_.extension.state().depth,
             "a jmpp or pret retired that the front end had not followed");
    changes_.pop_front();
    tell_decoder();
}

// gem5 refuses privileged instructions as it decodes them.
void FrontEnd::tell_decoder() const
{
    x86::HandyM5Reg mode = core_.readMiscRegNoEffect(x86::misc_reg::M5Reg);
    mode.cpl = youngest().ring;
    core_.thread().getDecoderPtr()->as<x86::Decoder>().setM5Reg(mode);
}

} // namespace twz::ext
