// The micro-ops of isa/x86/steps.hh.
#include "gem5-ext/faults.hh"
#include "gem5-ext/instructions/instructions.hh"
#include "gem5-ext/instructions/register_file.hh"
#include "gem5-ext/requests.hh"
#include "isa/paging.hh"
#include "isa/x86/steps.hh"

namespace twz::ext
{
namespace
{

namespace rules = isa::x86;
namespace misc_reg = gem5::X86ISA::misc_reg;
using rules::Step;

constexpr rules::Registers x87 = rules::place::bit(rules::place::X87);
constexpr size_t most_registers = 46; // fxsave's

// The instruction does not commit, but its flags are raised.
class SimdException : public gem5::X86ISA::SIMDFloatingPointFault
{
  public:
    explicit SimdException(uint32_t mxcsr) : mxcsr_(mxcsr) {}

    void invoke(gem5::ThreadContext *thread, const gem5::StaticInstPtr &instruction) override
    {
        thread->getIsaPtr()->setMiscReg(Isa::Raised, mxcsr_);
        SIMDFloatingPointFault::invoke(thread, instruction);
    }

  private:
    uint32_t mxcsr_;
};

// Moves a step's registers to and from the frame.
template <class Base>
class StepOp : public Base
{
  protected:
    template <class Kind>
    StepOp(const Origin &origin, const char *name, Kind kind, const rules::Instruction &in,
           const Step &step)
        : Base(origin, name, kind), in_(in), step_(step)
    {
        using Array = typename Base::RegIdArrayPtr;
        this->setRegIdxArrays(reinterpret_cast<Array>(&StepOp::sources_),
                              reinterpret_cast<Array>(&StepOp::results_));
        for (const Binding &each : bindings(step.reads, in.memory.size)) {
            this->reads(each.reg);
            inputs_.push_back(each.value);
        }
        for (const Binding &each : bindings(step.writes, in.memory.size)) {
            this->writes(each.reg);
            outputs_.push_back(each.value);
        }
        this->flags[Base::IsNonSpeculative] = step.oldest;
        this->flags[Base::IsSerializeAfter] = step.drains;
    }

    void gather(gem5::ExecContext &context) const
    {
        for (size_t number = 0; number < inputs_.size(); number++)
            *inputs_[number] = this->source(context, number);
        if ((step_.reads & x87) != 0)
            frame.unpack_x87();
    }

    void scatter(gem5::ExecContext &context) const
    {
        if ((step_.writes & x87) != 0)
            frame.pack_x87();
        for (size_t number = 0; number < outputs_.size(); number++)
            this->result(context, number, *outputs_[number]);
    }

    rules::Context apply_rule() const
    {
        if (in_.is(rules::Floating | rules::SavesMxcsr))
            frame.floats.mxcsr = this->core_.readMiscRegNoEffect(misc_reg::Mxcsr);
        rules::Context done{
            in_, frame.general, frame.floats, reinterpret_cast<uint8_t *>(frame.memory),
            (frame.result_flags & rules::result_flags) | (frame.carry_flags & rules::carry_flags)};
        rules::execute(done);
        frame.result_flags = done.flags & rules::result_flags;
        frame.carry_flags = done.flags & rules::carry_flags;
        return done;
    }

    const rules::Instruction &in_;
    const Step step_;

  private:
    std::vector<uint64_t *> inputs_;
    std::vector<uint64_t *> outputs_;
    gem5::RegId sources_[most_registers];
    gem5::RegId results_[most_registers];
};

class Compute : public StepOp<MicroOp>
{
  public:
    Compute(const Origin &origin, const rules::Instruction &in, const Step &step)
        : StepOp(origin, step.kind == Step::Delay ? "delay" : "rule", class_of(step.unit), in, step)
    {
        flags[IsFloating] = step.unit == rules::Unit::Vector;
        flags[IsInteger] = !flags[IsFloating];
    }

    gem5::Fault execute(gem5::ExecContext *context,
                        gem5::trace::InstRecord * /*trace*/) const override
    {
        if (step_.kind != Step::Delay) {
            gather(*context);
            if (gem5::Fault fault = run(*context))
                return fault;
        }
        scatter(*context);
        return gem5::NoFault;
    }

  private:
    static gem5::OpClass class_of(rules::Unit unit)
    {
        switch (unit) {
        case rules::Unit::Integer:
            return gem5::IntAluOp;
        case rules::Unit::Multiply:
            return gem5::IntMultOp;
        case rules::Unit::Vector:
            return gem5::SimdAluOp;
        }
        __builtin_unreachable();
    }

