#include "quick-engine/decoder.hh"

#include <capstone/capstone.h>

#include <algorithm>
#include <stdexcept>
#include <string_view>

#include "quick-engine/microcode.hh"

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
    if (name - X86_REG_XMM0 < 16)
        return {Operand::Vector, reg::vector(name - X86_REG_XMM0), size};
    if (name - X86_REG_ST0 < 8 || name - X86_REG_MM0 < 8)
        return {Operand::Plain, reg::x87, size};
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
                out.locked = x86().prefix[0] == X86_PREFIX_LOCK || out.name == "xchg";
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
    const Operation operation = in.operation();
    const std::string_view name = operation.name;
    Microcode::expand(operation, out);
    out.non_temporal = name.rfind("movnt", 0) == 0 && name != "movntdqa";
    // Unicorn would run VEX encodings as if they were SSE.
    out.unsupported = name[0] == 'v' && name != "verr" && name != "verw";
    return out;
}

} // namespace

Decoder::Decoder()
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
    if (bits != 64)
        cs_option(capstone_, CS_OPT_MODE, bits == 32 ? CS_MODE_32 : CS_MODE_16);
    std::vector<Instruction> all;
    for (size_t offset = 0; offset < size; offset += all.back().length) {
        const Decoded next(capstone_, pc + offset, bytes + offset, size - offset);
        if (!next.valid())
            break;
        all.push_back(describe(next));
    }
    if (bits != 64)
        cs_option(capstone_, CS_OPT_MODE, CS_MODE_64);
    return {all.begin(), all.end()}; // a copy lies together in memory, and is quicker to go through
}

const FlushInstruction *Decoder::flush(uint64_t pc, const std::string &bytes)
{
    if (const auto known = flushes_.find(pc);
        known != flushes_.end() && known->second.bytes == bytes)
        return &known->second;
    const Decoded in(capstone_, pc, reinterpret_cast<const uint8_t *>(bytes.data()), bytes.size());
    const unsigned id = in.valid() ? in.raw().id : 0;
    if (id != X86_INS_CLWB && id != X86_INS_CLFLUSHOPT && id != X86_INS_CLFLUSH)
        return nullptr;
    const x86_op_mem &memory = in.x86().operands[0].mem;
    return &(flushes_[pc] = {bytes, describe(in),
                             id == X86_INS_CLWB ? Transfer::WriteBack : Transfer::Flush,
                             general_number(memory.base), general_number(memory.index),
                             static_cast<unsigned>(memory.scale),
                             memory.disp + (memory.base == X86_REG_RIP ? pc + in.raw().size : 0),
                             memory.segment == X86_REG_FS, memory.segment == X86_REG_GS});
}

std::string Decoder::mnemonic(const uint8_t *bytes, size_t size) const
{
    const Decoded in(capstone_, 0, bytes, size);
    return in.valid() ? in.raw().mnemonic : "";
}

} // namespace twz::quick
