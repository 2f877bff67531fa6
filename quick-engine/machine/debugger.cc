#include "quick-engine/machine/debugger.hh"

#include "quick-engine/machine/core.hh"

namespace twz::quick
{
namespace
{

constexpr Cycle hold_cycles = 100;

} // namespace

Debugger::Debugger(const std::vector<std::unique_ptr<Core>> &cores, const std::string &folder)
    : cores_(cores), session(*this, folder)
{
    for (const auto &core : cores_)
        core->cpu_.report_instructions();
}

debug::Registers Debugger::registers(unsigned core)
{
    Cpu &cpu = cores_[core]->cpu_;
    debug::Registers all;
    for (unsigned number = 0; number < all.general.size(); number++) {
        all.general[number] = cpu.reg(number);
        all.vectors[number] = cores_[core]->rules_.floats.xmm[number];
    }
    for (unsigned number = 0; number < all.selectors.size(); number++)
        all.selectors[number] = cpu.selector(number);
    all.pc = cpu.pc();
    all.flags = cpu.flags();
    all.mxcsr = cores_[core]->rules_.floats.mxcsr;
    all.fs_base = cpu.segment_base(false);
    all.gs_base = cpu.segment_base(true);
    all.cr2 = cpu.control_register(2);
    all.cr3 = cpu.control_register(3);
    all.depth = cores_[core]->extension_.state().depth;
    return all;
}

void Debugger::set_registers(unsigned core, const debug::Registers &registers)
{
    Cpu &cpu = cores_[core]->cpu_;
    for (unsigned number = 0; number < registers.general.size(); number++) {
        cpu.reg(number) = registers.general[number];
        cores_[core]->rules_.floats.xmm[number] = registers.vectors[number];
    }
    cpu.pc() = registers.pc;
    cpu.set_flags(registers.flags);
    changed_ = true;
}

bool Debugger::read(unsigned core, uint64_t address, char *bytes, unsigned size)
{
    return cores_[core]->memory_.read(address, size).copy(bytes, size) == size;
}

bool Debugger::write(unsigned core, uint64_t address, const char *bytes, unsigned size)
{
    Machine &machine = cores_[core]->machine_;
    const std::optional<isa::Page> page = cores_[core]->walk(address);
    if (!page || machine.memory.at(page->physical(address)) == nullptr)
        return false;
    for (unsigned offset = 0; offset < size; offset++) {
        const uint64_t physical = page->physical(address + offset);
        *machine.memory.at(physical) = bytes[offset];
        machine.code.written(physical);
        if (machine.memory.in_nvm(physical))
            machine.nvm_log.stored({address + offset, physical, 0, Transfer::Store, 1});
    }
    changed_ = true;
    return true;
}

void Debugger::finish(const std::string &reason, uint64_t pc)
{
    unsigned culprit = 0;
    for (const auto &core : cores_)
        culprit = core->pc() == pc ? core->number() : culprit;
    session.finish(culprit, reason);
}

void Core::instruction_begins(uint64_t pc)
{
    if (std::exchange(blocks_.restarting, false))
        return; // it has had its verdict, and must not hit a breakpoint twice
    Debugger &debugger = *machine_.debugger;
    debug::Session &session = debugger.session;
    debug::Verdict verdict{};
    debugger.changed_ = false;
    while ((verdict = session.verdict(number_, pc)) == debug::Verdict::Stop && !debugger.changed_)
        session.stop(number_);
    if (session.killed())
        stop("killed", "", pc);
    if (verdict == debug::Verdict::Run && !debugger.changed_) {
        session.runs(number_, pc);
        return;
    }
    blocks_.finish_before(pc);
    if (verdict == debug::Verdict::Hold)
        pipeline_.idle_until(pipeline_.now() + hold_cycles);
    cpu_.restart();
}

} // namespace twz::quick
