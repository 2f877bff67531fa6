#include "quick-engine/timing/memory_unit.hh"

namespace twz::quick
{
namespace
{

constexpr Cycle forwarding_latency = 2;
constexpr uint64_t stores_between_clearings = 250'000;

} // namespace

MemoryUnit::MemoryUnit(Caches &caches, Mmu &mmu, const Settings &settings, Counters &counters)
    : caches_(caches), mmu_(mmu), write_buffers_(caches, settings, counters),
      load_entries_(settings.number("cpu.load_queue")),
      store_entries_(settings.number("cpu.store_queue")),
      calibrated_(settings.text("cpu.microcode") == "calibrated"),
      store_ports_(std::min(settings.number("cpu.store_ports"), store_entries_)),
      loads_(load_entries_), stores_(store_entries_)
{
}

void MemoryUnit::join(uint64_t store_pc, uint64_t load_pc)
{
    uint16_t &store = set_of(store_pc);
    uint16_t &load = set_of(load_pc);
    if (store == 0 && load == 0)
        store = load = 1 + (load_pc ^ load_pc / sets) % sets;
    else
        store = load = store == 0 || load == 0 ? store + load : std::min(store, load);
}

MemoryUnit::Loaded MemoryUnit::load(Cycle issue, Cycle retired, uint64_t pc, const Access &access)
{
    const uint64_t end = access.physical + access.size;
    for (uint64_t number = bucket(access.physical); stores_.count() - number < store_entries_;) {
        const Store &store = stores_.ago(stores_.count() - number + 1);
        if (store.sent <= issue)
            break;
        number = store.earlier;
        if (store.physical / granule != access.physical / granule)
            continue;
        const bool overlaps = store.physical < end && access.physical < store.end;
        if (calibrated_ && overlaps && store.executed > issue + 1) {
            if (store.addressed > issue + 1 && !aliases_.waits(pc)) {
                aliases_.went_wrong(pc);
                return {store.executed, true};
            }
            issue = store.executed;
        } else if (!calibrated_ && store.executed > issue + 1) {
            join(store.pc, pc);
            return {store.executed, true};
        }
        if (overlaps)
            aliases_.executed(pc, true);
        if (store.physical <= access.physical && end <= store.end)
            return {issue + forwarding_latency, false};
        if (overlaps)
            issue = store.sent + 1; // it has only a part of the bytes
    }
    aliases_.executed(pc, false);
    const uint64_t line = access.physical / line_size;
    if (caches_.still_had(line, std::max(issue, retired), stores_done_))
        return {issue + hit_latency(), false};
    return {caches_.load(line_free(issue, line), pc, access.physical, served), false};
}

Cycle MemoryUnit::early_load(Cycle issue, const Access &access)
{
    const uint64_t line = access.physical / line_size;
    return caches_.access_data(write_buffers_.line_free(translate(issue, access), line), line,
                               false);
}

[[gnu::noinline]] Cycle MemoryUnit::prefetch(Cycle issue, const Access &access)
{
    const uint64_t line = access.physical / line_size;
    issue = caches_.l1d.unblocked(write_buffers_.line_free(issue, line));
    caches_.access_data(issue, line, false);
    return issue + 2;
}

[[gnu::noinline]] Cycle MemoryUnit::locked_load(Cycle issue, const Access &access)
{
    const uint64_t line = access.physical / line_size;
    return caches_.demand(line_free(issue, line), line, true, served);
}

Cycle MemoryUnit::write(Cycle sent, const Access &access)
{
    const uint64_t line = access.physical / line_size;
    if (access.transfer == Transfer::Store)
        return caches_.demand(line_free(sent, line) - 1, line, true, served);
    const bool flush = access.transfer != Transfer::NonTemporalStore;
    served.wait = flush ? Cause::Fences : caches_.memory.kind_of(line);
    return write_buffers_.accept(sent, access) + 1;
}

// gem5's own core sends a store when the last is answered, and the calibrated one once it has hit.
void MemoryUnit::note_done(const Store &store)
{
    stores_done_ = std::max(stores_done_, store.done);
    visible_ = calibrated_ && store.done < store.sent + hit_latency() ? store.sent : store.done;
}

// Stores leave in order after they retire. Behind a miss, they fetch their lines side by side.
void MemoryUnit::store(Cycle addressed, Cycle executed, Cycle retired, uint64_t pc,
                       const Access *access)
{
    if (!calibrated_) {
        if (stores_.count() % stores_between_clearings == 0)
            set_by_pc_.fill(0);
        set_ready_[set_of(pc)] = set_of(pc) != 0 ? executed : 0;
    }
    addresses_known_ = std::max(addresses_known_, addressed);
    Store store{0, 0, pc, 0, addressed, executed, next_send(retired), 0};
    if (calibrated_ && visible_ > retired + hit_latency() && access != nullptr &&
        access->transfer == Transfer::Store)
        caches_.expect_store(retired + 2, access->physical / line_size);
    store.done = access != nullptr ? write(store.sent, *access) : store.sent + hit_latency() - 1;
    if (access != nullptr) {
        store.wait = served.wait;
        store.physical = access->physical;
        store.end = store.physical + (access->transfer < Transfer::WriteBack ? access->size : 0);
        store.earlier = std::exchange(bucket(store.physical), stores_.count() + 1);
    }
    stores_.push(store);
    note_done(store);
}

[[gnu::noinline]] void MemoryUnit::store_rest(const Access &access)
{
    Store &store = stores_.newest();
    store.done = std::max(store.done, write(store.sent + 1, access));
    note_done(store);
}

void MemoryUnit::await_durable(Cycle retired)
{
    const Cycle sent = next_send(retired);
    stores_.push({0, 0, 0, 0, 0, 0, sent, visible_ = durable(sent) + 1, Cause::Fences});
    stores_done_ = std::max(stores_done_, visible_);
}

} // namespace twz::quick
