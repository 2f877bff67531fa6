#include "quick-engine/core.hh"

#include <algorithm>

#include "isa/cpuid.hh"

namespace twz::quick
{

Core::Core(Machine &machine, unsigned number, const Settings &settings)
    : machine_(machine), memory_(machine.memory), nvm_log_(machine.nvm_log), number_(number),
      caches_(machine.caches, settings, machine.counters),
      mmu_(cpu_, memory_, caches_, settings, machine.counters),
      pipeline_(caches_, mmu_, settings, machine.counters), extension_(settings, machine.counters),
      apic_(number), ports_(settings.text("host.folder") + "/" + PcPorts::log_name), cpu_(*this)
{
    cpu_.map_memory(0, memory_.dram.size(), memory_.dram.data());
    cpu_.map_memory(memory_.nvm_base, memory_.nvm.size(), memory_.nvm.data());
    cpu_.map_device(Apic::physical);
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
    if (uint8_t *data = memory_.at(frame))
        cpu_.forget_code(data);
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
        sample.registers.add(floats_.xmm[number][0]);
        sample.registers.add(floats_.xmm[number][1]);
    }
    for (const isa::x86::Quadwords &value : floats_.stack)
        sample.registers.add(value[0]);
    return sample;
}

void Core::stop(const char *reason, const std::string &detail, uint64_t pc)
{
    machine_.stop(reason, detail, pc, pipeline_.now());
}

std::string Core::read_virtual(uint64_t address, uint64_t size)
{
    std::string bytes;
    while (bytes.size() < size) {
        const uint64_t next = address + bytes.size();
        const std::optional<isa::Page> page = walk(next);
        const uint8_t *data = page ? memory_.at(page->physical(next)) : nullptr;
        if (data == nullptr)
            break;
        bytes.append(data,
                     data + std::min(size - bytes.size(), isa::page_size - next % isa::page_size));
    }
    return bytes;
}

// Another core may have unmapped the page, and not yet have shot down this one's TLB.
std::string Core::read_code(uint64_t address, uint64_t size)
{
    std::string bytes = read_virtual(address, size);
    const std::optional<isa::Page> page = bytes.empty() ? mmu_.last_fetched(address) : std::nullopt;
    if (const uint8_t *data = page ? memory_.at(page->physical(address)) : nullptr)
        bytes.assign(data, data + std::min(size, isa::page_size - address % isa::page_size));
    return bytes;
}

inline Block &Core::block_at(uint64_t pc, uint64_t physical, unsigned size)
{
    Block &block = machine_.code.block(physical);
    if (block.pc != pc || block.size != size)
        decode(block, pc, physical, size);
    cpu_.set_block(physical, size);
    return block;
}

[[gnu::noinline]] void Core::decode(Block &block, uint64_t pc, uint64_t physical, unsigned size)
{
    const std::string bytes = read_code(pc, size);
    const auto *code = reinterpret_cast<const uint8_t *>(bytes.data());
    const Decoder &decoder = machine_.decoder;
    block = {pc, physical, size, decoder.block(pc, code, bytes.size(), cpu_.code_bits()), {}};
    if (cpu_.code_bits() != 64 && cpu_.ring() == isa::user_ring)
        stop("unimplemented", "32-bit code", pc);
}

void Core::retire(const Stretch &stretch)
{
    if (machine_.fast_forwarding())
        pipeline_.skip(stretch);
    else
        pipeline_.execute(stretch);
    if (const Instruction *cut = nvm_log_.tracing() ? nvm_log_.retired(number_, stretch) : nullptr)
        stop("cut", "", cut->pc);
}

void Core::time_instructions(size_t end, uint64_t next_pc)
{
    if (end <= timed_instructions_)
        return;
    const Instruction *all = block_->instructions.data();
    const Instruction *first = all + timed_instructions_;
    size_t last_access = accesses_.size();
    while (last_access > timed_accesses_ && accesses_[last_access - 1].instruction >= end)
        last_access--;
    retire({first, all + end, block_->physical + (first->pc - block_->pc), timed_instructions_,
            accesses_.data() + timed_accesses_, accesses_.data() + last_access, next_pc});
    timed_instructions_ = end;
    timed_accesses_ = last_access;
}

