#include "quick-engine/nvm_log.hh"

#include "models/page_file.hh"

namespace twz::quick
{

NvmLog::NvmLog(const PhysicalMemory &memory, const Settings &settings)
    : memory_(memory), unfenced_(settings.number("cpu.cores"))
{
    if (settings.has("host.save_nvm"))
        pages_path_ = settings.text("host.folder") + "/nvm.pages";
    if (settings.has("host.trace"))
        trace_.open(settings.text("host.folder") + "/nvm.trace", std::ios::binary);
}

void NvmLog::stored(const Access &access)
{
    const uint64_t offset = access.physical - memory_.nvm_base;
    if (std::exchange(last_page_, offset / isa::page_size) != offset / isa::page_size)
        pages_.insert(last_page_);
    const Kind kind = access.transfer == Transfer::Store ? Store : NonTemporalStore;
    for (uint64_t word = offset & ~7UL; tracing() && word < offset + access.size; word += 8)
        words_.push_back(
            {access.instruction, {kind, word, memory_.word(memory_.nvm_base + word), 0}});
}

void NvmLog::append(unsigned core, Event event)
{
    unfenced_[core] = event.kind != Fence;
    event.kind |= core << 8;
    trace_.write(reinterpret_cast<const char *>(&event), sizeof event);
}

void NvmLog::retired(unsigned core, const Stretch &stretch)
{
    const Access *access = stretch.first_access;
    size_t place = stretch.place;
    for (const Instruction *next = stretch.first; next != stretch.last; next++, place++) {
        const Access *first = access;
        while (access != stretch.last_access && access->instruction <= place)
            access++;
        retired(core, *next, first, access);
    }
}

void NvmLog::retired(unsigned core, const Instruction &instruction, const Access *first,
                     const Access *last)
{
    const bool flushes = first != last && first->transfer >= Transfer::WriteBack;
    if (flushes && memory_.in_nvm(first->physical))
        append(core, {instruction.fences ? OrderedFlush : Flush, first->physical - memory_.nvm_base,
                      0, instruction.pc});
    if (instruction.fences && !flushes && unfenced_[core])
        append(core, {Fence, 0, 0, instruction.pc});
    for (Word &word : words_) {
        if (first != last && word.instruction == first->instruction) {
            word.event.pc = instruction.pc;
            append(core, word.event);
        }
    }
}

bool NvmLog::finish()
{
    if (tracing() && !trace_.flush())
        return false;
    if (pages_path_.empty())
        return true;
    PageFile file(pages_path_);
    for (const uint64_t page : pages_)
        file.add(page * isa::page_size, memory_.nvm.data() + page * isa::page_size);
    return file.written();
}

} // namespace twz::quick
