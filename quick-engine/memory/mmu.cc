#include "quick-engine/memory/mmu.hh"

namespace twz::quick
{

Mmu::Mmu(const Cpu &cpu, const PhysicalMemory &memory, Caches &caches, const Settings &settings,
         Counters &counters)
    : cpu_(cpu), memory_(memory), instruction_("itlb", settings, counters),
      data_("dtlb", settings, counters), second_("stlb", settings, counters), paging_(settings),
      second_latency_(settings.number("stlb.latency")),
      walk_cache_("walk_cache", Cause::L1, caches.l2, settings, counters),
      walkers_(settings.number("tlb.walkers")),
      walks_(counters.add("tlb.walks", Unit::Count, "page walks")),
      miss_cycles_(counters.add("tlb.miss_cycles", Unit::Cycles, "summed latency of TLB misses"))
{
}

Mmu::Translation Mmu::translate(Cycle now, uint64_t address, bool fetch)
{
    const std::optional<isa::Page> known = (fetch ? instruction_ : data_).lookup(address);
    const Translation found = known ? Translation{known, now} : miss(now, address, fetch);
    (fetch ? last_code_page_ : last_data_page_) = found.page ? address / isa::page_size : no_page;
    if (fetch && found.page)
        code_page_ = *found.page;
    return found;
}

[[gnu::noinline]] Mmu::Translation Mmu::miss(Cycle now, uint64_t address, bool fetch)
{
    if (!cpu_.paging())
        return {peek(address), now};
    Cycle done = now + (second_.present() ? second_latency_ : 0);
    std::optional<isa::Page> page = second_.lookup(address);
    if (!page) {
        walks_++;
        const Cycle start = done = walkers_.wait(done).start;
        isa::Walk walk(cpu_.control_register(3), address);
        for (const unsigned spared = paging_.known(address); !walk.done();) {
            const unsigned level = walk.level();
            const uint64_t entry = walk.entry_address();
            walk.consume(memory_.word(entry));
            if (level >= spared || walk.done())
                done = walk_cache_.fetch(done, entry / line_size);
            if (level >= spared && !walk.done())
                paging_.passed(address, level);
        }
        walkers_.hold(start, done);
        page = walk.result();
        if (page)
            second_.insert(address, *page);
    }
    if (page)
        (fetch ? instruction_ : data_).insert(address, *page);
    miss_cycles_ += done - now;
    miss_of(address) = {address / isa::page_size, {done, static_cast<uint32_t>(done - now)}};
    return {page, done};
}

isa::Walk Mmu::walk_now(uint64_t address) const
{
    isa::Walk walk(cpu_.control_register(3), address);
    while (!walk.done())
        walk.consume(memory_.word(walk.entry_address()));
    return walk;
}

std::optional<isa::Page> Mmu::peek(uint64_t address) const
{
    if (!cpu_.paging())
        return isa::Page{address & ~(isa::page_size - 1)};
    return walk_now(address).result();
}

std::optional<isa::Page> Mmu::would_find(uint64_t address)
{
    for (Tlb *tlb : {&data_, &second_})
        if (const std::optional<isa::Page> page = tlb->find(address))
            return page;
    return peek(address);
}

void Mmu::set_dirty(uint64_t address) const
{
    *memory_.at(walk_now(address).entry_address()) |= isa::dirty_bit;
}

void Mmu::invalidate(uint64_t address)
{
    paging_.flush();
    last_code_page_ = last_data_page_ = no_page;
    for (Tlb *tlb : {&instruction_, &data_, &second_})
        tlb->invalidate(address);
}

void Mmu::hand_over(Handover::Core &to) const
{
    to.itlb = instruction_.addresses();
    to.dtlb = data_.addresses();
    to.stlb = second_.addresses();
    to.walk_cache = walk_cache_.contents();
}

void Mmu::flush(bool global_too)
{
    paging_.flush();
    last_code_page_ = last_data_page_ = no_page;
    for (Tlb *tlb : {&instruction_, &data_, &second_})
        tlb->flush(global_too);
}

} // namespace twz::quick