void Core::finish_block(uint64_t next_pc)
{
    if (block_ != nullptr) {
        time_instructions(block_->instructions.size(), next_pc);
        gave_way_ = false;
    }
    block_ = nullptr;
    accesses_.clear();
    nvm_log_.block_ended();
    timed_instructions_ = timed_accesses_ = next_site_ = 0;
}

// `pc` did not run. If it lies outside the block, the whole block did.
void Core::finish_block_before(uint64_t pc)
{
    if (block_ != nullptr && pc - block_->pc < block_->size) {
        const auto &all = block_->instructions;
        const auto ran = [=](const Instruction &instruction) { return instruction.pc < pc; };
        time_instructions(std::count_if(all.begin(), all.end(), ran), pc);
        block_ = nullptr;
    }
    finish_block(pc);
}

void Core::raise(const isa::Fault &fault)
{
    if (fault.vector == isa::Vector::PageFault)
        mmu_.invalidate(fault.address);
    accesses_.clear();
    held_.reset();
    pipeline_.trap(cpu_.pc());
    cpu_.deliver(fault);
}

void Core::take_due_interrupt()
{
    if (pipeline_.now() >= apic_.due() && cpu_.interruptible() && !gave_way_) {
        const unsigned vector = apic_.acknowledge(pipeline_.now());
        pipeline_.trap(cpu_.pc());
        cpu_.deliver_interrupt(vector);
        cpu_.restart();
    }
}

// An interrupt comes first, or a thread that does nothing but fault would keep its core for ever.
void Core::fetch_refused()
{
    finish_block(cpu_.pc());
    take_due_interrupt();
}

void Core::block_begins(uint64_t pc, unsigned size)
{
    finish_block(pc);
    if (machine_.code.stale()) {
        machine_.forget_stale_code();
        cpu_.restart();
    }
    if (machine_.turn_over(pipeline_.drained()))
        cpu_.leave();
    take_due_interrupt();
    // Unicorn does not check again a block that it has run, but the nesting depth may have changed.
    const isa::Access fetch{pc, isa::Use::Fetch, cpu_.ring() == isa::user_ring};
    if (const isa::Page *same = mmu_.same_code_page(pc);
        same != nullptr && isa::permits(extension_.state(), *same, fetch.use, fetch.user, true)) {
        block_ = &block_at(pc, same->physical(pc), size);
        return;
    }
    const auto [page, ready] = mmu_.translate(pipeline_.fetch_time(), pc, true);
    if (const isa::Refusal fault = isa::check_access(extension_.state(), page, fetch)) {
        raise(*fault);
        cpu_.restart();
    }
    pipeline_.fetch_not_before(ready);
    if (page)
        block_ = &block_at(pc, page->physical(pc), size);
}

[[gnu::noinline]] void Core::find_site(uintptr_t site)
{
    std::vector<Block::Site> &sites = block_->sites;
    const auto same = [=](const Block::Site &known) { return known.host_address == site; };
    next_site_ = std::find_if(sites.begin(), sites.end(), same) - sites.begin();
    if (next_site_ == sites.size()) {
        const uint64_t pc = cpu_.pc_of(site);
        const auto &all = block_->instructions;
        const auto earlier = [=](const Instruction &instruction) { return instruction.pc < pc; };
        sites.push_back(
            {site, static_cast<uint16_t>(std::count_if(all.begin(), all.end(), earlier))});
    }
}

inline uint16_t Core::instruction_at(uintptr_t site)
{
    const std::vector<Block::Site> &sites = block_->sites;
    if (next_site_ >= sites.size() || sites[next_site_].host_address != site) {
        if (next_site_ != 0 && sites[next_site_ - 1].host_address == site)
            return sites[next_site_ - 1].instruction; // a rule's accesses share one
        find_site(site);
    }
    return sites[next_site_++].instruction;
}

inline void Core::note_access(const Access &access)
{
    accesses_.emplace_back() = access; // push_back would first build it on the stack
    if (access.transfer == Transfer::Load)
        return;
    if (memory_.in_nvm(access.physical))
        nvm_log_.stored(accesses_.back());
    machine_.code.written(access.physical);
}

