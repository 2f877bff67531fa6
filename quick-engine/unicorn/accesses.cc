// Unicorn's loads and stores: their translation, and their reports to the machine.
#include <algorithm>
#include <cstring>

#include "quick-engine/unicorn/internals.hh"

namespace twz::quick
{

using namespace unicorn;

namespace
{

// Whether the entry maps this address's page to plain memory
bool holds(const TlbEntry &entry, AccessKind kind, uint64_t address)
{
    return (entry.pages[kind] & ~page_may_hold_code) == (address & ~(isa::page_size - 1));
}

void fill_tlb(uint64_t address, AccessKind kind, int mmu_index, uintptr_t site)
{
    probe_access_x86_64(env, address, 0, kind, mmu_index, site);
}

// Does a plain access to memory whose page is in Unicorn's TLB, at a tenth of Unicorn's cost.
// Unicorn then misses a write to code, which CodeCache sees.
template <AccessKind kind, class Value>
[[gnu::always_inline]] inline bool access_directly(uint64_t address, unsigned mmu_index,
                                                   Value &value, uintptr_t site)
{
    constexpr bool write = kind == Write;
    const TlbEntry &entry = tlb_entry(address, mmu_index);
    if (!holds(entry, kind, address + sizeof value - 1))
        return false;
    const uint64_t physical = entry.frame | address % isa::page_size;
    if (announcing)
        events->about_to_access(physical, site);
    if (write)
        core->guard_block(physical, sizeof value, site);
    auto *data = reinterpret_cast<void *>(address + entry.to_host);
    std::memcpy(write ? data : &value, write ? &value : data, sizeof value);
    events->accessed(address, physical, sizeof value, write, site);
    return true;
}

// Faults before any byte is written.
void prepare_store(uint64_t address, unsigned mmu_index, unsigned size, uintptr_t site)
{
    const uint64_t last_page = (address + size - 1) & ~(isa::page_size - 1);
    for (const uint64_t part : {address, std::max(address, last_page)}) {
        fill_tlb(part, Write, static_cast<int>(mmu_index), site);
        core->guard_block(tlb_entry(part, mmu_index).frame | part % isa::page_size, size, site);
    }
}

// After Unicorn made it, which left its pages in the TLB
void report_access(uint64_t address, unsigned mmu_index, unsigned size, bool write, uintptr_t site)
{
    while (size > 0) {
        const uint64_t offset = address % isa::page_size;
        const unsigned in_page = std::min<uint64_t>(size, isa::page_size - offset);
        events->accessed(address, tlb_entry(address, mmu_index).frame | offset, in_page, write,
                         site);
        address += in_page;
        size -= in_page;
    }
    exit_if_asked(site);
}

} // namespace

Cpu::Place Cpu::reach(uint64_t address, bool write, uintptr_t site)
{
    const AccessKind kind = write ? Write : Read;
    const int mmu_index = own_mmu_index();
    if (!holds(tlb_entry(address, mmu_index), kind, address))
        fill_tlb(address, kind, mmu_index, site);
    const TlbEntry &entry = tlb_entry(address, mmu_index);
    if (!holds(entry, kind, address))
        raise(isa::general_protection(0), site);
    return {entry.frame | address % isa::page_size,
            reinterpret_cast<uint8_t *>(address + entry.to_host)};
}

void Cpu::rewrites_block(uint64_t physical, uintptr_t site)
{
    const uint64_t writer = pc_of(site);
    if (!end_blocks_after(writer))
        return;
    events_.block_rewritten(writer, physical);
    cpu_restore_state_x86_64(cpu_, site, true);
    restart();
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker fixes these names
extern "C" {

// Replaces Unicorn's page walk, so that both engines apply the rules in isa/paging.hh.
bool WRAP(x86_cpu_tlb_fill)(void * /*cpu*/, uint64_t address, int /*size*/, int kind, int mmu_index,
                            bool probe, uintptr_t site)
{
    constexpr isa::Use uses[] = {isa::Use::Read, isa::Use::Write, isa::Use::Fetch};
    const bool user = mmu_index == user_mmu_index;
    const isa::State &state = events->extension_state();
    const std::optional<isa::Page> page = events->walk(address);
    const isa::Refusal fault =
        isa::check_access(state, page, {address, uses[kind], user, core->write_protect()});
    if (fault && !probe) {
        if (uses[kind] == isa::Use::Fetch)
            events->fetch_refused();
        // gdb's calls return to a breakpoint on the stack.
        if (uses[kind] == isa::Use::Fetch && address == core->pc() && core->reports_instructions())
            events->instruction_begins(address);
        const bool stack_fault = !isa::canonical(address) && kind != Fetch && site != 0 &&
                                 instruction_at(core->pc_of(site)).on_stack();
        core->raise(stack_fault ? isa::Fault{isa::Vector::StackFault} : *fault, site);
    }
    if (fault || !page)
        return false;
    const bool writes = uses[kind] == isa::Use::Write;
    if (writes && !page->dirty)
        events->set_dirty(address);
    int rights = 0;
    for (unsigned bit = 0; bit < 3; bit++)
        if (isa::permits(state, *page, uses[bit], user, core->write_protect()) &&
            (uses[bit] != isa::Use::Write || writes || page->dirty))
            rights |= 1 << bit;
    const uint64_t start = address & ~(isa::page_size - 1);
    tlb_set_page_x86_64(cpu, start, page->physical(start), rights, mmu_index,
                        1UL << page->size_bits);
    return true;
}

// Generated code calls the first pair of each size. Unicorn's own helpers call the second.
#define WRAP_ACCESSES(Value, load, store, helper_load, helper_store)                               \
    uint64_t REAL(load)(void *, uint64_t, uint32_t, uintptr_t);                                    \
    uint64_t WRAP(load)(void *, uint64_t address, uint32_t kind, uintptr_t site)                   \
    {                                                                                              \
        Value value = 0;                                                                           \
        if (!access_directly<Read>(address, kind & mmu_index_mask, value, site)) {                 \
            value = REAL(load)(env, address, kind, site);                                          \
            report_access(address, kind & mmu_index_mask, sizeof value, false, site);              \
        }                                                                                          \
        return value;                                                                              \
    }                                                                                              \
    void REAL(store)(void *, uint64_t, Value, uint32_t, uintptr_t);                                \
    void WRAP(store)(void *, uint64_t address, Value value, uint32_t kind, uintptr_t site)         \
    {                                                                                              \
        if (!access_directly<Write>(address, kind & mmu_index_mask, value, site)) {                \
            prepare_store(address, kind & mmu_index_mask, sizeof value, site);                     \
            REAL(store)(env, address, value, kind, site);                                          \
            report_access(address, kind & mmu_index_mask, sizeof value, true, site);               \
        }                                                                                          \
    }                                                                                              \
    uint64_t REAL(helper_load)(void *, uint64_t, uintptr_t);                                       \
    uint64_t WRAP(helper_load)(void *, uint64_t address, uintptr_t site)                           \
    {                                                                                              \
        const uint64_t value = REAL(helper_load)(env, address, site);                              \
        report_access(address, own_mmu_index(), sizeof(Value), false, site);                       \
        return value;                                                                              \
    }                                                                                              \
    void REAL(helper_store)(void *, uint64_t, uint64_t, uintptr_t);                                \
    void WRAP(helper_store)(void *, uint64_t address, uint64_t value, uintptr_t site)              \
    {                                                                                              \
        REAL(helper_store)(env, address, value, site);                                             \
        report_access(address, own_mmu_index(), sizeof(Value), true, site);                        \
    }

WRAP_ACCESSES(uint8_t, helper_ret_ldub_mmu, helper_ret_stb_mmu, cpu_ldub_data_ra, cpu_stb_data_ra)
WRAP_ACCESSES(uint16_t, helper_le_lduw_mmu, helper_le_stw_mmu, cpu_lduw_data_ra, cpu_stw_data_ra)
WRAP_ACCESSES(uint32_t, helper_le_ldul_mmu, helper_le_stl_mmu, cpu_ldl_data_ra, cpu_stl_data_ra)
WRAP_ACCESSES(uint64_t, helper_le_ldq_mmu, helper_le_stq_mmu, cpu_ldq_data_ra, cpu_stq_data_ra)

} // extern "C"
// NOLINTEND(bugprone-reserved-identifier)

} // namespace twz::quick
