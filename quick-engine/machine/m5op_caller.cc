// A core as models/m5ops.hh sees it
#include "isa/encoding.hh"
#include "quick-engine/machine/core.hh"

namespace twz::quick
{

class Core::Caller final : public M5ops::Caller
{
  public:
    explicit Caller(Core &core) : core_(core)
    {
        Cpu &cpu = core.cpu_;
        arguments = {cpu.reg(isa::Rdi), cpu.reg(isa::Rsi), cpu.reg(isa::Rdx),
                     cpu.reg(isa::Rcx), cpu.reg(8),        cpu.reg(9)};
        state = core.extension_.state();
        fs_base = cpu.segment_base(false);
        this->core = core.number_;
        user = cpu.ring() == isa::user_ring;
        now = core.machine_.clock.time(core.machine_.read_clock(core.pipeline_.now()));
    }

    std::optional<isa::Page> page(uint64_t address) const override
    {
        return core_.memory_.physical(address) ? core_.mmu_.peek(address) : std::nullopt;
    }

    void read(uint64_t address, char *data, uint64_t size) const override
    {
        core_.memory_.read(address, size).copy(data, size);
    }

    void write(uint64_t address, const char *data, uint64_t size) override
    {
        Machine &machine = core_.machine_;
        const isa::Page target = page(address).value_or(isa::Page{});
        if (!target.dirty)
            core_.mmu_.set_dirty(address);
        for (uint64_t at = target.physical(address), end = at + size; at != end; at++) {
            *machine.memory.at(at) = *data++;
            machine.code.written(at);
            if (machine.memory.in_nvm(at))
                machine.nvm_log.written_by_host(at);
        }
    }

    void sleeps_until(uint64_t cycle) override
    {
        core_.deadline_ = std::max(core_.deadline_, cycle);
    }

  private:
    Core &core_;
};

void Core::serve_m5op(unsigned function, uint64_t pc)
{
    Caller caller(*this);
    const M5ops::Outcome outcome = machine_.serve_m5op(function, caller, pc, pipeline_.now());
    if (outcome.fault || outcome.again)
        cpu_.pc() = pc;
    else
        cpu_.reg(isa::Rax) = outcome.result;
    if (outcome.fault) {
        raise(*outcome.fault);
        cpu_.restart();
    }
}

} // namespace twz::quick
