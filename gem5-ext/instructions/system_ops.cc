// Stock instructions that gem5 runs without the effect that twzsim needs, or does not run at all.
#include "arch/x86/regs/int.hh"
#include "cpu/thread_context.hh"
#include "gem5-ext/cpu/code_watch.hh"
#include "gem5-ext/cpu/host.hh"
#include "gem5-ext/faults.hh"
#include "gem5-ext/instructions/instructions.hh"
#include "gem5-ext/requests.hh"
#include "isa/cpuid.hh"
#include "isa/x86/missing.hh"
#include "mem/translating_port_proxy.hh"

namespace twz::ext
{
namespace
{

namespace x86 = gem5::X86ISA;

// gem5's own waits for no older instruction, and never fetches again.
class Identify : public MicroOp
{
  public:
    explicit Identify(const Origin &origin) : MicroOp(origin, "cpuid", gem5::IntAluOp)
    {
        using namespace x86::int_reg;
        reads(Rax);
        reads(Rcx);
        for (const gem5::RegId &reg : {Rax, Rbx, Rcx, Rdx})
            writes(reg);
        flags[IsNonSpeculative] = true;
        flags[IsSerializeAfter] = true;
    }

    gem5::Fault execute(gem5::ExecContext *context,
                        gem5::trace::InstRecord * /*trace*/) const override
    {
        if (core_.code_watch && core_.code_watch->written_elsewhere())
            return core_.code_watch->start_afresh();
        const isa::CpuidLeaf leaf = isa::cpuid(source(*context, 0), source(*context, 1));
        int number = 0;
        for (const uint32_t word : {leaf.eax, leaf.ebx, leaf.ecx, leaf.edx})
            result(*context, number++, word);
        return gem5::NoFault;
    }
};

// int1 reports the instruction after it.
class DebugTrap : public x86::DebugException
{
  public:
    explicit DebugTrap(unsigned length) : length_(length) {}

    void invoke(gem5::ThreadContext *thread, const gem5::StaticInstPtr &instruction) override
    {
        thread->pcState(thread->pcState().instAddr() + length_);
        DebugException::invoke(thread, instruction);
    }

  private:
    unsigned length_;
};

// The persistence unit answers this store when all earlier flushes are durable.
class AwaitDurable : public MemoryOp
{
  public:
    explicit AwaitDurable(const Origin &origin) : MemoryOp(origin, "await", true)
    {
        knows_span = true; // of no bytes
    }

  private:
    isa::Refusal prepare(gem5::ExecContext & /*context*/, Transfer &transfer) const override
    {
        transfer.address = fence_address;
        transfer.flags = internal_flags | special_flag;
        return std::nullopt;
    }
};

class WriteMsr : public MemoryOp
{
  public:
    explicit WriteMsr(const Origin &origin) : MemoryOp(origin, "stmsr", true)
    {
        for (const gem5::RegId &reg : {x86::int_reg::Rcx, x86::int_reg::Rax, x86::int_reg::Rdx})
            reads(reg);
    }

  private:
    isa::Refusal prepare(gem5::ExecContext &context, Transfer &transfer) const override
    {
        transfer.address = msr_space + (source(context, 0) & UINT32_MAX) * 8;
        transfer.flags = internal_flags;
        transfer.data[0] = (source(context, 1) & UINT32_MAX) | source(context, 2) << 32;
        return std::nullopt;
    }
};

// Does nothing but what its flags ask of the pipeline, and raise its fault.
class Marker : public MicroOp
{
  public:
    Marker(const Origin &origin, std::initializer_list<Flags> wanted,
           gem5::Fault fault = gem5::NoFault)
        : MicroOp(origin, "order", gem5::No_OpClass), fault_(std::move(fault))
    {
        for (const Flags flag : wanted)
            flags[flag] = true;
    }

    gem5::Fault execute(gem5::ExecContext * /*context*/,
                        gem5::trace::InstRecord * /*trace*/) const override
    {
        return fault_;
    }

  private:
    gem5::Fault fault_;
};

class Unimplemented : public gem5::FaultBase
{
  public:
    explicit Unimplemented(std::string mnemonic) : mnemonic_(std::move(mnemonic)) {}
    gem5::FaultName name() const override { return "unimplemented"; }
    void invoke(gem5::ThreadContext *thread, const gem5::StaticInstPtr & /*inst*/) override
    {
        const gem5::TranslatingPortProxy memory(thread);
        std::string code;
        for (char byte = 0;
             code.size() < isa::x86::longest_instruction &&
             memory.tryReadBlob(thread->pcState().instAddr() + code.size(), &byte, 1);)
            code += byte;
        Host::instance().end_run("unimplemented",
                                 mnemonic_.empty() ? isa::x86::describe_missing(code) : mnemonic_,
                                 thread->pcState().instAddr());
    }

  private:
    std::string mnemonic_;
};

} // namespace

gem5::StaticInstPtr await_durable(const Origin &origin)
{
    return new AwaitDurable(origin);
}

gem5::StaticInstPtr cpuid(const Origin &origin)
{
    return macro_op(origin, {new Identify(origin)});
}

gem5::StaticInstPtr debug_trap(const Origin &origin, unsigned length)
{
    return macro_op(origin, {new Marker(origin, {}, std::make_shared<DebugTrap>(length))});
}

gem5::StaticInstPtr fence(const Origin &origin, bool loads_too)
{
    using Flags = gem5::StaticInstFlags;
    return macro_op(origin,
                    {new AwaitDurable(origin),
                     loads_too ? new Marker(origin, {Flags::IsWriteBarrier, Flags::IsReadBarrier})
                               : new Marker(origin, {Flags::IsWriteBarrier})});
}

// The stock steps end in a barrier, which must wait for the flush.
gem5::StaticInstPtr clflush(const Origin &origin, const gem5::StaticInstPtr &stock)
{
    std::vector<gem5::StaticInstPtr> steps;
    do
        steps.push_back(stock->fetchMicroop(steps.size()));
    while (!steps.back()->isLastMicroop());
    steps.insert(steps.end() - 1, new AwaitDurable(origin));
    return macro_op(origin, steps);
}

// gem5's own lets younger instructions start before its store has reached the register. A front
// end that follows jmpp and pret has already used the old value, and must start again.
gem5::StaticInstPtr wrmsr(const Origin &origin)
{
    using Flags = gem5::StaticInstFlags;
    const auto order =
        origin.core.extension.speculative() ? Flags::IsSquashAfter : Flags::IsSerializeAfter;
    return macro_op(origin,
                    {new WriteMsr(origin), new Marker(origin, {Flags::IsNonSpeculative, order})});
}

gem5::StaticInstPtr dead_end(const Origin &origin, const gem5::Fault &fault)
{
    return macro_op(origin, {new Marker(origin, {gem5::StaticInstFlags::IsQuiesce}, fault)});
}

gem5::StaticInstPtr when_oldest(const Origin &origin, const gem5::Fault &fault)
{
    using Flags = gem5::StaticInstFlags;
    return macro_op(origin,
                    {new Marker(origin, {Flags::IsQuiesce, Flags::IsNonSpeculative}, fault)});
}

gem5::StaticInstPtr faulting(const Origin &origin, const isa::Fault &fault)
{
    return macro_op(origin, {new Marker(origin, {}, to_gem5(fault))});
}

gem5::StaticInstPtr unimplemented(const Origin &origin, const std::string &name)
{
    return macro_op(origin, {new Marker(origin, {}, std::make_shared<Unimplemented>(name))});
}

} // namespace twz::ext
