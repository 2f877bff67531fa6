// Every use of the internals of Unicorn 2.1.4. Its public interface cannot deliver exceptions,
// change ring, or report virtual addresses cheaply, so this file reads its CPU state by offset and
// replaces some of its functions at link time. SConstruct passes --wrap for each name that the
// object file defines with that prefix.
#include "quick-engine/unicorn_shim.hh"

#include "isa/cpuid.hh"
#include "isa/encoding.hh"

#include <unicorn/unicorn.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <stdexcept>

static_assert(UC_API_MAJOR == 2 && UC_API_MINOR == 1 && UC_API_PATCH == 4);

// NOLINTBEGIN(bugprone-reserved-identifier): the linker fixes these names
#define REAL(name) __real_##name##_x86_64
#define WRAP(name) __wrap_##name##_x86_64

extern "C" {
void x86_cpu_do_interrupt_x86_64(void *cpu);
void do_interrupt_x86_hardirq_x86_64(void *env, int vector, int hardware);
[[noreturn]] void raise_exception_err_ra_x86_64(void *env, int vector, int code, uintptr_t site);
[[noreturn]] void cpu_loop_exit_x86_64(void *cpu);
bool cpu_restore_state_x86_64(void *cpu, uintptr_t site, bool will_exit);
void tlb_set_page_x86_64(void *cpu, uint64_t address, uint64_t physical, int rights, int mmu_index,
                         uint64_t size);
void tlb_flush_x86_64(void *cpu);
uint64_t qemu_ram_addr_from_host_x86_64(uc_engine *engine, void *data);
uint64_t get_page_addr_code_x86_64(void *env, uint64_t address);
void tb_invalidate_phys_range_x86_64(uc_engine *engine, uint64_t start, uint64_t end);
void *REAL(tb_gen_code)(void *cpu, uint64_t pc, uint64_t code_base, uint32_t flags, int options);
void REAL(helper_write_crN)(void *env, int number, uint64_t value);
void REAL(helper_invlpg)(void *env, uint64_t address);
void REAL(helper_rdmsr)(void *env);
void REAL(helper_wrmsr)(void *env);
}

