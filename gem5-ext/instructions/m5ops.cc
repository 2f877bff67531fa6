// The micro-op that hands an m5op to models/m5ops.hh
#include "arch/x86/pseudo_inst_abi.hh"
#include "arch/x86/regs/int.hh"
#include "cpu/thread_context.hh"
#include "gem5-ext/cpu/host.hh"
#include "gem5-ext/faults.hh"
#include "gem5-ext/instructions/instructions.hh"
#include "gem5-ext/mmu/mmu.hh"
#include "mem/translating_port_proxy.hh"
#include "sim/pseudo_inst.hh"

namespace twz::ext
{
namespace
{

namespace x86 = gem5::X86ISA;

// It runs as the oldest instruction, so the thread's registers are up to date.
class Caller final : public M5ops::Caller
{
  public:
    Caller(Isa &core, gem5::ExecContext &context, unsigned ring)
        : core_(core), context_(context), thread_(core.thread()), memory_(&thread_)
    {
        using namespace x86::int_reg;
        uint64_t *next = arguments.data();
        for (const gem5::RegId &reg : {Rdi, Rsi, Rdx, Rcx, R8, R9})
            *next++ = thread_.getReg(reg);
        state = core.extension.state();
        fs_base = thread_.readMiscRegNoEffect(x86::misc_reg::FsBase);
        this->core = thread_.contextId();
        user = ring == isa::user_ring;
        now = gem5::curTick();
    }

    std::optional<isa::Page> page(uint64_t address) const override
    {
        return core_.mmu().walk_functional({&thread_, address, false});
    }

    void read(uint64_t address, char *data, uint64_t size) const override
    {
        memory_.readBlob(address, data, size);
    }

    void write(uint64_t address, const char *data, uint64_t size) override
    {
        if (const std::optional<isa::Page> target = page(address); target && !target->dirty)
            core_.mmu().set_dirty({&thread_, address, false}, *target);
        memory_.writeBlob(address, data, size);
    }

    void sleeps_until(uint64_t cycle) override { context_.setMiscReg(Isa::Deadline, cycle); }

  private:
    Isa &core_;
    gem5::ExecContext &context_;
    gem5::ThreadContext &thread_;
    gem5::TranslatingPortProxy memory_;
};

bool is_for_scripts(unsigned function)
{
    const std::array events{M5WorkBegin,      M5WorkEnd,    M5ResetStats, M5DumpStats,
                            M5DumpResetStats, M5Checkpoint, M5SwitchCpu};
    return std::count(events.begin(), events.end(), function) != 0;
}

class Pseudo : public MicroOp
{
  public:
    Pseudo(const Origin &origin, unsigned function)
        : MicroOp(origin, "pseudo", gem5::IntAluOp), function_(function)
    {
        writes(x86::int_reg::Rax);
        flags[IsNonSpeculative] = true;
        flags[IsSerializeAfter] = is_gem5s(function);
    }

    gem5::Fault execute(gem5::ExecContext *context,
                        gem5::trace::InstRecord * /*trace*/) const override
    {
        Host &host = Host::instance();
        // First, since events of one tick run in reverse, and the mark must come before these.
        if (host.scripted && is_for_scripts(function_))
            gem5::pseudo_inst::pseudoInst<gem5::X86PseudoInstABI, false>(context->tcBase(),
                                                                         function_);
        Caller caller(core_, *context, ring());
        const M5ops::Outcome outcome = host.serve(function_, caller, context->pcState().instAddr());
        if (outcome.again)
            return std::make_shared<gem5::ReExec>();
        if (!outcome.fault)
            result(*context, 0, outcome.result);
        return to_gem5(outcome.fault);
    }

  private:
    unsigned function_;
};

} // namespace

gem5::StaticInstPtr m5op(const Origin &origin, unsigned function)
{
    if (is_gem5s(function) && !Host::instance().attached())
        return nullptr;
    return macro_op(origin, {new Pseudo(origin, function)});
}

} // namespace twz::ext
