#include "quick-engine/persistence/nvm_log.hh"

#include <iterator>
#include <sstream>

#include "models/page_file.hh"

namespace twz::quick
{

NvmLog::NvmLog(const PhysicalMemory &memory, const Settings &settings)
    : memory_(memory), folder_(settings.text("host.folder")),
      saves_pages_(settings.has("host.save_nvm")), counts_sites_(settings.has("host.sites")),
      notes_reads_(settings.has("host.reads")), cores_(settings.number("cpu.cores"))
{
    if (settings.has("host.trace"))
        trace_.open(folder_ + "/nvm.trace", std::ios::binary);
    if (settings.has("host.cut_seed"))
        cut_.emplace(settings);
    if (trace_.is_open() || notes_reads_) {
        stacks_.emplace(cores_.size());
        twix_start_ = settings.number("host.twix_start");
        twix_size_ = settings.number("host.twix_size");
    }
    if (settings.has("host.code"))
        code_.emplace();
    if (settings.has("host.mutant")) {
        std::istringstream words(settings.text("host.mutant"));
        std::string kind;
        words >> kind;
        mutates_flushes_ = kind == "flush";
        mutant_ = {std::istream_iterator<uint64_t>(words), {}};
    }
    tracing_ = stacks_ || cut_ || counts_sites_;
}

void NvmLog::code_found(uint64_t pc, uint64_t physical)
{
    if (!code_ || !in_program(pc))
        return;
    if (const uint8_t *frame = memory_.at(physical - physical % isa::page_size))
        code_->found(pc, physical, frame);
}

void NvmLog::region_marked(uint64_t pc)
{
    append(0, {NvmEvent::Mark, 0, 0, pc | tag_});
}

bool NvmLog::is_mutated(const Instruction &instruction) const
{
    if (mutant_.empty() || !stacks_ ||
        !(mutates_flushes_ ? instruction.flushes : instruction.store_fence))
        return false;
    bool found = mutant_.count(instruction.pc) != 0;
    for (uint64_t stack = stacks_->stack(); stack != 0; stack = stacks_->calls()[stack].below)
        found |= mutant_.count(stacks_->calls()[stack].pc) != 0;
    return found;
}

void NvmLog::stored(const Access &access)
{
    const uint64_t offset = access.physical - memory_.nvm_base;
    pages_.add(offset / isa::page_size);
    const NvmEvent::Kind kind =
        access.transfer == Transfer::Store ? NvmEvent::Store : NvmEvent::NonTemporalStore;
    for (uint64_t word = offset & ~7UL; tracing() && word < offset + access.size; word += 8)
        words_.push_back({access.instruction, {kind, word, memory_.word(memory_.nvm_base + word)}});
}

void NvmLog::written_by_host(uint64_t physical)
{
    const uint64_t word = (physical - memory_.nvm_base) & ~7UL;
    pages_.add(word / isa::page_size);
    if (tracing())
        append(0, {NvmEvent::Store, word, memory_.word(memory_.nvm_base + word)});
}

bool NvmLog::append(unsigned core, NvmEvent event)
{
    event.core = core;
    if (event.kind <= NvmEvent::Fence) {
        cores_[core].unfenced = event.kind != NvmEvent::Fence;
        cores_[core].away |= !in_program(event.pc);
        if (counts_sites_)
            sites_[event.pc]++;
        if (cut_ && !cut_->record(event))
            return false;
    }
    if (trace_.is_open()) {
        event.stack = stacks_ ? stacks_->stack() : 0;
        event.thread = stacks_ ? stacks_->thread() : 0;
        trace_.write(reinterpret_cast<const char *>(&event), sizeof event);
    }
    return true;
}

void NvmLog::note_reads(const Stretch &stretch)
{
    for (const Access *access = stretch.first_access; access != stretch.last_access; access++) {
        const uint64_t offset = access->physical - memory_.nvm_base;
        if (access->transfer == Transfer::Load && memory_.in_nvm(access->physical))
            for (uint64_t word = offset & ~7UL; word < offset + access->size; word += 8)
                read_.insert(word);
    }
}

const Instruction *NvmLog::retired(unsigned core, uint64_t thread, const Stretch &stretch)
{
    if (const uint64_t pc = stretch.first->pc; stacks_) {
        stacks_->enter(core, thread, pc);
        tag_ = code_ && in_program(pc) ? code_->tag(pc, stretch.physical) : 0;
        if (in_program(pc))
            program_place_ = {stacks_->stack(), pc | tag_};
        if (in_program(pc) && std::exchange(cores_[core].away, false))
            append(core, {NvmEvent::Return, 0, 0, pc | tag_});
    }
    if (notes_reads_)
        note_reads(stretch);
    const Access *access = stretch.first_access;
    size_t place = stretch.place;
    for (const Instruction *next = stretch.first; next != stretch.last; next++, place++) {
        const Access *first = access;
        while (access != stretch.last_access && access->instruction <= place)
            access++;
        if (!retired(core, *next, first, access))
            return next;
    }
    if (stacks_)
        stacks_->leave(stretch, tag_);
    return nullptr;
}

bool NvmLog::retired(unsigned core, const Instruction &instruction, const Access *first,
                     const Access *last)
{
    CoreState &state = cores_[core];
    bool powered = true;
    const bool flushes = instruction.flushes;
    const uint64_t pc = instruction.pc | tag_;
    uint64_t execution = 0;
    if ((flushes || instruction.fences) && trace_.is_open()) {
        execution = ++executions_[instruction.pc];
        if (!flushes && is_mutated(instruction))
            return append(core, {NvmEvent::Mutated, 0, execution, pc});
    }
    if (flushes && memory_.in_nvm(first->physical) && is_mutated(instruction))
        return append(core, {NvmEvent::Mutated, first->physical - memory_.nvm_base, execution, pc});
    if (flushes && memory_.in_nvm(first->physical))
        powered = append(core, {instruction.fences ? NvmEvent::OrderedFlush : NvmEvent::Flush,
                                first->physical - memory_.nvm_base, execution, pc});
    // The kernel's and twix's fences come when they will, and make none of the program's idle.
    const bool own = in_program(instruction.pc);
    if (instruction.fences && !flushes) {
        if (state.unfenced || (own && state.program_awaited))
            powered = append(core, {NvmEvent::Fence, 0, execution, pc});
        if (instruction.store_fence && !state.awaited && !(own && state.program_awaited))
            append(core, {NvmEvent::IdleFence, 0, execution, pc});
        state.awaited = false;
        state.program_awaited &= !own;
    } else if (instruction.non_temporal || (flushes && !instruction.fences)) {
        state.awaited = true;
        state.program_awaited |= own;
    }
    const bool repeats = instruction.fast_string || instruction.loop != 0;
    if (!repeats || state.last_pc != instruction.pc)
        state.instruction = ++instructions_;
    state.last_pc = instruction.pc;
    for (Word &word : words_) {
        if (powered && first != last && word.instruction == first->instruction) {
            word.event.pc = pc;
            word.event.instruction = state.instruction;
            powered = append(core, word.event);
        }
    }
    return powered;
}

std::string NvmLog::program_place() const
{
    std::string text = std::to_string(program_place_.pc);
    for (uint64_t stack = program_place_.below; stacks_ && stack != 0;
         stack = stacks_->calls()[stack].below)
        text += " " + std::to_string(stacks_->calls()[stack].pc);
    return text;
}

template <class Item>
bool NvmLog::write(const char *name, const std::vector<Item> &items) const
{
    std::ofstream file(folder_ + "/" + name, std::ios::binary);
    file.write(reinterpret_cast<const char *>(items.data()),
               static_cast<std::streamsize>(items.size() * sizeof(Item)));
    return file.flush().good();
}

bool NvmLog::finish(bool power_failed)
{
    if (power_failed)
        return cut_ && cut_->save(folder_);
    if (trace_.is_open() && stacks_ && !(trace_.flush() && write("nvm.stacks", stacks_->calls())))
        return false;
    if (code_ && !code_->write(folder_ + "/code.pages"))
        return false;
    if (notes_reads_ && !write("nvm.reads", std::vector(read_.begin(), read_.end())))
        return false;
    if (counts_sites_) {
        std::ofstream file(folder_ + "/nvm.sites");
        for (const auto &[pc, count] : sites_)
            file << pc << ' ' << count << '\n';
        if (!file.flush())
            return false;
    }
    if (!saves_pages_)
        return true;
    PageFile file(folder_ + "/nvm.pages");
    for (const uint64_t page : pages_.sorted())
        file.add(page * isa::page_size, memory_.nvm.data() + page * isa::page_size);
    return file.written();
}

} // namespace twz::quick
