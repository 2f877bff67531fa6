// What a kernel with several cores needs beyond gem5's own instructions: an idle loop that loses no
// wake-up, and a pause that takes time.
#include "cpu/base.hh"
#include "cpu/thread_context.hh"
#include "gem5-ext/cpu/bookkeeper.hh"
#include "gem5-ext/instructions/instructions.hh"
#include "gem5-ext/requests.hh"
#include "sim/system.hh"

namespace twz::ext
{
namespace
{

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
        if (core_.bookkeeper)
            core_.bookkeeper->halting(context->pcState().instAddr());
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

} // namespace twz::ext
