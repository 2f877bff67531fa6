// Puts a core's architectural state where gem5 keeps it.
#include "gem5-ext/handover/registers.hh"

#include "arch/x86/pcstate.hh"
#include "arch/x86/regs/msr.hh"
#include "arch/x86/regs/segment.hh"
#include "arch/x86/utility.hh"
#include "cpu/base.hh"
#include "cpu/thread_context.hh"
#include "gem5-ext/instructions/register_file.hh"

namespace twz::ext
{
namespace
{

namespace x86 = gem5::X86ISA;
namespace misc = x86::misc_reg;

x86::SegAttr attributes(uint32_t flags)
{
    const x86::SegDescriptor descriptor = uint64_t{flags} << 32;
    const bool code = descriptor.s != 0 && descriptor.type.codeOrData != 0;
    const bool data = descriptor.s != 0 && !code;
    x86::SegAttr made = 0;
    made.dpl = descriptor.dpl;
    made.defaultSize = descriptor.d;
    made.longMode = descriptor.l;
    made.avl = descriptor.avl;
    made.granularity = descriptor.g;
    made.present = descriptor.p;
    made.system = descriptor.s;
    made.type = descriptor.type;
    made.readable = !code || descriptor.type.r != 0;
    made.writable = !code && (!data || descriptor.type.w != 0);
    made.expandDown = data && descriptor.type.e != 0;
    return made;
}

void load_segments(gem5::ThreadContext &thread, const Handover::Registers &from)
{
    using namespace x86::segment_idx;
    constexpr std::array<int, Handover::Idt + 1> places{Es, Cs, Ss, Ds, Fs, Gs, Tsl, Tr, Tsg, Idtr};
    for (size_t name = 0; name < places.size(); name++) {
        const Handover::Segment &segment = from.segments[name];
        const int place = places[name];
        thread.setMiscReg(misc::segSel(place), segment.selector);
        thread.setMiscReg(misc::segLimit(place), segment.limit);
        if (name < Handover::Gdt)
            thread.setMiscReg(misc::segAttr(place), attributes(segment.flags));
        thread.setMiscReg(misc::segBase(place), segment.base);
        thread.setMiscReg(misc::segEffBase(place), segment.base);
    }
}

// With the general registers, since the rules' frame has them all
void load_floats(gem5::ThreadContext &thread, const Handover::Registers &from)
{
    namespace place = isa::x86::place;
    std::copy(from.general.begin(), from.general.end(), frame.general);
    frame.floats = from.floats;
    frame.pack_x87();
    for (const Binding &each : bindings(place::bit(place::X87 + 1) - 1, 0))
        thread.setReg(each.reg, *each.value);
    thread.setMiscRegNoEffect(misc::Mxcsr, from.floats.mxcsr);
}

} // namespace

void load_registers(Isa &core, const Handover::Registers &from)
{
    gem5::ThreadContext &thread = core.thread();
    for (size_t place = 0; place < from.msrs.size(); place++)
        if (gem5::RegIndex index = 0; x86::msrAddrToIndex(index, Handover::msr_numbers[place]))
            thread.setMiscRegNoEffect(index, from.msrs[place]);
    for (const int number : {0, 2, 3, 4})
        thread.setMiscRegNoEffect(misc::cr(number), from.control[number]);
    load_segments(thread, from);
    load_floats(thread, from);
    x86::setRFlags(&thread, from.flags);
    thread.setMiscReg(misc::Tsc, thread.getCpuPtr()->curCycle() + from.tsc_adjust);
    thread.setMiscReg(misc::M5Reg, 0); // gem5 works the mode out
    thread.pcState(x86::PCState(from.pc + from.segments[Handover::Cs].base));
    core.setMiscReg(Isa::Deadline, from.deadline);
    core.extension.restore(from.extension);
}

} // namespace twz::ext
