// Times an instruction by the plan that gem5's plug-in runs.
#include "isa/x86/steps.hh"
#include "quick-engine/instructions/microcode.hh"

namespace twz::quick
{
namespace
{

namespace x86 = isa::x86;

Register register_at(unsigned place)
{
    constexpr Register others[] = {reg::x87, reg::result_flags, reg::carry_flags, reg::scratch,
                                   reg::second_scratch};
    if (place >= x86::place::X87)
        return others[place - x86::place::X87];
    return place >= x86::place::Vector ? reg::vector(place - x86::place::Vector)
                                       : reg::general(place);
}

// Where they do not all fit, the last places matter most: what was loaded, and the flags.
template <size_t count>
std::array<Register, count> listed(x86::Registers set)
{
    std::array<Register, count> list{};
    for (size_t next = 0; next < count && set != 0; next++) {
        const unsigned place = 63 - __builtin_clzl(set);
        list[next] = register_at(place);
        set -= x86::place::bit(place);
    }
    return list;
}

Work work_of(const x86::Step &step)
{
    if (step.kind == x86::Step::Load || step.kind == x86::Step::LoadResult ||
        step.kind == x86::Step::Probe)
        return Work::Load;
    if (step.kind == x86::Step::Store)
        return Work::Store;
    if (step.unit == x86::Unit::Multiply)
        return Work::Multiply;
    return step.unit == x86::Unit::Vector ? Work::Vector : Work::Integer;
}

} // namespace

void Microcode::follow_plan(const x86::Instruction &in, Instruction &out)
{
    out.fences = in.locked;
    out.non_temporal = in.is(x86::NonTemporal);
    for (const x86::Step &step : x86::plan(in)) {
        MicroOp &added = out.add({work_of(step), listed<3>(step.writes), listed<4>(step.reads)});
        added.latency = added.work == Work::Multiply ? x86::multiply_cycles : 1;
        if (step.kind == x86::Step::Fence)
            added.order = Oldest | HoldsLoads | HoldsStores;
        else if (step.kind == x86::Step::Load && in.locked)
            added.order = Oldest | Durable;
        else
            added.order = (step.oldest ? Oldest : Free) | (step.drains ? DrainAfter : Free);
    }
}

} // namespace twz::quick
