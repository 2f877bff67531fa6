// How the persistence units of several cores keep out of each other's way. gem5's classic caches
// can lose data when a cleaning request meets another core's miss or write-back, so none does:
//   From when a buffer closes, other cores' requests for its line wait. It starts when those under
//   way have ended, and one buffer has the line at a time.
//   If another core may have the line dirty, the buffer first fetches it for writing, by the
//   ordinary protocol. The cleaning request then finds only clean copies elsewhere.
// While non-temporal stores still combine, other cores do not see them, which x86 allows.
#include <algorithm>
#include <map>

#include "gem5-ext/memory/persist_unit.hh"
#include "gem5-ext/requests.hh"

namespace twz::ext
{

PersistUnit::Peers &PersistUnit::peers_of(const gem5::System &system)
{
    static std::map<const gem5::System *, Peers> all;
    return all[&system];
}

bool PersistUnit::claimed_elsewhere(gem5::Addr line, Stage from) const
{
    return std::any_of(peers_.units.begin(), peers_.units.end(), [=](PersistUnit *unit) {
        const Buffer *buffer = unit == this ? nullptr : unit->buffer_for(line);
        return buffer != nullptr && buffer->stage >= from;
    });
}

bool PersistUnit::may_start(gem5::Addr line) const
{
    for (const PersistUnit *unit : peers_.units)
        for (const auto *lines : {&unit->passing_lines_, &unit->locked_lines_})
            if (unit != this && std::count(lines->begin(), lines->end(), line) != 0)
                return false;
    return !claimed_elsewhere(line, Stage::Fetching);
}

// A cache tells nobody when its own prefetch ends, so the unit looks again each cycle.
bool PersistUnit::awaits_prefetch(gem5::Addr line)
{
    const auto fetches = [=](const gem5::BaseCache *cache) {
        return cache->inMissQueue(line, false);
    };
    if (std::none_of(peers_.prefetching.begin(), peers_.prefetching.end(), fetches))
        return false;
    if (!look_event_.scheduled())
        schedule(look_event_, clockEdge(gem5::Cycles(1)));
    return true;
}

bool PersistUnit::admits_prefetch(gem5::Addr line)
{
    if (buffer_for(line) != nullptr || claimed_elsewhere(line, Stage::Combining))
        return false;
    if (const auto entry = peers_.unflushed.find(line); entry != peers_.unflushed.end())
        entry->second |= peer_bit_;
    return true;
}

// A cleaning request holds an MSHR until the dirty line has followed it down, and a cache whose
// MSHRs are all held lets nothing in. So one of them must stay free of such requests.
bool PersistUnit::reserve_cleaning()
{
    if (system_.isAtomicMode())
        return true;
    if (cleanings_ + 1 >= l2_.mshrs || peers_.cleanings + 1 >= l3_mshrs_)
        return false;
    cleanings_++;
    peers_.cleanings++;
    return true;
}

void PersistUnit::end_cleaning()
{
    if (cleanings_-- + 1 == l2_.mshrs)
        advance_soon();
    if (peers_.cleanings-- + 1 != l3_mshrs_)
        return;
    // The units take turns to be first.
    std::vector<PersistUnit *> order = peers_.units;
    std::rotate(order.begin(), std::find(order.begin(), order.end(), this), order.end());
    for (PersistUnit *unit : order)
        unit->advance_soon();
}

// A read counts too: a shared cache may hand a dirty line over to the reader.
void PersistUnit::note_use(const gem5::Packet &packet)
{
    if (packet.isWrite() && peers_.on_store)
        peers_.on_store(packet);
    if (!is_buffered(packet))
        note_use(packet.getBlockAddr(line_size), packet.isWrite());
}

void PersistUnit::note_use(gem5::Addr line, bool written)
{
    if (peers_.units.size() > 1 && (written || peers_.unflushed.count(line) != 0))
        peers_.unflushed[line] |= peer_bit_;
}

// Whether another core may have the line dirty
bool PersistUnit::take_unflushed(gem5::Addr line)
{
    const auto entry = peers_.unflushed.extract(line);
    return entry && entry.mapped() != peer_bit_;
}

void PersistUnit::wake_peers(gem5::Addr line)
{
    for (PersistUnit *unit : peers_.units) {
        const bool refused = unit->cpu_awaits_retry_ && unit->refused_line_ == line;
        if (unit != this && (refused || unit->buffer_for(line) != nullptr))
            unit->advance_soon();
    }
}

void PersistUnit::observe_stores(std::function<void(const gem5::Packet &)> observer)
{
    peers_.on_store = std::move(observer);
}

std::vector<gem5::Addr> PersistUnit::buffered_lines() const
{
    std::vector<gem5::Addr> lines;
    for (const PersistUnit *unit : peers_.units)
        for (const Buffer &buffer : unit->buffers_)
            lines.push_back(buffer.line);
    return lines;
}

void PersistUnit::read_line(gem5::Addr line, uint8_t *data)
{
    gem5::Packet packet(
        std::make_shared<gem5::Request>(line, line_size, 0, gem5::Request::funcRequestorId),
        gem5::MemCmd::ReadReq);
    packet.dataStatic(data);
    cache_.sendFunctional(&packet);
    for (PersistUnit *unit : peers_.units)
        unit->overlay(line, data, line_size);
}

} // namespace twz::ext
