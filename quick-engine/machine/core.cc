#include "quick-engine/machine/core.hh"

#include <algorithm>

#include "isa/x86/missing.hh"

namespace twz::quick
{

Core::Core(Machine &machine, unsigned number, const Settings &settings)
    : machine_(machine), number_(number), account_(machine.accounts.add_core(counters_)),
      caches_(machine.caches, settings, counters_),
      mmu_(cpu_, machine.memory, caches_, settings, counters_), memory_(mmu_, machine.memory),
      pipeline_(caches_, mmu_, account_, settings, counters_), extension_(settings, counters_),
      apic_(number), ports_(settings.text("host.folder") + "/" + PcPorts::log_name),
      blocks_(machine, number, cpu_, memory_, pipeline_, extension_),
      rules_(cpu_, *this, settings.number("cpu.cores") > 1),
      emulator_(cpu_, *this, extension_, machine.decoder.calibrated), cpu_(*this)
{
    const PhysicalMemory &memory = machine.memory;
    cpu_.map_memory(0, std::min(memory.dram.size(), apic_physical), memory.dram.data());
    if (const uint64_t rest = apic_physical + isa::page_size; memory.dram.size() > rest)
        cpu_.map_memory(rest, memory.dram.size() - rest, memory.dram.data() + rest);
    cpu_.map_memory(memory.nvm_base, memory.nvm.size(), memory.nvm.data());
    cpu_.map_device(apic_physical);
}

void Core::boot(const BootState &state)
{
    cpu_.start_in_long_mode(state.entry, state.page_tables);
    state_ = State::Running;
}

Cycle Core::ready() const
{
    if (state_ == State::Halted && cpu_.interruptible())
        return std::max(pipeline_.now(), apic_.due());
    // Other cores see a store as soon as it runs, so it must not run before the older ones have
    // left.
    if (state_ != State::Running)
        return never;
    return std::max(pipeline_.drained(), held_ ? held_->until : 0);
}

void Core::run()
{
    if (state_ == State::Halted)
        pipeline_.idle_until(apic_.due());
    state_ = State::Running;
    if (const char *reason = cpu_.run())
        stop("crash", reason, cpu_.pc());
}

bool Core::receive(Cycle now, const ApicCommand &command)
{
    if (command.mode() == ApicCommand::Fixed) {
        apic_.request(now, command.vector());
    } else if (command.mode() == ApicCommand::Init) {
        state_ = State::AwaitingStartup;
        apic_ = Apic(number_);
    } else if (command.mode() != ApicCommand::Startup) {
        return false;
    } else if (state_ == State::AwaitingStartup) {
        state_ = State::Running;
        cpu_.start_in_real_mode(command.vector() * isa::page_size);
        mmu_.flush(true);
        extension_.restore({});
        pipeline_.idle_until(now);
    }
    return true;
}

void Core::forget_code(uint64_t frame)
{
    if (uint8_t *data = machine_.memory.at(frame))
        cpu_.forget_code(data);
}

void Core::prepare_code(const Translation &block)
{
    const uint8_t *code = machine_.memory.at(block.physical);
    Block &known = machine_.code.block(block.physical);
    if (cpu_.translate(block, code) && known.size == 0)
        known = {block.pc, block.physical, block.size,
                 machine_.decoder.block(block.pc, code, block.size, 64)};
}

CoreSample Core::sample(Cycle now)
{
    // Time jumps to the end of a halt, so a sample would always find the handler that follows it.
    const bool idle = std::exchange(rested_, state_ == State::Halted);
    CoreSample sample{idle ? CoreSample::Activity::Idle : CoreSample::Activity::Busy,
                      {},
                      user_stores_,
                      deadline_ > now};
    if (ready() == never)
        sample.activity = CoreSample::Activity::Stopped;
    sample.registers.add(cpu_.pc());
    for (unsigned number = 0; number < 16; number++) {
        sample.registers.add(cpu_.reg(number));
        sample.registers.add(rules_.floats.xmm[number][0]);
        sample.registers.add(rules_.floats.xmm[number][1]);
    }
    for (const isa::x86::Quadwords &value : rules_.floats.stack)
        sample.registers.add(value[0]);
    return sample;
}

void Core::stop(const char *reason, const std::string &detail, uint64_t pc)
{
    machine_.stop(reason, detail, pc, pipeline_.now());
}

void Core::raise(const isa::Fault &fault)
{
    if (fault.vector == isa::Vector::PageFault)
        mmu_.invalidate(fault.address);
    held_.reset();
    pipeline_.trap(cpu_.pc(), static_cast<unsigned>(fault.vector));
    cpu_.deliver(fault);
}

void Core::take_due_interrupt()
{
    if (pipeline_.now() >= apic_.due() && cpu_.interruptible() && !blocks_.restarting) {
        const unsigned vector = apic_.acknowledge(pipeline_.now());
        pipeline_.trap(cpu_.pc(), vector);
        cpu_.deliver_interrupt(vector);
        cpu_.restart();
    }
}

// An interrupt comes first, or a thread that does nothing but fault would keep its core for ever.
void Core::fetch_refused()
{
    blocks_.finish(cpu_.pc());
    take_due_interrupt();
}

void Core::block_begins(uint64_t pc, unsigned size)
{
    blocks_.finish(pc);
    const bool user = cpu_.ring() == isa::user_ring;
    if (user != account_.in_user_ring())
        account_.cross(pipeline_.now(), extension_.state().thread(cpu_.segment_base(false),
                                                                  cpu_.control_register(3)));
    if (machine_.code.stale()) {
        machine_.forget_stale_code();
        cpu_.restart();
    }
    if (machine_.turn_over(pipeline_.drained()))
        cpu_.leave();
    if (pipeline_.now() >= apic_.due())
        take_due_interrupt();
    // Unicorn does not check again a block that it has run, but the nesting depth may have changed.
    if (const isa::Page *same = mmu_.same_code_page(pc);
        same != nullptr && isa::permits(extension_.state(), *same, isa::Use::Fetch, user, true))
        blocks_.begin(pc, same->physical(pc), size);
    else
        begin_on_another_page(pc, size, user);
}

[[gnu::noinline]] void Core::begin_on_another_page(uint64_t pc, unsigned size, bool user)
{
    const isa::Access fetch{pc, isa::Use::Fetch, user};
    const auto [page, ready] = mmu_.translate(pipeline_.fetch_time(), pc, true);
    if (const isa::Refusal fault = isa::check_access(extension_.state(), page, fetch)) {
        raise(*fault);
        cpu_.restart();
    }
    pipeline_.fetch_not_before(ready);
    if (page)
        blocks_.begin(pc, page->physical(pc), size);
}

// Cores that race for a line must reach it in the order of their clocks, even within a block.
void Core::about_to_access(uint64_t physical, uintptr_t site)
{
    if (!is_raced_for(physical) || blocks_.has_accessed(site))
        return;
    blocks_.time_before(site);
    if (machine_.another_is_earlier(pipeline_.drained()))
        give_way(site);
}

// Without a lock, another core may write between the load and the store. On a line that cores race
// for, the store needs the line back, so the others run for that long while the old value is held.
std::optional<uint64_t> Core::value_held(const Update &update, uintptr_t site)
{
    if (const auto held = std::exchange(held_, std::nullopt)) {
        const bool same = held->update.pc == update.pc && held->update.address == update.address;
        return same ? std::optional(held->update.value) : std::nullopt;
    }
    const Cycle until = pipeline_.drained() + caches_.last_level_latency();
    if (!machine_.another_is_earlier(until) || !is_raced_for(update.physical))
        return std::nullopt;
    held_ = {update, until};
    give_way(site);
}

bool Core::is_raced_for(uint64_t physical)
{
    return blocks_.running() != nullptr &&
           machine_.caches.races.over(physical / line_size, pipeline_.now());
}

// The instructions before the one at `site` have been timed.
void Core::give_way(uintptr_t site)
{
    blocks_.abandon();
    cpu_.leave_before(site);
}

void Core::block_rewritten(uint64_t pc, uint64_t physical)
{
    blocks_.finish_before(pc);
    blocks_.restarting = true;
    machine_.code.written(physical);
}

[[gnu::flatten]] void Core::accessed(uint64_t address, uint64_t physical, unsigned size, bool write,
                                     uintptr_t site)
{
    if (blocks_.running() == nullptr)
        return;
    user_stores_ += write && account_.in_user_ring() ? 1 : 0;
    blocks_.accessed(address, physical, size, write, site);
}

void CpuEvents::block_begins(uint64_t pc, unsigned size)
{
    static_cast<Core *>(this)->block_begins(pc, size);
}

void CpuEvents::accessed(uint64_t address, uint64_t physical, unsigned size, bool write,
                         uintptr_t site)
{
    static_cast<Core *>(this)->accessed(address, physical, size, write, site);
}

void Core::prefetched(uint64_t address, uintptr_t site)
{
    const std::optional<isa::Page> page = mmu_.peek(address);
    const isa::Access read{address, isa::Use::Read, cpu_.ring() == isa::user_ring};
    if (page && !page->uncacheable && !isa::check_access(extension_.state(), page, read))
        accessed(address, page->physical(address), 1, false, site);
}

void Core::undefined_instruction()
{
    blocks_.finish_before(cpu_.pc());
    raise(isa::invalid_opcode);
}

void Core::trapped(const isa::x86::Instruction &in)
{
    using isa::x86::Action;
    const uint64_t pc = cpu_.pc();
    blocks_.finish_before(pc);
    if (in.action == Action::Missing) {
        const std::string code = memory_.read_code(pc, isa::x86::longest_instruction);
        stop("unimplemented", isa::x86::describe_missing(code), pc);
    }
    if (const isa::Refusal fault = emulator_.run(in)) {
        raise(*fault);
        cpu_.restart();
    }
    const uint64_t physical = memory_.physical(pc).value_or(0);
    CoreProfile *profile = account_.profile;
    blocks_.retire(
        emulator_.what_ran(physical, profile != nullptr ? profile->places.site(pc, physical) : 0));
    if (in.action == Action::M5op)
        serve_m5op(static_cast<uint16_t>(in.immediate), pc);
    if (cpu_.pc() != pc + in.length)
        cpu_.restart();
}

std::optional<isa::Page> Core::walk(uint64_t address)
{
    const std::optional<isa::Page> page = mmu_.peek(address);
    if (page)
        machine_.memory.about_to_use(page->physical(address));
    return page;
}

isa::Refusal Core::locate(const isa::Access &access, Cpu::Place &place)
{
    const std::optional<isa::Page> page = mmu_.would_find(access.address);
    if (const isa::Refusal fault = isa::check_access(extension_.state(), page, access);
        fault || !page)
        return fault;
    place.physical = page->physical(access.address);
    place.data = machine_.memory.at(place.physical);
    return place.data == nullptr ? isa::general_protection(0) : isa::Refusal();
}

void Core::exception_raised(unsigned vector, bool software)
{
    if (const Block *block = blocks_.running();
        software && block != nullptr && !block->instructions.empty()) {
        // If the gate refuses, the fault must point at the instruction and not after it.
        cpu_.pc() = block->instructions.back().pc;
        blocks_.finish(cpu_.pc());
        return;
    }
    blocks_.finish_before(cpu_.pc());
    held_.reset();
    mmu_.invalidate(cpu_.control_register(2));
    pipeline_.trap(cpu_.pc(), vector);
}

void Core::halted()
{
    blocks_.finish(cpu_.pc());
    if (state_ == State::Running)
        state_ = State::Halted;
    rested_ = true;
}

void Core::paused()
{
    blocks_.finish(cpu_.pc());
    pipeline_.idle_until(pipeline_.now() + machine_.pause_cycles);
}

} // namespace twz::quick
