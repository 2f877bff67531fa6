// What a kernel with several cores needs beyond gem5's own instructions: an idle loop that loses no
// wake-up, a pause that takes time, m5ops that say which core ran them, and the one that reaches
// the host's client.
#include <twz/m5ops.h>

#include "arch/x86/regs/int.hh"
#include "base/output.hh"
#include "cpu/base.hh"
#include "cpu/thread_context.hh"
#include "gem5-ext/instructions/instructions.hh"
#include "gem5-ext/requests.hh"
#include "mem/translating_port_proxy.hh"
#include "models/client_link.hh"
#include "sim/pseudo_inst.hh"
#include "sim/sim_exit.hh"
#include "sim/system.hh"

namespace twz::ext
{
namespace
{

namespace x86 = gem5::X86ISA;

// gem5's own sleeps through an interrupt that is already pending.
class Halt : public MicroOp
{
  public:
    explicit Halt(const Origin &origin) : MicroOp(origin, "halt", gem5::No_OpClass)
    {
        flags[IsNonSpeculative] = true;
        flags[IsQuiesce] = true;
    }

    gem5::Fault execute(gem5::ExecContext *context,
                        gem5::trace::InstRecord * /*trace*/) const override
    {
        gem5::ThreadContext *thread = context->tcBase();
        gem5::BaseCPU *cpu = thread->getCpuPtr();
        thread->suspend();
        if (cpu->checkInterrupts(thread->threadId())) {
            // By number, since the CPU may be switched meanwhile
            const auto wake = [system = thread->getSystemPtr(), id = thread->contextId()] {
                system->threads[id]->getCpuPtr()->wakeup(system->threads[id]->threadId());
            };
            cpu->schedule(new gem5::EventFunctionWrapper(wake, "wake", true), cpu->nextCycle());
        }
        return gem5::NoFault;
    }
};

// A slow load, behind which nothing is fetched. With no stage active, O3 is not even ticked.
class Pause : public MemoryOp
{
  public:
    explicit Pause(const Origin &origin) : MemoryOp(origin, "wait", false)
    {
        for (const auto flag : {IsNonSpeculative, IsQuiesce, IsSquashAfter})
            flags[flag] = true;
    }

  private:
    isa::Refusal prepare(gem5::ExecContext & /*context*/, Transfer &transfer) const override
    {
        transfer.address = pause_address;
        transfer.flags = internal_flags | special_flag;
        return std::nullopt;
    }
};

class Pseudo : public MicroOp
{
  public:
    Pseudo(const Origin &origin, unsigned function)
        : MicroOp(origin, "pseudo", gem5::IntAluOp), function_(function)
    {
        reads(x86::int_reg::Rdi);
        reads(x86::int_reg::Rsi);
        writes(x86::int_reg::Rax);
        flags[IsNonSpeculative] = true;
    }

    gem5::Fault execute(gem5::ExecContext *context,
                        gem5::trace::InstRecord * /*trace*/) const override
    {
        const uint64_t first = source(*context, 0);
        if (function_ == TWZ_M5_DEADLINE) {
            context->setMiscReg(Isa::Deadline, first);
        } else {
            const bool begin = function_ == TWZ_M5_WORK_BEGIN;
            core_.note_mark(begin, static_cast<int>(first));
            const auto stock = begin ? gem5::pseudo_inst::workbegin : gem5::pseudo_inst::workend;
            stock(context->tcBase(), first, source(*context, 1));
        }
        result(*context, 0, 0);
        return gem5::NoFault;
    }

  private:
    unsigned function_;
};

class Exchange : public MicroOp
{
  public:
    explicit Exchange(const Origin &origin) : MicroOp(origin, "exchange", gem5::IntAluOp)
    {
        using namespace x86::int_reg;
        for (const gem5::RegId &reg : {Rdi, Rsi, Rdx, Rcx})
            reads(reg);
        writes(Rax);
        flags[IsNonSpeculative] = true;
    }

    gem5::Fault execute(gem5::ExecContext *context,
                        gem5::trace::InstRecord * /*trace*/) const override
    {
        static ClientLink link(gem5::simout.directory());
        const gem5::TranslatingPortProxy memory(context->tcBase());
        std::string sent(source(*context, 1), '\0');
        memory.readBlob(source(*context, 0), sent.data(), sent.size());
        const auto answer = link.exchange(gem5::curTick(), sent, source(*context, 3));
        if (answer)
            memory.writeBlob(source(*context, 2), answer->data(), answer->size());
        else
            gem5::exitSimLoop("the client has gone");
        result(*context, 0, answer ? answer->size() : 0);
        return gem5::NoFault;
    }
};

} // namespace

gem5::StaticInstPtr halt(const Origin &origin)
{
    return macro_op(origin, {new Halt(origin)});
}

gem5::StaticInstPtr pause(const Origin &origin)
{
    return macro_op(origin, {new Pause(origin)});
}

gem5::StaticInstPtr with_interrupt_shadow(const gem5::StaticInstPtr &stock)
{
    gem5::MicroPC last = 0;
    while (!stock->fetchMicroop(last)->isLastMicroop())
        last++;
    stock->fetchMicroop(last)->setDelayedCommit();
    return stock;
}

gem5::StaticInstPtr m5op(const Origin &origin, unsigned function)
{
    if (function == TWZ_M5_EXCHANGE)
        return macro_op(origin, {new Exchange(origin)});
    if (function != TWZ_M5_DEADLINE && function != TWZ_M5_WORK_BEGIN && function != TWZ_M5_WORK_END)
        return nullptr;
    return macro_op(origin, {new Pseudo(origin, function)});
}

} // namespace twz::ext
