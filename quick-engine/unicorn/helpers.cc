// Replaces the functions that Unicorn's code calls for system instructions.
#include "isa/cpuid.hh"
#include "isa/encoding.hh"
#include "quick-engine/unicorn/internals.hh"

namespace twz::quick::unicorn
{
namespace
{

void return_pair(uint64_t value)
{
    core->reg(isa::Rax) = static_cast<uint32_t>(value);
    core->reg(isa::Rdx) = value >> 32;
}

} // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): the linker fixes these names
extern "C" {

void REAL(helper_write_crN)(void *env, int number, uint64_t value);
void REAL(helper_invlpg)(void *env, uint64_t address);
void REAL(helper_rdmsr)(void *env);
void REAL(helper_wrmsr)(void *env);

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
    const isa::CpuidLeaf leaf = isa::cpuid(core->reg(isa::Rax), core->reg(isa::Rcx));
    core->reg(isa::Rax) = leaf.eax;
    core->reg(isa::Rbx) = leaf.ebx;
    core->reg(isa::Rcx) = leaf.ecx;
    core->reg(isa::Rdx) = leaf.edx;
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

} // extern "C"
// NOLINTEND(bugprone-reserved-identifier)

} // namespace twz::quick::unicorn
