#include "quick-engine/persistence/nvm_log.hh"

#include "models/page_file.hh"

namespace twz::quick
{

NvmLog::NvmLog(const PhysicalMemory &memory, const Settings &settings)
    : memory_(memory), folder_(settings.text("host.folder")),
      saves_pages_(settings.has("host.save_nvm")), counts_sites_(settings.has("host.sites")),
      unfenced_(settings.number("cpu.cores"))
{
    if (settings.has("host.trace"))
        trace_.open(folder_ + "/nvm.trace", std::ios::binary);
    if (settings.has("host.cut_seed"))
        cut_.emplace(settings);
    tracing_ = trace_.is_open() || cut_ || counts_sites_;
}

void NvmLog::stored(const Access &access)
{
    const uint64_t offset = access.physical - memory_.nvm_base;
    if (std::exchange(last_page_, offset / isa::page_size) != offset / isa::page_size)
        pages_.insert(last_page_);
    const NvmEvent::Kind kind =
        access.transfer == Transfer::Store ? NvmEvent::Store : NvmEvent::NonTemporalStore;
    for (uint64_t word = offset & ~7UL; tracing() && word < offset + access.size; word += 8)
        words_.push_back(
            {access.instruction, {kind, word, memory_.word(memory_.nvm_base + word), 0}});
}

void NvmLog::written_by_host(uint64_t physical)
{
    const uint64_t word = (physical - memory_.nvm_base) & ~7UL;
    pages_.insert(word / isa::page_size);
    if (tracing())
        append(0, {NvmEvent::Store, word, memory_.word(memory_.nvm_base + word), 0});
}

bool NvmLog::append(unsigned core, NvmEvent event)
{
    unfenced_[core] = event.kind != NvmEvent::Fence;
    if (counts_sites_)
        sites_[event.pc]++;
    if (cut_ && !cut_->record(core, event))
        return false;
    event.kind |= core << 8;
    if (trace_.is_open())
        trace_.write(reinterpret_cast<const char *>(&event), sizeof event);
    return true;
}

const Instruction *NvmLog::retired(unsigned core, const Stretch &stretch)
{
    const Access *access = stretch.first_access;
    size_t place = stretch.place;
    for (const Instruction *next = stretch.first; next != stretch.last; next++, place++) {
        const Access *first = access;
        while (access != stretch.last_access && access->instruction <= place)
            access++;
        if (!retired(core, *next, first, access))
            return next;
    }
    return nullptr;
}

bool NvmLog::retired(unsigned core, const Instruction &instruction, const Access *first,
                     const Access *last)
{
    bool powered = true;
    const bool flushes = first != last && first->transfer >= Transfer::WriteBack;
    if (flushes && memory_.in_nvm(first->physical))
        powered = append(core, {instruction.fences ? NvmEvent::OrderedFlush : NvmEvent::Flush,
                                first->physical - memory_.nvm_base, 0, instruction.pc});
    if (instruction.fences && !flushes && unfenced_[core])
        powered = append(core, {NvmEvent::Fence, 0, 0, instruction.pc});
    for (Word &word : words_) {
        if (powered && first != last && word.instruction == first->instruction) {
            word.event.pc = instruction.pc;
            powered = append(core, word.event);
        }
    }
    return powered;
}

bool NvmLog::finish(bool power_failed)
{
    if (power_failed)
        return cut_ && cut_->save(folder_);
    if (trace_.is_open() && !trace_.flush())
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
    for (const uint64_t page : pages_)
        file.add(page * isa::page_size, memory_.nvm.data() + page * isa::page_size);
    return file.written();
}

} // namespace twz::quick
