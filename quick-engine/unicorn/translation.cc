// Steps into Unicorn's translator. In 64-bit mode, isa/x86 decodes each instruction first. For one
// that Unicorn is not to run, it is shown a nop of the same length, and a call of ours follows.
#include <algorithm>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "quick-engine/unicorn/internals.hh"

// NOLINTBEGIN(bugprone-reserved-identifier): the linker fixes these names
extern "C" {
void *REAL(tb_gen_code)(void *cpu, uint64_t pc, uint64_t code_base, uint32_t flags, int options);
void REAL(translator_loop)(const void *steps, void *state, void *cpu, void *block, int limit);
void REAL(tcg_func_start)(void *generator);
uint32_t REAL(cpu_ldub_code)(void *env, uint64_t address);
void REAL(tcg_gen_addi_i64)(void *generator, uintptr_t sum, uintptr_t value, int64_t addend);
void WRAP(helper_cmpxchg16b)(uint64_t tagged, uint64_t pc);
uintptr_t tcg_const_i64_x86_64(void *generator, int64_t value);
void REAL(tcg_gen_callN)(void *generator, void *helper, void *result, int count, void **arguments);
void tcg_temp_free_internal_x86_64(void *generator, void *temporary);
}

namespace twz::quick::unicorn
{
namespace
{

namespace x86 = isa::x86;

// TranslatorOps
struct Steps {
    void *before[4];
    void (*translate)(void *state, void *cpu);
    void *after[2];
};

// DisasContext
constexpr Field<uint64_t> state_pc{16};
constexpr Field<int> state_ending{24};
constexpr Field<int> state_is_64_bit{92};
constexpr Field<uint32_t> state_condition_operation{116};
constexpr Field<bool> state_conditions_unsaved{124};

constexpr int block_goes_on = 0;
constexpr int block_ends = 1;
constexpr uint32_t conditions_vary = 0; // the CPU's state then says how to compute them
constexpr unsigned tag_shift = 48;

void *generator;
void (*translate_stock)(void *state, void *cpu);
std::unordered_set<uint64_t> last_in_block;
bool translating; // after a fault, it stays set until the next block is done
bool wide_return; // a ret that frees 32 KiB or more

// What Unicorn reads in place of the instruction that it is translating
struct {
    uint64_t pc = 0;
    size_t length = 0;
    x86::Bytes bytes{};
} shown;

// Faults if the first byte cannot be fetched.
size_t fetch_within_page(uint64_t address, uint8_t *bytes, size_t most)
{
    const size_t size = std::min<uint64_t>(most, isa::page_size - address % isa::page_size);
    const void *code = probe_access_x86_64(env, address, 1, Fetch, own_mmu_index(), 0);
    if (code == nullptr)
        core->raise(isa::general_protection(0), 0);
    std::copy_n(static_cast<const uint8_t *>(code), size, bytes);
    return size;
}

// Generated code points at them, so they are kept for good.
const x86::Instruction &kept(const x86::Instruction &decoded)
{
    static std::unordered_map<std::string, x86::Instruction> all;
    const std::string bytes(decoded.bytes.begin(), decoded.bytes.begin() + decoded.length);
    return all.try_emplace(bytes, decoded).first->second;
}

// A fault on the next page must not be raised before the instructions on this one have run.
bool needs_next_page(uint64_t pc)
{
    const size_t left = -pc % isa::page_size;
    x86::Bytes bytes;
    return left < bytes.size() &&
           (left == 0 || !x86::decode(bytes.data(), fetch_within_page(pc, bytes.data(), left)));
}

// Without an instruction, the call only says that one begins.
void emit_call(void *state, const x86::Instruction *instruction, uint64_t pc)
{
    const uint64_t tagged = reinterpret_cast<uintptr_t>(instruction) |
                            uint64_t{state_condition_operation.in(state)} << tag_shift;
    const auto constant = [](uint64_t value) -> void * {
        return static_cast<char *>(generator) + tcg_const_i64_x86_64(generator, value);
    };
    void *arguments[] = {constant(tagged), constant(pc)};
    REAL(tcg_gen_callN)(generator, reinterpret_cast<void *>(WRAP(helper_cmpxchg16b)), nullptr, 2,
                        arguments);
    for (void *argument : arguments)
        tcg_temp_free_internal_x86_64(generator, argument);
}

void translate(void *state, void * /*cpu*/)
{
    const uint64_t pc = state_pc.in(state);
    if (core->reports_instructions())
        emit_call(state, nullptr, pc);
    if (state_is_64_bit.in(state) == 0) {
        translate_stock(state, cpu);
        return;
    }
    const x86::Instruction in = instruction_at(pc).in_ring(core->ring());
    const Handling handling = handling_of(in);
    shown = {pc, in.length, in.plain_bytes()};
    if (handling != Handling::Stock) {
        shown.bytes.fill(x86::Narrow);
        shown.bytes[in.length - 1] = 0x90;
    }
    wide_return = in.action == x86::Action::Inherited && in.map == x86::Map::OneByte &&
                  in.opcode == 0xc2 && in.immediate < 0;
    translate_stock(state, cpu);
    shown.length = 0;
    wide_return = false;
    if (handling == Handling::Rule || handling == Handling::Trap)
        emit_call(state, &kept(in), pc);
    if (handling == Handling::Trap || (handling == Handling::Rule && in.is(x86::SetsFlags))) {
        state_condition_operation.in(state) =
            handling == Handling::Trap ? conditions_vary : conditions_are_flags;
        state_conditions_unsaved.in(state) = false;
    }
    const uint64_t next = pc + in.length;
    if (state_ending.in(state) == block_goes_on &&
        (handling == Handling::Trap || in.action == x86::Action::Cpuid ||
         last_in_block.count(pc) != 0 || (pc ^ next) >= isa::page_size || needs_next_page(next)))
        state_ending.in(state) = block_ends;
}

} // namespace

const x86::Instruction &instruction_at(uint64_t pc)
{
    static std::optional<x86::Instruction> decoded;
    x86::Bytes bytes;
    for (size_t size = 0;;) {
        size += fetch_within_page(pc + size, bytes.data() + size, bytes.size() - size);
        decoded = x86::decode(bytes.data(), size);
        if (decoded)
            return *decoded;
    }
}

bool end_blocks_after(uint64_t pc)
{
    return last_in_block.insert(pc).second;
}

extern "C" {

void *WRAP(tb_gen_code)(void * /*cpu*/, uint64_t pc, uint64_t code_base, uint32_t flags,
                        int options)
{
    translating = true;
    void *block = REAL(tb_gen_code)(cpu, pc, code_base, flags, options);
    const uint64_t size = block_size.in(block);
    const uint64_t in_page = std::min(size, isa::page_size - pc % isa::page_size);
    const uint64_t start = core->physical_of(get_page_addr_code_x86_64(env, pc));
    events->translated(start, start, in_page);
    if (in_page < size)
        events->translated(start, core->physical_of(get_page_addr_code_x86_64(env, pc + in_page)),
                           size - in_page);
    else if (code_base == 0 && (flags & code_is_64_bit) != 0)
        events->may_translate_again(
            {pc, start, block_size.in(block), flags, env_hidden_flags.in(env), options});
    translating = false;
    return block;
}

void WRAP(tcg_func_start)(void *context)
{
    generator = context;
    REAL(tcg_func_start)(context);
}

void WRAP(translator_loop)(const Steps *stock, void *state, void * /*cpu*/, void *block, int limit)
{
    Steps steps = *stock;
    translate_stock = steps.translate;
    steps.translate = translate;
    shown.length = 0;
    REAL(translator_loop)(&steps, state, cpu, block, limit);
}

// See exit_if_asked.
void WRAP(tcg_gen_callN)(void *context, void *helper, void *result, int count, void **arguments)
{
    if (helper != reinterpret_cast<void *>(helper_check_exit_request_x86_64))
        REAL(tcg_gen_callN)(context, helper, result, count, arguments);
}

uint32_t WRAP(cpu_ldub_code)(void *base, uint64_t address)
{
    return address - shown.pc < shown.length ? shown.bytes[address - shown.pc]
                                             : REAL(cpu_ldub_code)(base, address);
}

// Unicorn takes ret's count to have a sign.
void WRAP(tcg_gen_addi_i64)(void *context, uintptr_t sum, uintptr_t value, int64_t addend)
{
    REAL(tcg_gen_addi_i64)(context, sum, value, addend + (wide_return ? 0x10000 : 0));
}

// Generated code can call only Unicorn's own helpers, and this one has no other use left.
void WRAP(helper_cmpxchg16b)(uint64_t tagged, uint64_t pc)
{
    if (const uint32_t operation = tagged >> tag_shift; operation != conditions_vary)
        env_condition_operation.in(env) = operation;
    const auto *in = reinterpret_cast<const x86::Instruction *>(tagged & ((1UL << tag_shift) - 1));
    if (in != nullptr && handling_of(*in) == Handling::Rule) {
        events->compute(*in, pc, reinterpret_cast<uintptr_t>(__builtin_return_address(0)));
        return;
    }
    env_pc.in(env) = pc - env_segments.in(env)[Cs].base;
    if (in == nullptr)
        events->instruction_begins(pc);
    else
        events->trapped(*in);
}

} // extern "C"
// NOLINTEND(bugprone-reserved-identifier)

} // namespace twz::quick::unicorn

bool twz::quick::Cpu::translate(const Translation &block, const uint8_t *code)
{
    using namespace unicorn;
    if (translating)
        return false;
    Cpu *running = core;
    select();
    const uint32_t hidden_flags = std::exchange(env_hidden_flags.in(env), block.hidden_flags);
    const uint64_t inside = block.pc % isa::page_size;
    TlbEntry &entry = tlb_entry(block.pc, own_mmu_index());
    const TlbEntry before = entry;
    entry = {{~0UL, ~0UL, block.pc - inside},
             block.physical - inside,
             reinterpret_cast<uintptr_t>(code) - block.pc};
    WRAP(tb_gen_code)(cpu, block.pc, 0, block.flags, block.options);
    entry = before;
    env_hidden_flags.in(env) = hidden_flags;
    running->select();
    return true;
}