// Cores that race for a line must reach it in the order of their clocks, even within a block.
void Core::about_to_access(uint64_t physical, uintptr_t site)
{
    if (block_ == nullptr || !machine_.caches.races.over(physical / line_size, pipeline_.now()))
        return;
    const uint16_t instruction = instruction_at(site);
    if (!accesses_.empty() && accesses_.back().instruction == instruction)
        return;
    time_instructions(instruction, 0);
    if (machine_.another_is_earlier(pipeline_.drained()))
        give_way(site);
}

// The instructions before the one at `site` have been timed.
void Core::give_way(uintptr_t site)
{
    block_ = nullptr;
    finish_block(0);
    gave_way_ = true;
    cpu_.leave_before(site);
}

void Core::block_rewritten(uint64_t pc, uint64_t physical)
{
    finish_block_before(pc);
    gave_way_ = true;
    machine_.code.written(physical);
}

void Core::accessed(uint64_t address, uint64_t physical, unsigned size, bool write, uintptr_t site)
{
    if (block_ == nullptr)
        return;
    const uint16_t instruction = instruction_at(site);
    Transfer transfer = Transfer::Load;
    if (write) {
        const bool non_temporal = instruction < block_->instructions.size() &&
                                  block_->instructions[instruction].non_temporal;
        transfer = non_temporal ? Transfer::NonTemporalStore : Transfer::Store;
        user_stores_ += cpu_.ring() == isa::user_ring ? 1 : 0;
    }
    const uint8_t in_line = std::min<uint64_t>(size, line_size - address % line_size);
    note_access({address, physical, instruction, transfer, in_line});
    if (const uint8_t rest = size - in_line; rest != 0)
        note_access({address + in_line, physical + in_line, instruction, transfer, rest, true});
}

void Core::exception_raised(bool software)
{
    if (software && block_ != nullptr && !block_->instructions.empty()) {
        // If the gate refuses, the fault must point at the instruction and not after it.
        cpu_.pc() = block_->instructions.back().pc;
        finish_block(cpu_.pc());
        return;
    }
    finish_block_before(cpu_.pc());
    held_.reset();
    mmu_.invalidate(cpu_.control_register(2));
    pipeline_.trap(cpu_.pc());
}

void Core::control_register_written(unsigned number)
{
    mmu_.flush(number != 3);
    if (number == 3)
        extension_.flush_fot();
}

std::optional<uint64_t> Core::read_msr(uint32_t msr)
{
    if (msr == isa::msr_tsc_deadline)
        return apic_.deadline();
    return Extension::owns_msr(msr) ? std::optional(extension_.read_msr(msr)) : std::nullopt;
}

bool Core::write_msr(uint32_t msr, uint64_t value)
{
    if (msr == isa::msr_tsc_deadline) {
        apic_.set_deadline(value);
        return true;
    }
    if (msr == TWZ_MSR_TSC_ADJUST) {
        tsc_adjust_ = value;
        return true;
    }
    if (!Extension::owns_msr(msr))
        return false;
    extension_.write_msr(msr, value);
    if (msr == TWZ_MSR_CONTROL)
        cpu_.forget_translations(); // they hold rights that depend on it
    return true;
}

uint64_t Core::timestamp(uintptr_t site)
{
    if (block_ != nullptr)
        time_instructions(instruction_at(site), 0);
    if (const Cycle now = machine_.read_clock(pipeline_.now()); now > pipeline_.now())
        pipeline_.idle_until(now);
    return pipeline_.now() + tsc_adjust_;
}

void Core::halted()
{
    finish_block(cpu_.pc());
    if (state_ == State::Running)
        state_ = State::Halted;
    rested_ = true;
}

void Core::paused()
{
    finish_block(cpu_.pc());
    pipeline_.idle_until(pipeline_.now() + machine_.pause_cycles);
}

void Core::write_port(uint16_t port, uint32_t value)
{
    if (!ports_.write(port, value))
        stop("crash", PcPorts::reset_message, cpu_.pc());
}

void Core::write_device(uint64_t offset, uint32_t value)
{
    const std::optional<ApicCommand> command = apic_.write(pipeline_.now(), offset, value);
    if (!command)
        return;
    // The command queues behind the block's earlier stores, such as that of its destination.
    if (block_ != nullptr && !accesses_.empty())
        time_instructions(accesses_.back().instruction + 1, 0);
    machine_.send(pipeline_.drained() + caches_.last_level_latency(), *command);
}

} // namespace twz::quick