    gem5::Fault run(gem5::ExecContext &context) const
    {
        if (const isa::Refusal refusal = rules::check_start(in_, frame.floats, 0))
            return to_gem5(refusal);
        if (step_.staged)
            std::memcpy(frame.memory, core_.staging.data(), sizeof frame.memory);
        if (const std::optional<isa::Vector> fault = apply_rule().fault) {
            if (fault == isa::Vector::SimdException)
                return std::make_shared<SimdException>(frame.floats.mxcsr);
            return to_gem5(isa::Fault{*fault});
        }
        if (step_.kind == Step::Stage)
            std::memcpy(core_.staging.data(), frame.memory, sizeof frame.memory);
        // Flags only accumulate, so they can wait for commit and need not be renamed.
        if (in_.is(rules::LoadsMxcsr))
            context.setMiscReg(misc_reg::Mxcsr, frame.floats.mxcsr);
        else if (in_.is(rules::Floating) &&
                 frame.floats.mxcsr != core_.readMiscRegNoEffect(misc_reg::Mxcsr))
            context.setMiscReg(Isa::Raised, frame.floats.mxcsr);
        return gem5::NoFault;
    }
};

class Access : public StepOp<MemoryOp>
{
  public:
    Access(const Origin &origin, const rules::Instruction &in, const Step &step)
        : StepOp(origin, step.kind == Step::Store ? "st" : "ld", step.kind == Step::Store, in,
                 step),
          request_flags_(in.on_stack() ? stack_flags : memory_flags)
    {
        // A load that is followed by a store asks for the right to write.
        if (isLoad() && in.memory.written)
            request_flags_ |= gem5::Request::READ_MODIFY_WRITE;
        if (in.locked)
            request_flags_ |= gem5::Request::LOCKED_RMW;
        if (in.is(rules::NonTemporal))
            request_flags_ |= special_flag;
    }

  private:
    isa::Refusal prepare(gem5::ExecContext &context, Transfer &transfer) const override
    {
        gather(context);
        uint64_t address = in_.offset(frame.general, context.pcState().instAddr() + in_.length);
        if (in_.segment != rules::NoPrefix)
            address += core_.readMiscRegNoEffect(in_.segment == rules::Fs ? misc_reg::FsEffBase
                                                                          : misc_reg::GsEffBase);
        if (const isa::Refusal refusal = rules::check_start(in_, frame.floats, address))
            return refusal;
        if (step_.kind == Step::Probe)
            address = std::max(address, (address + in_.memory.size - 1) & ~(isa::page_size - 1));
        transfer = {address + step_.offset, step_.size, request_flags_, {}};
        if (isLoad())
            return std::nullopt;
        const auto *bytes =
            step_.staged ? core_.staging.data() : reinterpret_cast<const uint8_t *>(frame.memory);
        if (!step_.staged && (apply_rule().stored >> step_.offset & 1) == 0) {
            // A store that an x87 exception withholds still faults as it would have.
            transfer.effect = in_.is(rules::Masked) ? Effect::None : Effect::OnlyFaults;
            return std::nullopt;
        }
        std::memcpy(transfer.data.data(), bytes + step_.offset, transfer.size);
        return std::nullopt;
    }

    void loaded(gem5::ExecContext &context, const Data &data) const override
    {
        if (step_.staged) {
            std::memcpy(core_.staging.data() + step_.offset, data.data(), step_.size);
            return;
        }
        std::memcpy(frame.memory, data.data(), rules::widest_access);
        if (step_.kind == Step::LoadResult) {
            gather(context);
            apply_rule();
        }
        scatter(context);
    }

    gem5::Request::FlagsType request_flags_;
};

gem5::StaticInstPtr micro_op(const Origin &origin, const rules::Instruction &in, const Step &step)
{
    switch (step.kind) {
    case Step::Fence:
        return barrier(origin);
    case Step::Load:
    case Step::LoadResult:
    case Step::Probe:
    case Step::Store:
        return new Access(origin, in, step);
    case Step::Delay:
    case Step::Stage:
    case Step::Finish:
        return new Compute(origin, in, step);
    }
    __builtin_unreachable();
}

} // namespace

gem5::StaticInstPtr by_rule(const Origin &origin, const rules::Instruction &in)
{
    std::vector<gem5::StaticInstPtr> steps;
    for (const Step &step : rules::plan(in))
        steps.push_back(micro_op(origin, in, step));
    return macro_op(origin, steps);
}

} // namespace twz::ext
