// Sets a Unicorn engine up, and reads and writes its state.
#include "quick-engine/unicorn/internals.hh"

#include <sys/mman.h>

#include <stdexcept>

namespace twz::quick
{

using namespace unicorn;

namespace
{

constexpr uint64_t code_buffer_size = 128 << 20;
// Above all memory: a hook here never fires, but makes every access go through the helpers.
constexpr uint64_t nowhere = 1UL << 51;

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
    check(uc_reg_write(engine, UC_X86_REG_MSR, &mask));
    write_register(UC_X86_REG_R9, 7);
    write_register(UC_X86_REG_CR2, 8);
    if (env_engine.in(env) != engine || env_syscall_mask.in(env) != mask.value ||
        env_registers.in(env)[9] != 7 || env_control.in(env)[2] != 8)
        throw std::runtime_error("this Unicorn's CPU state is not laid out as in 2.1.4");
    write_register(UC_X86_REG_R9, 0);
}

void on_block(uc_engine * /*uc*/, uint64_t pc, uint32_t size, void * /*data*/)
{
    env_pc.in(env) = pc - env_segments.in(env)[Cs].base;
    events->block_begins(pc, size);
    exit_if_asked(0);
}

void on_exception(uc_engine * /*uc*/, uint32_t vector, void * /*data*/)
{
    // Unicorn counts 16 for each gate in an error code that names one, and x86 counts 8.
    int &code = env_error_code.in(env);
    const bool software = env_is_software_interrupt.in(env) != 0;
    if (!software && vector == static_cast<uint32_t>(isa::Vector::GeneralProtection) &&
        (code & ~0xff0) == 2)
        code = code / 16 * 8 + 2;
    events->exception_raised(vector, software);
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

} // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): the linker fixes these names
extern "C" {

extern char __executable_start;
void *__real_mmap64(void *place, size_t size, int rights, int flags, int file, off_t offset);

// Generated code within 2 GiB of ours calls it directly, which the host predicts far better.
void *__wrap_mmap64(void *place, size_t size, int rights, int flags, int file, off_t offset)
{
    static uintptr_t below = reinterpret_cast<uintptr_t>(&__executable_start) & -code_buffer_size;
    if (size == code_buffer_size && (rights & PROT_EXEC) != 0)
        place = reinterpret_cast<void *>(below -= size); // only a wish
    return __real_mmap64(place, size, rights, flags, file, offset);
}

} // extern "C"
// NOLINTEND(bugprone-reserved-identifier)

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
    set_conditions(flags);
    env_direction.in(env_) = (flags & direction_flag) != 0 ? -1 : 1;
    env_system_flags.in(env_) = (flags & ~(arithmetic_flags | direction_flag)) | 2;
}

uint64_t Cpu::conditions() const
{
    return cpu_cc_compute_all_x86_64(env_, static_cast<int>(env_condition_operation.in(env_)));
}

void Cpu::set_conditions(uint64_t flags)
{
    env_condition_source.in(env_) = flags & arithmetic_flags;
    env_condition_operation.in(env_) = conditions_are_flags;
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

void Cpu::read_registers(Handover::Registers &to)
{
    select();
    std::copy_n(env_registers.in(env_), to.general.size(), to.general.begin());
    std::copy_n(env_control.in(env_), to.control.size(), to.control.begin());
    to.pc = pc();
    to.flags = flags();
    // gem5 cannot start in the shadow of sti, so that runs again.
    if ((env_hidden_flags.in(env_) & interrupt_shadow) != 0 && (to.flags & interrupt_flag) != 0) {
        to.pc--;
        to.flags &= ~interrupt_flag;
    }
    auto next = to.segments.begin();
    for (const Segment &each : env_segments.in(env_))
        *next++ = {each.base, each.limit, each.flags, static_cast<uint16_t>(each.selector)};
    for (const int name : {UC_X86_REG_LDTR, UC_X86_REG_TR, UC_X86_REG_GDTR, UC_X86_REG_IDTR}) {
        uc_x86_mmr table{};
        check(uc_reg_read(engine_, name, &table));
        *next++ = {table.base, table.limit, table.flags, table.selector};
    }
    for (size_t place = 0; place < to.msrs.size(); place++) {
        uc_x86_msr msr{Handover::msr_numbers[place], 0};
        check(uc_reg_read(engine_, UC_X86_REG_MSR, &msr));
        to.msrs[place] = msr.value;
    }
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

void Cpu::raise(const isa::Fault &fault, uintptr_t site)
{
    if (fault.vector == isa::Vector::PageFault)
        env_control.in(env_)[2] = fault.address;
    raise_exception_err_ra_x86_64(env_, static_cast<int>(fault.vector),
                                  static_cast<int>(fault.code), site);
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

} // namespace twz::quick