namespace twz::quick
{
namespace
{

template <class T>
struct Field {
    ptrdiff_t offset;
    T &in(void *base) const { return *reinterpret_cast<T *>(static_cast<char *>(base) + offset); }
};

struct Segment {
    uint32_t selector;
    uint64_t base;
    uint32_t limit;
    uint32_t flags;
};

struct alignas(64) TlbEntry {
    uint64_t pages[3]; // for reading, writing and fetching, with flags in the low bits
    uint64_t frame;
    uintptr_t to_host;
};

struct TlbTable {
    uintptr_t byte_mask;
    TlbEntry *entries;
};

constexpr Field<void *> engine_cpu{440};
constexpr Field<void *> cpu_env{296};
constexpr Field<int> cpu_exception{33184};
constexpr Field<uint16_t> block_size{20};
// CPUX86State
constexpr Field<TlbTable[3]> env_tlbs{-64};
constexpr Field<uint64_t[16]> env_registers{0};
constexpr Field<uint64_t> env_pc{128};
constexpr Field<uint64_t> env_system_flags{136};
constexpr Field<uint64_t> env_condition_source{152};
constexpr Field<uint32_t> env_condition_operation{168};
constexpr Field<int32_t> env_direction{172};
constexpr Field<uint32_t> env_hidden_flags{176};
constexpr Field<Segment[6]> env_segments{184};
constexpr Field<uint64_t[5]> env_control{424};
constexpr Field<uint64_t> env_efer{592};
constexpr Field<uint64_t[16][8]> env_vectors{824};
constexpr Field<uint64_t> env_star{4824};
constexpr Field<uint64_t> env_lstar{4840};
constexpr Field<uint64_t> env_syscall_mask{4856};
constexpr Field<int> env_error_code{5384};
constexpr Field<int> env_is_software_interrupt{5388};
constexpr Field<uint32_t[3]> env_features{5632};
constexpr Field<uc_engine *> env_engine{7000};

enum SegmentIndex : uint8_t { Cs = 1, Ss = 2, Fs = 4, Gs = 5 };
constexpr int user_mmu_index = 1;
constexpr int kernel_mmu_index = 2;
constexpr uint32_t mmu_index_mask = 0xf;
constexpr uint64_t page_may_hold_code = 0x400;
constexpr uint32_t conditions_are_flags = 1;
constexpr uint32_t interrupt_shadow = 8;
constexpr uint32_t code_is_32_bit = 0x10;
constexpr uint32_t segments_have_bases = 0x40;
constexpr uint32_t code_is_64_bit = 0x8000;
constexpr int exception_halt = 0x10001; // ends uc_emu_start
constexpr uint32_t feature_clflush = 1U << 19;
constexpr uint64_t arithmetic_flags = 0x8d5;
constexpr uint64_t direction_flag = 0x400;
constexpr uint64_t interrupt_flag = 0x200;
constexpr uint64_t resume_flag = 0x10000;
constexpr uint64_t code_buffer_size = 128 << 20;
// Above all memory: a hook here never fires, but makes every access go through the helpers.
constexpr uint64_t nowhere = 1UL << 51;

bool announcing;

// Of the core that runs
uc_engine *engine;
void *cpu;
void *env;
Cpu *core;
CpuEvents *events;

void check(uc_err error)
{
    if (error != UC_ERR_OK)
        throw std::runtime_error(std::string("Unicorn: ") + uc_strerror(error));
}

void write_register(int name, uint64_t value)
{
    check(uc_reg_write(engine, name, &value));
}

void check_layout()
{
    uc_x86_msr mask{0xc0000084, 0x1234};
    const uint64_t vector[2] = {5, 6};
    check(uc_reg_write(engine, UC_X86_REG_MSR, &mask));
    check(uc_reg_write(engine, UC_X86_REG_XMM3, vector));
    write_register(UC_X86_REG_R9, 7);
    write_register(UC_X86_REG_CR2, 8);
    if (env_engine.in(env) != engine || env_syscall_mask.in(env) != mask.value ||
        env_vectors.in(env)[3][1] != 6 || env_registers.in(env)[9] != 7 ||
        env_control.in(env)[2] != 8)
        throw std::runtime_error("this Unicorn's CPU state is not laid out as in 2.1.4");
    write_register(UC_X86_REG_R9, 0);
}

void on_block(uc_engine * /*uc*/, uint64_t pc, uint32_t size, void * /*data*/)
{
    env_pc.in(env) = pc - env_segments.in(env)[Cs].base;
    events->block_begins(pc, size);
}

void on_instruction(uc_engine * /*uc*/, uint64_t pc, uint32_t /*size*/, void * /*data*/)
{
    events->instruction_begins(pc);
}

void on_exception(uc_engine * /*uc*/, uint32_t /*vector*/, void * /*data*/)
{
    events->exception_raised(env_is_software_interrupt.in(env) != 0);
    x86_cpu_do_interrupt_x86_64(cpu);
}

bool on_undefined(uc_engine * /*uc*/, void * /*data*/)
{
    events->undefined_instruction();
    return true;
}

void on_nothing() {}

uint64_t on_device_read(uc_engine * /*uc*/, uint64_t offset, unsigned /*size*/, void * /*data*/)
{
    return events->read_device(offset);
}

void on_device_write(uc_engine * /*uc*/, uint64_t offset, unsigned /*size*/, uint64_t value,
                     void * /*data*/)
{
    events->write_device(offset, value);
}

template <class Callback>
void add_hook(int type, Callback *callback, uint64_t first = 1, uint64_t last = 0)
{
    uc_hook handle = 0;
    check(uc_hook_add(engine, &handle, type, reinterpret_cast<void *>(callback), nullptr, first,
                      last));
}

const TlbEntry &tlb_entry(uint64_t address, unsigned mmu_index)
{
    const TlbTable &table = env_tlbs.in(env)[mmu_index];
    return table.entries[address / isa::page_size & table.byte_mask / sizeof(TlbEntry)];
}

// Does a plain access to memory whose page is in Unicorn's TLB, at a tenth of Unicorn's cost.
// Unicorn then misses a write to code, which CodeCache sees.
template <bool write, class Value>
bool access_directly(uint64_t address, unsigned mmu_index, Value &value, uintptr_t site)
{
    const TlbEntry &entry = tlb_entry(address, mmu_index);
    const uint64_t last_page = (address + sizeof value - 1) & ~(isa::page_size - 1);
    if ((entry.pages[write ? 1 : 0] & ~page_may_hold_code) != last_page)
        return false;
    const uint64_t physical = entry.frame | address % isa::page_size;
    if (announcing)
        events->about_to_access(physical, site);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    auto *data = reinterpret_cast<void *>(address + entry.to_host);
    std::memcpy(write ? data : &value, write ? &value : data, sizeof value);
    events->accessed(address, physical, sizeof value, write, site);
    return true;
}

// After Unicorn made it, which left its pages in the TLB
void report_access(uint64_t address, unsigned mmu_index, unsigned size, bool write, uintptr_t site)
{
    while (size > 0) {
        const uint64_t offset = address % isa::page_size;
        const unsigned in_page = std::min<uint64_t>(size, isa::page_size - offset);
        events->accessed(address, tlb_entry(address, mmu_index).frame | offset, in_page, write,
                         site);
        address += in_page;
        size -= in_page;
    }
}

unsigned own_mmu_index()
{
    return core->ring() == isa::user_ring ? user_mmu_index : kernel_mmu_index;
}

void return_pair(uint64_t value)
{
    core->reg(isa::Rax) = static_cast<uint32_t>(value);
    core->reg(isa::Rdx) = value >> 32;
}

} // namespace

Cpu::Cpu(CpuEvents &events) : events_(events)
{
    check(uc_open(UC_ARCH_X86, UC_MODE_64, &engine_));
    check(uc_ctl_set_tcg_buffer_size(engine_, static_cast<uint32_t>(code_buffer_size)));
    check(uc_ctl_tlb_mode(engine_, UC_TLB_CPU));
    check(uc_ctl_exits_enable(engine_)); // with none listed, no address ends the run
    cpu_ = engine_cpu.in(engine_);
    env_ = cpu_env.in(cpu_);
    select();
    check_layout();
    // The default model lacks clwb and clflushopt. Now all three flushes trap, with their address.
    env_features.in(env)[0] &= ~feature_clflush;
    add_hook(UC_HOOK_BLOCK, on_block);
    add_hook(UC_HOOK_INTR, on_exception);
    add_hook(UC_HOOK_INSN_INVALID, on_undefined);
    add_hook(UC_HOOK_MEM_READ, on_nothing, nowhere, nowhere);
}

void Cpu::select()
{
    engine = engine_;
    cpu = cpu_;
    env = env_;
    core = this;
    events = &events_;
}

void Cpu::map_memory(uint64_t physical, uint64_t size, uint8_t *data)
{
    if (size == 0)
        return;
    check(uc_mem_map_ptr(engine_, physical, size, UC_PROT_ALL, data));
    regions_.push_back({qemu_ram_addr_from_host_x86_64(engine_, data), physical, size});
}

uint64_t Cpu::physical_of(uint64_t ram_address) const
{
    for (const Region &region : regions_)
        if (ram_address - region.ram_address < region.size)
            return region.physical + (ram_address - region.ram_address);
    return nowhere;
}

void Cpu::map_device(uint64_t physical)
{
    check(uc_mmio_map(engine_, physical, isa::page_size, on_device_read, nullptr, on_device_write,
                      nullptr));
}

void Cpu::start_in_long_mode(uint64_t pc, uint64_t page_tables)
{
    select();
    write_register(UC_X86_REG_CR4, 0x20); // PAE
    write_register(UC_X86_REG_CR3, page_tables);
    write_register(UC_X86_REG_CR0, 0x80000011);
    set_ring({0, 8, 16});
    env_pc.in(env_) = pc;
}

void Cpu::start_in_real_mode(uint64_t physical)
{
    for (Segment &segment : env_segments.in(env_))
        segment = {0, 0, 0xffff, 0x9300};
    env_segments.in(env_)[Cs] = {static_cast<uint32_t>(physical / 16), physical, 0xffff, 0x9b00};
    env_control.in(env_)[0] = 0x10;
    env_control.in(env_)[3] = env_control.in(env_)[4] = env_efer.in(env_) = 0;
    env_hidden_flags.in(env_) = segments_have_bases;
    set_flags(0);
    pc() = 0;
    forget_translations();
}

void Cpu::report_instructions()
{
    select();
    add_hook(UC_HOOK_CODE, on_instruction);
    reports_instructions_ = true;
}

void Cpu::announce_accesses()
{
    announcing = true;
}

const char *Cpu::run()
{
    select();
    left_ = false;
    const uc_err error = uc_emu_start(engine_, pc(), 0, 0, 0);
    if (error != UC_ERR_OK)
        return uc_strerror(error);
    return left_ ? nullptr : "triple fault";
}

uint64_t &Cpu::reg(unsigned number)
{
    return env_registers.in(env_)[number];
}

uint64_t &Cpu::pc()
{
    return env_pc.in(env_);
}

uint64_t Cpu::pc_of(uintptr_t site)
{
    // The block carries on afterwards, so what the lookup overwrites is put back.
    const uint64_t saved_pc = pc();
    const uint32_t saved_operation = env_condition_operation.in(env_);
    cpu_restore_state_x86_64(cpu_, site, false);
    const uint64_t found = pc() + env_segments.in(env_)[Cs].base;
    pc() = saved_pc;
    env_condition_operation.in(env_) = saved_operation;
    return found;
}

uint64_t *Cpu::vector_reg(unsigned number) const
{
    return env_vectors.in(env_)[number];
}

uint32_t Cpu::mxcsr() const
{
    uint32_t value = 0;
    uc_reg_read(engine_, UC_X86_REG_MXCSR, &value);
    return value;
}

uint32_t Cpu::selector(unsigned segment) const
{
    return env_segments.in(env_)[segment].selector;
}

uint64_t Cpu::flags() const
{
    uint64_t value = 0;
    uc_reg_read(engine_, UC_X86_REG_RFLAGS, &value);
    return value;
}

// uc_reg_write would leave the arithmetic flags stuck among the system ones while the core runs.
void Cpu::set_flags(uint64_t flags)
{
    env_condition_source.in(env_) = flags & arithmetic_flags;
    env_condition_operation.in(env_) = conditions_are_flags;
    env_direction.in(env_) = (flags & direction_flag) != 0 ? -1 : 1;
    env_system_flags.in(env_) = (flags & ~(arithmetic_flags | direction_flag)) | 2;
}

unsigned Cpu::ring() const
{
    return env_hidden_flags.in(env_) & 3;
}

void Cpu::set_ring(const isa::Ring &ring)
{
    const uint32_t level = ring.level << 13;
    env_segments.in(env_)[Cs] = {ring.code_selector, 0, ~0U, 0x00a09b00 | level};
    env_segments.in(env_)[Ss] = {ring.stack_selector, 0, ~0U, 0x00c09300 | level};
    env_hidden_flags.in(env_) = (env_hidden_flags.in(env_) & ~3U) | ring.level;
}

uint64_t Cpu::control_register(unsigned number) const
{
    return env_control.in(env_)[number];
}

uint64_t Cpu::segment_base(bool gs) const
{
    return env_segments.in(env_)[gs ? Gs : Fs].base;
}

uint64_t Cpu::star() const
{
    return env_star.in(env_);
}

unsigned Cpu::code_bits() const
{
    if ((env_hidden_flags.in(env_) & code_is_64_bit) != 0)
        return 64;
    return (env_hidden_flags.in(env_) & code_is_32_bit) != 0 ? 32 : 16;
}

bool Cpu::paging() const
{
    return (control_register(0) & 0x80000000) != 0;
}

bool Cpu::write_protect() const
{
    return (control_register(0) & 0x10000) != 0;
}

bool Cpu::interruptible() const
{
    return (env_system_flags.in(env_) & interrupt_flag) != 0 &&
           (env_hidden_flags.in(env_) & interrupt_shadow) == 0;
}

void Cpu::deliver(const isa::Fault &fault)
{
    if (fault.vector == isa::Vector::PageFault)
        env_control.in(env_)[2] = fault.address;
    cpu_exception.in(cpu_) = static_cast<int>(fault.vector);
    env_error_code.in(env_) = static_cast<int>(fault.code);
    env_is_software_interrupt.in(env_) = 0;
    x86_cpu_do_interrupt_x86_64(cpu_);
    cpu_exception.in(cpu_) = -1;
}

void Cpu::deliver_interrupt(unsigned vector)
{
    do_interrupt_x86_hardirq_x86_64(env_, static_cast<int>(vector), 1);
}

void Cpu::restart()
{
    cpu_loop_exit_x86_64(cpu_);
}

void Cpu::leave()
{
    left_ = true;
    cpu_exception.in(cpu_) = exception_halt;
    cpu_loop_exit_x86_64(cpu_);
}

void Cpu::leave_before(uintptr_t site)
{
    cpu_restore_state_x86_64(cpu_, site, true);
    leave();
}

void Cpu::forget_code(uint8_t *data)
{
    const uint64_t start = qemu_ram_addr_from_host_x86_64(engine_, data);
    tb_invalidate_phys_range_x86_64(engine_, start, start + isa::page_size);
}

void Cpu::forget_translations()
{
    tlb_flush_x86_64(cpu_);
}

extern "C" {

// Replaces Unicorn's page walk, so that both engines apply the rules in isa/paging.hh.
bool WRAP(x86_cpu_tlb_fill)(void * /*cpu*/, uint64_t address, int /*size*/, int kind, int mmu_index,
                            bool probe, uintptr_t site)
{
    constexpr isa::Use uses[] = {isa::Use::Read, isa::Use::Write, isa::Use::Fetch};
    const bool user = mmu_index == user_mmu_index;
    const isa::State &state = events->extension_state();
    const std::optional<isa::Page> page = events->walk(address);
    const isa::Refusal fault =
        isa::check_access(state, page, {address, uses[kind], user, core->write_protect()});
    if (fault && !probe) {
        if (uses[kind] == isa::Use::Fetch)
            events->fetch_refused();
        // gdb's calls return to a breakpoint on the stack.
        if (uses[kind] == isa::Use::Fetch && address == core->pc() && core->reports_instructions())
            events->instruction_begins(address);
        if (fault->vector == isa::Vector::PageFault)
            env_control.in(env)[2] = address;
        raise_exception_err_ra_x86_64(env, static_cast<int>(fault->vector),
                                      static_cast<int>(fault->code), site);
    }
    if (fault || !page)
        return false;
    const bool writes = uses[kind] == isa::Use::Write;
    if (writes && !page->dirty)
        events->set_dirty(address);
    int rights = 0;
    for (unsigned bit = 0; bit < 3; bit++)
        if (isa::permits(state, *page, uses[bit], user, core->write_protect()) &&
            (uses[bit] != isa::Use::Write || writes || page->dirty))
            rights |= 1 << bit;
    const uint64_t start = address & ~(isa::page_size - 1);
    tlb_set_page_x86_64(cpu, start, page->physical(start), rights, mmu_index,
                        1UL << page->size_bits);
    return true;
}

void WRAP(helper_syscall)(void * /*env*/, int length)
{
    if ((env_efer.in(env) & 1) == 0)
        raise_exception_err_ra_x86_64(env, static_cast<int>(isa::Vector::InvalidOpcode), 0, 0);
    const uint64_t flags = core->flags() & ~resume_flag;
    core->reg(isa::Rcx) = core->pc() + length;
    core->reg(isa::R11) = flags;
    core->set_flags(flags & ~env_syscall_mask.in(env));
    core->set_ring(isa::supervisor(core->star()));
    core->pc() = env_lstar.in(env);
}

void WRAP(helper_hlt)(void * /*env*/, int length)
{
    core->pc() += length;
    env_hidden_flags.in(env) &= ~interrupt_shadow;
    events->halted();
    core->leave();
}

void WRAP(helper_pause)(void * /*env*/, int length)
{
    core->pc() += length;
    env_hidden_flags.in(env) &= ~interrupt_shadow;
    events->paused();
    core->restart();
}

void WRAP(helper_cpuid)(void * /*env*/)
{
    const isa::CpuidLeaf leaf = isa::cpuid(core->reg(isa::Rax));
    core->reg(isa::Rax) = leaf.eax;
    core->reg(isa::Rbx) = leaf.ebx;
    core->reg(isa::Rcx) = leaf.ecx;
    core->reg(isa::Rdx) = leaf.edx;
}

void *WRAP(tb_gen_code)(void * /*cpu*/, uint64_t pc, uint64_t code_base, uint32_t flags,
                        int options)
{
    void *block = REAL(tb_gen_code)(cpu, pc, code_base, flags, options);
    const uint64_t size = block_size.in(block);
    const uint64_t in_page = std::min(size, isa::page_size - pc % isa::page_size);
    const uint64_t start = core->physical_of(get_page_addr_code_x86_64(env, pc));
    events->translated(start, start, in_page);
    if (in_page < size)
        events->translated(start, core->physical_of(get_page_addr_code_x86_64(env, pc + in_page)),
                           size - in_page);
    return block;
}

void WRAP(helper_write_crN)(void * /*env*/, int number, uint64_t value)
{
    REAL(helper_write_crN)(env, number, value);
    events->control_register_written(number);
}

void WRAP(helper_invlpg)(void * /*env*/, uint64_t address)
{
    REAL(helper_invlpg)(env, address);
    events->page_invalidated(address);
}

void WRAP(helper_rdmsr)(void * /*env*/)
{
    if (const std::optional<uint64_t> value = events->read_msr(core->reg(isa::Rcx)))
        return_pair(*value);
    else
        REAL(helper_rdmsr)(env);
}

void WRAP(helper_wrmsr)(void * /*env*/)
{
    const uint64_t value = core->reg(isa::Rdx) << 32 | static_cast<uint32_t>(core->reg(isa::Rax));
    // check_layout comes here too, with an MSR that is the core's.
    if (!events->write_msr(core->reg(isa::Rcx), value))
        REAL(helper_wrmsr)(env);
}

// The host's clock would make runs differ.
void WRAP(helper_rdtsc)(void * /*env*/)
{
    return_pair(events->timestamp(reinterpret_cast<uintptr_t>(__builtin_return_address(0))));
}

void WRAP(helper_rdtscp)(void * /*env*/)
{
    return_pair(events->timestamp(reinterpret_cast<uintptr_t>(__builtin_return_address(0))));
    core->reg(isa::Rcx) = 0;
}

#define WRAP_DIVISIONS(Signed, divide, divide_signed)                                              \
    void REAL(divide)(void *, uint64_t);                                                           \
    void WRAP(divide)(void *, uint64_t divisor)                                                    \
    {                                                                                              \
        REAL(divide)(env, divisor);                                                                \
        events->divided(core->reg(isa::Rax) & ~0UL >> (64 - 8 * sizeof(Signed)));                  \
    }                                                                                              \
    void REAL(divide_signed)(void *, uint64_t);                                                    \
    void WRAP(divide_signed)(void *, uint64_t divisor)                                             \
    {                                                                                              \
        REAL(divide_signed)(env, divisor);                                                         \
        const auto quotient = static_cast<Signed>(core->reg(isa::Rax));                            \
        events->divided(quotient < 0 ? 0UL - quotient : quotient);                                 \
    }

WRAP_DIVISIONS(int8_t, helper_divb_AL, helper_idivb_AL)
WRAP_DIVISIONS(int16_t, helper_divw_AX, helper_idivw_AX)
WRAP_DIVISIONS(int32_t, helper_divl_EAX, helper_idivl_EAX)
WRAP_DIVISIONS(int64_t, helper_divq_EAX, helper_idivq_EAX)

#define WRAP_PORTS(Value, in, out)                                                                 \
    uint64_t WRAP(in)(void *, uint32_t port)                                                       \
    {                                                                                              \
        return static_cast<Value>(events->read_port(port));                                        \
    }                                                                                              \
    void WRAP(out)(void *, uint32_t port, uint32_t value)                                          \
    {                                                                                              \
        events->write_port(port, value);                                                           \
    }

WRAP_PORTS(uint8_t, helper_inb, helper_outb)
WRAP_PORTS(uint16_t, helper_inw, helper_outw)
WRAP_PORTS(uint32_t, helper_inl, helper_outl)

// Generated code calls the first pair of each size. Unicorn's helpers for x87, FXSAVE and
// cmpxchg16b call the second.
#define WRAP_ACCESSES(Value, load, store, helper_load, helper_store)                               \
    uint64_t REAL(load)(void *, uint64_t, uint32_t, uintptr_t);                                    \
    uint64_t WRAP(load)(void *, uint64_t address, uint32_t kind, uintptr_t site)                   \
    {                                                                                              \
        Value value = 0;                                                                           \
        if (!access_directly<false>(address, kind & mmu_index_mask, value, site)) {                \
            value = REAL(load)(env, address, kind, site);                                          \
            report_access(address, kind & mmu_index_mask, sizeof value, false, site);              \
        }                                                                                          \
        return value;                                                                              \
    }                                                                                              \
    void REAL(store)(void *, uint64_t, Value, uint32_t, uintptr_t);                                \
    void WRAP(store)(void *, uint64_t address, Value value, uint32_t kind, uintptr_t site)         \
    {                                                                                              \
        if (!access_directly<true>(address, kind & mmu_index_mask, value, site)) {                 \
            REAL(store)(env, address, value, kind, site);                                          \
            report_access(address, kind & mmu_index_mask, sizeof value, true, site);               \
        }                                                                                          \
    }                                                                                              \
    uint64_t REAL(helper_load)(void *, uint64_t, uintptr_t);                                       \
    uint64_t WRAP(helper_load)(void *, uint64_t address, uintptr_t site)                           \
    {                                                                                              \
        const uint64_t value = REAL(helper_load)(env, address, site);                              \
        report_access(address, own_mmu_index(), sizeof(Value), false, site);                       \
        return value;                                                                              \
    }                                                                                              \
    void REAL(helper_store)(void *, uint64_t, uint64_t, uintptr_t);                                \
    void WRAP(helper_store)(void *, uint64_t address, uint64_t value, uintptr_t site)              \
    {                                                                                              \
        REAL(helper_store)(env, address, value, site);                                             \
        report_access(address, own_mmu_index(), sizeof(Value), true, site);                        \
    }

WRAP_ACCESSES(uint8_t, helper_ret_ldub_mmu, helper_ret_stb_mmu, cpu_ldub_data_ra, cpu_stb_data_ra)
WRAP_ACCESSES(uint16_t, helper_le_lduw_mmu, helper_le_stw_mmu, cpu_lduw_data_ra, cpu_stw_data_ra)
WRAP_ACCESSES(uint32_t, helper_le_ldul_mmu, helper_le_stl_mmu, cpu_ldl_data_ra, cpu_stl_data_ra)
WRAP_ACCESSES(uint64_t, helper_le_ldq_mmu, helper_le_stq_mmu, cpu_ldq_data_ra, cpu_stq_data_ra)

} // extern "C"
// NOLINTEND(bugprone-reserved-identifier)

} // namespace twz::quick
