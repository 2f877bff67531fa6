#include "quick-engine/instructions/decoder.hh"

#include <capstone/capstone.h>

#include <algorithm>
#include <stdexcept>
#include <string_view>

#include "models/nvm_dimm.hh"
#include "quick-engine/instructions/microcode.hh"
#include "quick-engine/unicorn/handling.hh"

namespace twz::quick
{
namespace
{

// -1 unless it is a general register
int general_number(unsigned reg)
{
    static constexpr x86_reg legacy[8][5] = {
        {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
        {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
        {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
        {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH},
        {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL, X86_REG_SPL},
        {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL, X86_REG_BPL},
        {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL, X86_REG_SIL},
        {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL, X86_REG_DIL},
    };
    for (int number = 0; number < 8; number++)
        if (std::find(legacy[number], legacy[number] + 5, reg) != legacy[number] + 5)
            return number;
    for (const unsigned first : {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B})
        if (reg - first < 8)
            return static_cast<int>(8 + reg - first);
    return -1;
}

Operand register_operand(unsigned name, uint8_t size)
{
    if (const int number = general_number(name); number >= 0)
        return {Operand::Plain, reg::general(number), size};
    return {Operand::System, name == X86_REG_RIP ? reg::next_pc : reg::none, size};
}

// One decoded instruction, and questions about it
class Decoded
{
  public:
    Decoded(csh capstone, uint64_t pc, const uint8_t *bytes, size_t size)
    {
        count_ = cs_disasm(capstone, bytes, size, pc, 1, &raw_);
    }
    Decoded(const Decoded &) = delete;
    Decoded &operator=(const Decoded &) = delete;
    ~Decoded() { cs_free(raw_, count_); }

    bool valid() const { return count_ == 1; }
    const cs_insn &raw() const { return *raw_; }
    const cs_x86 &x86() const { return raw_->detail->x86; }

    Operation operation() const
    {
        const std::string_view mnemonic = raw_->mnemonic;
        Operation out;
        out.name = mnemonic.substr(mnemonic.rfind(' ') + 1); // without prefixes
        out.repeated = mnemonic.rfind("rep", 0) == 0;
        for (unsigned i = 0; i < std::min<size_t>(x86().op_count, out.operands.size()); i++) {
            const cs_x86_op &operand = x86().operands[i];
            if (operand.type == X86_OP_REG) {
                out.operands[i] = register_operand(operand.reg, operand.size);
            } else if (operand.type == X86_OP_MEM) {
                out.operands[i] = {Operand::Memory, reg::none, operand.size};
                out.base = register_operand(operand.mem.base, 0).reg;
                out.index = register_operand(operand.mem.index, 0).reg;
                out.locked = x86().prefix[0] == X86_PREFIX_LOCK;
            } else {
                out.operands[i] = {Operand::Immediate, reg::none, operand.size};
            }
        }
        return out;
    }

  private:
    cs_insn *raw_ = nullptr;
    size_t count_;
};

Instruction describe(const Decoded &in)
{
    Instruction out;
    out.pc = in.raw().address;
    out.length = in.raw().size;
    Microcode::expand(in.operation(), out);
    return out;
}

// The jump takes the last step of the instruction before it.
void fuse(Instruction &first, Instruction &jump)
{
    MicroOp &both = jump.steps.back();
    const MicroOp &last = first.steps.back();
    both = {Work::Branch, last.writes, last.reads, Free, both.latency, both.ports, last.slots};
    first.steps.pop_back();
    jump.fused = true;
}

} // namespace

Instruction Decoder::describe(const isa::x86::Instruction &in, uint64_t pc) const
{
    Instruction out;
    if (const auto plan = calibrated ? calibrated->plan(in) : isa::x86::Steps(); !plan.empty()) {
        Microcode::follow_calibrated(in, plan, out);
    } else if (in.by_rule_on_gem5()) {
        Microcode::follow_plan(in, out);
    } else if (in.action == isa::x86::Action::Prefetch) {
        Microcode::prefetch(in, out);
    } else if (const Decoded named(capstone_, pc, in.plain_bytes().data(), in.length);
               named.valid() && handling_of(in) != Handling::Nothing) {
        out = quick::describe(named);
        if (calibrated && !out.steps.empty())
            out.steps.front().order |= ReadsSystem;
    } else {
        Microcode::expand({"nop", {}}, out);
    }
    out.pc = pc;
    out.length = in.length;
    out.role = role_of(in);
    return out;
}

Decoder::Decoder(const Settings &settings) : calibrated(calibrated_core(settings))
{
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &capstone_) != CS_ERR_OK)
        throw std::runtime_error("Capstone cannot decode x86-64");
    cs_option(capstone_, CS_OPT_DETAIL, CS_OPT_ON);
}

Decoder::~Decoder()
{
    cs_close(&capstone_);
}

std::vector<Instruction> Decoder::block(uint64_t pc, const uint8_t *bytes, size_t size,
                                        unsigned bits) const
{
    std::vector<Instruction> all;
    if (bits == 64) {
        std::optional<isa::x86::Instruction> before;
        for (size_t offset = 0; offset < size; offset += all.back().length) {
            const auto next = isa::x86::decode(bytes + offset, size - offset);
            if (!next || handling_of(*next) == Handling::Trap)
                break;
            all.push_back(describe(*next, pc + offset));
            const uint64_t start = (pc + offset) % line_size;
            if (calibrated && before && start != 0 && start + next->length <= line_size &&
                isa::x86::CalibratedCore::fuses(*before, *next))
                fuse(all.end()[-2], all.back());
            before = next;
        }
    } else {
        cs_option(capstone_, CS_OPT_MODE, bits == 32 ? CS_MODE_32 : CS_MODE_16);
        for (size_t offset = 0; offset < size; offset += all.back().length) {
            const Decoded next(capstone_, pc + offset, bytes + offset, size - offset);
            if (!next.valid())
                break;
            all.push_back(quick::describe(next));
        }
        cs_option(capstone_, CS_OPT_MODE, CS_MODE_64);
    }
    return {all.begin(), all.end()}; // a copy lies together in memory, and is quicker to go through
}

} // namespace twz::quick
