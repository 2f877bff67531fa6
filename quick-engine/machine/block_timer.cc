#include "quick-engine/machine/block_timer.hh"

#include <algorithm>

namespace twz::quick
{

[[gnu::noinline]] void BlockTimer::decode(Block &block, uint64_t pc, uint64_t physical,
                                          unsigned size)
{
    const std::string bytes = memory_.read_code(pc, size);
    const auto *code = reinterpret_cast<const uint8_t *>(bytes.data());
    const Decoder &decoder = machine_.decoder;
    block = {pc, physical, size, decoder.block(pc, code, bytes.size(), cpu_.code_bits())};
    if (cpu_.code_bits() != 64 && cpu_.ring() == isa::user_ring)
        machine_.stop("unimplemented", "32-bit code", pc, pipeline_.now());
    machine_.nvm_log.code_found(pc, physical);
    const uint8_t *frame = machine_.memory.at(physical - physical % isa::page_size);
    if (!machine_.accounts.profile || frame == nullptr)
        return;
    CodePlaces &places = machine_.accounts.profile->places;
    places.found(pc, physical, frame);
    for (Instruction &each : block.instructions)
        each.site = places.site(each.pc, physical + (each.pc - pc));
}

void BlockTimer::time_with_omissions(Stretch rest)
{
    while (rest.first != rest.last) {
        const Instruction *omitted = machine_.omissions.next(rest);
        const size_t place = rest.place + (omitted - rest.first);
        const auto accesses_from = [&](size_t instruction) {
            return std::find_if(rest.first_access, rest.last_access, [=](const Access &each) {
                return each.instruction >= instruction;
            });
        };
        if (omitted == rest.last) {
            pipeline_.execute(rest);
            return;
        }
        if (omitted != rest.first)
            pipeline_.execute({rest.first, omitted, rest.physical, rest.place, rest.first_access,
                               accesses_from(place), omitted->pc});
        rest.physical += omitted->pc + omitted->length - rest.first->pc;
        rest.first = omitted + 1;
        rest.place = place + 1;
        rest.first_access = accesses_from(rest.place);
    }
}

void BlockTimer::retire(const Stretch &stretch)
{
    if (Alternation *alternation = machine_.alternation)
        alternation->retire(pipeline_, stretch);
    else if (machine_.fast_forwarding())
        pipeline_.skip(stretch, stretch.last - stretch.first);
    else if (machine_.omissions.any())
        time_with_omissions(stretch);
    else
        pipeline_.execute(stretch);
    NvmLog &log = machine_.nvm_log;
    if (!log.tracing())
        return;
    const uint64_t thread = extension_.state().thread(cpu_.segment_base(false));
    if (const Instruction *cut = log.retired(core_, thread, stretch))
        machine_.stop("cut", "", cut->pc, pipeline_.now());
}

void BlockTimer::time_instructions(size_t end, uint64_t next_pc)
{
    if (end <= timed_instructions_)
        return;
    const Instruction *all = block_->instructions.data();
    const Instruction *first = all + timed_instructions_;
    size_t last_access = accesses_.size();
    while (last_access > timed_accesses_ && accesses_[last_access - 1].instruction >= end)
        last_access--;
    retire({first, all + end, block_->physical + (first->pc - block_->pc), timed_instructions_,
            accesses_.data() + timed_accesses_, accesses_.data() + last_access, next_pc,
            block_->simple});
    timed_instructions_ = end;
    timed_accesses_ = last_access;
}

void BlockTimer::finish_before(uint64_t pc)
{
    if (block_ != nullptr && pc - block_->pc < block_->size) {
        const auto &all = block_->instructions;
        const auto ran = [=](const Instruction &instruction) { return instruction.pc < pc; };
        time_instructions(std::count_if(all.begin(), all.end(), ran), pc);
        block_ = nullptr;
    }
    finish(pc);
}

[[gnu::noinline]] void BlockTimer::find_site(uintptr_t site)
{
    std::vector<Block::Site> &sites = block_->sites;
    const auto same = [=](const Block::Site &known) { return known.host_address == site; };
    next_site_ = std::find_if(sites.begin(), sites.end(), same) - sites.begin();
    if (next_site_ == sites.size()) {
        const uint64_t pc = cpu_.pc_of(site);
        const auto &all = block_->instructions;
        const auto earlier = [=](const Instruction &instruction) { return instruction.pc < pc; };
        const uint16_t place = std::count_if(all.begin(), all.end(), earlier);
        sites.push_back({site, place, place < all.size() && all[place].non_temporal});
    }
}

[[gnu::noinline]] void BlockTimer::note_parts(uint64_t address, uint64_t physical, unsigned size,
                                              bool write, uintptr_t site)
{
    const auto [host_address, instruction, non_temporal] = site_at(site);
    const Transfer store = non_temporal ? Transfer::NonTemporalStore : Transfer::Store;
    const Transfer transfer = write ? store : Transfer::Load;
    const uint8_t in_line = std::min<uint64_t>(size, line_size - address % line_size);
    note_access({address, physical, instruction, transfer, in_line});
    if (const uint8_t rest = size - in_line; rest != 0)
        note_access({address + in_line, physical + in_line, instruction, transfer, rest, true});
}

bool BlockTimer::has_accessed(uintptr_t site)
{
    const uint16_t instruction = site_at(site).instruction;
    return !accesses_.empty() && accesses_.back().instruction == instruction;
}

void BlockTimer::time_before(uintptr_t site)
{
    if (block_ != nullptr)
        time_instructions(site_at(site).instruction, 0);
}

void BlockTimer::time_through_last_access()
{
    if (block_ != nullptr && !accesses_.empty())
        time_instructions(accesses_.back().instruction + 1, 0);
}

void BlockTimer::abandon()
{
    block_ = nullptr;
    finish(0);
    restarting = true;
}

} // namespace twz::quick
