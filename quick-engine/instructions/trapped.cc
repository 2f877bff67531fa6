// The instructions that end a block and are timed on their own: the extension's, the m5ops, the
// cache flushes, and those that only fault.
#include <twz/m5ops.h>

#include "isa/x86/missing.hh"
#include "quick-engine/core.hh"
#include "quick-engine/microcode.hh"

namespace twz::quick
{
namespace
{

using isa::x86::Action;

constexpr Register stack_pointer = reg::general(isa::Rsp);

void change_ring(Instruction &timing, Flow flow, bool speculative)
{
    timing.flow = speculative ? flow : Flow::IndirectJump;
    timing.add({Work::Branch,
                {stack_pointer},
                {stack_pointer, reg::scratch},
                speculative ? Free : Refetch});
}

} // namespace

void Core::undefined_instruction()
{
    finish_block_before(cpu_.pc());
    raise(isa::invalid_opcode);
}

void Core::trapped(const isa::x86::Instruction &in)
{
    const uint64_t next_pc = cpu_.pc() + in.length;
    finish_block_before(cpu_.pc());
    const isa::Refusal fault = emulate(in);
    if (fault)
        raise(*fault);
    if (fault || cpu_.pc() != next_pc)
        cpu_.restart();
}

isa::Refusal Core::emulate(const isa::x86::Instruction &in)
{
    Instruction &timing = trapped_;
    timing.steps.clear();
    timing.flow = Flow::None;
    timing.fences = false;
    timing.pc = cpu_.pc();
    timing.length = in.length;
    if (in.action == Action::Fault)
        return in.fault;
    if (in.action == Action::Missing) {
        const std::string code = read_code(timing.pc, isa::x86::longest_instruction);
        stop("unimplemented", isa::x86::describe_missing(code), timing.pc);
    }
    if (in.action == Action::DebugTrap) {
        cpu_.pc() += in.length;
        return isa::Fault{isa::Vector::Debug};
    }
    if (in.action == Action::M5op) {
        timing.add({}).order = Oldest;
        cpu_.pc() += in.length;
        complete(timing);
        return m5op(static_cast<uint16_t>(in.immediate));
    }
    const auto decoded = in.action == Action::Extension
                             ? isa::decode(false, in.rex, in.opcode, in.modrm)
                             : std::nullopt;
    const isa::Refusal fault =
        decoded ? extension_instruction(*decoded, timing) : flush(in, timing);
    if (!fault)
        complete(timing);
    return fault;
}

void Core::complete(const Instruction &timing)
{
    const std::optional<isa::Page> page = walk(timing.pc);
    retire({&timing, &timing + 1, page ? page->physical(timing.pc) : 0, 0, accesses_.data(),
            accesses_.data() + accesses_.size(), cpu_.pc()});
    accesses_.clear();
}

isa::Refusal Core::checked_access(const isa::Access &access, Transfer transfer, uint64_t &physical)
{
    const std::optional<isa::Page> page =
        mmu_.translate(pipeline_.fetch_time(), access.address, false).page;
    if (const isa::Refusal fault = isa::check_access(extension_.state(), page, access);
        fault || !page)
        return fault;
    physical = page->physical(access.address);
    if (memory_.at(physical) == nullptr)
        return isa::general_protection(0);
    accesses_.push_back({access.address, physical, 0, transfer, sizeof(uint64_t)});
    return std::nullopt;
}

isa::Refusal Core::extension_instruction(const isa::Instruction &decoded, Instruction &timing)
{
    using isa::Operation;
    if (decoded.operation == Operation::Undefined)
        return isa::invalid_opcode;
    if (decoded.operation == Operation::Pret)
        return pret(timing);
    if (decoded.operation == Operation::Jmpp) {
        // A speculative core's decoder looks at the target, so there is no load to time.
        const Work look = extension_.speculative() ? Work::Integer : Work::Load;
        timing.add({look, {reg::scratch}, {reg::general(decoded.rm)}});
        return jmpp(cpu_.reg(decoded.rm), timing);
    }
    if (const isa::Refusal fault = isa::check_fot(extension_.state()))
        return fault;
    if (decoded.operation == Operation::Fotlea) {
        fotlea(decoded, timing);
    } else if (decoded.operation == Operation::Fotgen) {
        cpu_.reg(decoded.rm) = extension_.state().fot_generation;
        timing.add({Work::Integer, {reg::general(decoded.rm)}});
    } else {
        if (const auto fill =
                isa::fotfill(extension_.state(), cpu_.ring(), cpu_.reg(isa::Rdi),
                             cpu_.reg(isa::Rsi), cpu_.reg(isa::Rdx), cpu_.reg(isa::Rcx)))
            extension_.fot().fill(*fill);
        timing.add({Work::Integer,
                    {},
                    {reg::general(isa::Rdi), reg::general(isa::Rsi), reg::general(isa::Rdx),
                     reg::general(isa::Rcx)}});
    }
    cpu_.pc() += timing.length;
    return std::nullopt;
}

isa::Refusal Core::jmpp(uint64_t target, Instruction &timing)
{
    const isa::State &state = extension_.state();
    const uint64_t frame_address = isa::frame_address(state, cpu_.reg(isa::Rsp));
    uint64_t entry = 0;
    uint64_t frame = 0;
    isa::Refusal fault = isa::check_jmpp(state, cpu_.ring(), target, extension_.entries_per_page());
    if (!fault)
        fault = checked_access({target, isa::Use::Entry, cpu_.ring() == isa::user_ring},
                               Transfer::Load, entry);
    if (!fault)
        fault = isa::check_entry(memory_.word(entry));
    if (!fault)
        fault = checked_access({frame_address, isa::Use::Write, false, cpu_.write_protect()},
                               Transfer::Store, frame);
    if (fault)
        return fault;

    const isa::CallFrame saved{timing.pc + timing.length, cpu_.reg(isa::Rsp)};
    std::memcpy(memory_.at(frame), &saved, sizeof saved);
    const isa::Transition next = isa::enter_call(state, cpu_.star());
    extension_.retire_transition(next.depth);
    cpu_.set_ring(next.ring);
    cpu_.set_flags(cpu_.flags() & ~isa::flags_cleared_by_jmpp);
    cpu_.reg(isa::Rsp) = frame_address;
    cpu_.pc() = target;
    accesses_.back().size = sizeof saved;
    if (extension_.speculative())
        accesses_.erase(accesses_.end() - 2);
    timing.add({Work::Store, {}, {reg::scratch, stack_pointer}});
    change_ring(timing, Flow::IndirectCall, extension_.speculative());
    return std::nullopt;
}

isa::Refusal Core::pret(Instruction &timing)
{
    uint64_t return_address = 0;
    uint64_t stack = 0;
    isa::Refusal fault = isa::check_pret(extension_.state(), cpu_.ring());
    if (!fault)
        fault = checked_access({cpu_.reg(isa::Rsp), isa::Use::Read, false}, Transfer::Load,
                               return_address);
    if (!fault)
        fault = checked_access(
            {cpu_.reg(isa::Rsp) + offsetof(isa::CallFrame, stack), isa::Use::Read, false},
            Transfer::Load, stack);
    if (fault)
        return fault;

    const isa::Transition next = isa::leave_call(extension_.state(), cpu_.star());
    extension_.retire_transition(next.depth);
    cpu_.set_ring(next.ring);
    cpu_.reg(isa::Rsp) = memory_.word(stack);
    cpu_.pc() = memory_.word(return_address);
    accesses_.back().continues = true; // one load takes the whole frame
    timing.add({Work::Load, {reg::scratch}, {stack_pointer}});
    change_ring(timing, Flow::Return, extension_.speculative());
    return std::nullopt;
}

isa::Refusal Core::flush(const isa::x86::Instruction &in, Instruction &timing)
{
    uint64_t physical = 0;
    const isa::Access access{address_of(in, timing.pc), isa::Use::Read,
                             cpu_.ring() == isa::user_ring};
    const Transfer transfer = in.action == Action::Clwb ? Transfer::WriteBack : Transfer::Flush;
    if (const isa::Refusal fault = checked_access(access, transfer, physical))
        return fault;
    cpu_.pc() += in.length;
    Microcode::flush(in, timing);
    return std::nullopt;
}

// Counts the bytes in RAX.
void Core::write_virtual(uint64_t address, const std::string &bytes)
{
    for (const char byte : bytes) {
        const uint64_t next = address + cpu_.reg(isa::Rax)++;
        const std::optional<isa::Page> page = walk(next);
        if (!page || memory_.at(page->physical(next)) == nullptr)
            stop("crash", "an m5op needs a resident buffer", cpu_.pc());
        const uint64_t physical = page->physical(next);
        *memory_.at(physical) = byte;
        if (memory_.in_nvm(physical))
            nvm_log_.written_by_host(physical);
    }
}

isa::Refusal Core::m5op(unsigned function)
{
    const uint64_t first = cpu_.reg(isa::Rdi);
    const uint64_t second = cpu_.reg(isa::Rsi);
    cpu_.reg(isa::Rax) = 0;
    switch (function) {
    case TWZ_M5_EXIT:
        stop("exit", "", cpu_.pc());
    case TWZ_M5_DEADLINE:
        deadline_ = std::max(deadline_, first);
        return std::nullopt;
    case TWZ_M5_WORK_BEGIN:
    case TWZ_M5_WORK_END:
        machine_.report.mark(function == TWZ_M5_WORK_BEGIN ? "begin" : "end", first,
                             machine_.moment(pipeline_.now()),
                             extension_.state().thread(cpu_.segment_base(false)));
        if (first == TWZ_WORK_SETUP_DONE)
            machine_.caches.memory.fast_forwarding = false;
        return std::nullopt;
    case TWZ_M5_WRITE_FILE: {
        std::string name = read_virtual(cpu_.reg(isa::Rcx), 256);
        name.resize(std::min(name.size(), name.find('\0')));
        const std::string data = read_virtual(first, second);
        if (data.size() != second || name.empty() || name.find('/') != std::string::npos)
            stop("crash", "m5 write_file needs resident data and a plain file name", cpu_.pc());
        machine_.report.write_guest_file(name, cpu_.reg(isa::Rdx), data);
        cpu_.reg(isa::Rax) = second;
        return std::nullopt;
    }
    case TWZ_M5_READ_FILE:
        write_virtual(first, machine_.report.read_input(cpu_.reg(isa::Rdx), second));
        return std::nullopt;
    case TWZ_M5_EXCHANGE:
        if (const auto answer =
                machine_.client.exchange(machine_.clock.time(machine_.read_clock(pipeline_.now())),
                                         read_virtual(first, second), cpu_.reg(isa::Rcx)))
            write_virtual(cpu_.reg(isa::Rdx), *answer);
        else
            stop("crash", "the client has gone", cpu_.pc());
        return std::nullopt;
    default:
        stop("unimplemented", "m5op " + std::to_string(function), cpu_.pc());
    }
}

} // namespace twz::quick
