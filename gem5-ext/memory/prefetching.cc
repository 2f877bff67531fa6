// Prefetches are plain reads that nothing waits for. gem5's own are answered at once, or made
// inside a cache, so no persistence unit would know that they are under way.
#include <algorithm>

#include "gem5-ext/memory/persist_unit.hh"
#include "gem5-ext/requests.hh"

namespace twz::ext
{

PersistUnit::Level::Level(PersistUnit &unit, const std::string &name, const Extras &extras,
                          Counters &counters)
    : owner(unit),
      cache(extras.objects.count(name) != 0 ? &extras.object<gem5::BaseCache>(name) : nullptr),
      prefetcher(cache != nullptr ? make_prefetcher(extras.settings.text(name + ".prefetcher"))
                                  : nullptr),
      mshrs(extras.settings.number(name + ".mshrs")),
      prefetches(counters.add(name + ".prefetches", Unit::Count, "lines that hardware prefetched"))
{
}

bool PersistUnit::Level::has(gem5::Addr line) const
{
    return cache->inCache(line, false) || cache->inMissQueue(line, false) ||
           std::count(awaited.begin(), awaited.end(), line) != 0;
}

gem5::PacketPtr PersistUnit::prefetch_packet(gem5::Addr address) const
{
    gem5::PacketPtr read =
        gem5::Packet::createRead(std::make_shared<gem5::Request>(address, 1, 0, prefetcher_));
    read->allocate();
    return read;
}

// The program's own
bool PersistUnit::prefetch(gem5::PacketPtr packet)
{
    if (packet->req->isUncacheable())
        return pass(packet);
    gem5::PacketPtr read = prefetch_packet(packet->getAddr());
    if (!pass(read)) {
        delete read;
        return false;
    }
    answer(packet);
    return true;
}

void PersistUnit::note_miss(gem5::Addr line)
{
    l1_.awaited.push_back(line);
    if (!l2_.prefetcher)
        return;
    if (!l2_.has(line))
        l2_.awaited.push_back(line);
    l2_.prefetcher->observe(0, line, l2_);
}

// It never takes the last MSHR, since gem5's caches then refuse even hits.
bool PersistUnit::prefetch_into(Level &level, gem5::Addr physical)
{
    const gem5::Addr line = physical - physical % line_size;
    if (l1_.has(line) || level.has(line) || buffer_for(line) != nullptr ||
        claimed_elsewhere(line, Stage::Waiting) || drainState() != gem5::DrainState::Running)
        return true;
    const bool first_level = &level == &l1_;
    if (level.awaited.size() + buffers_.size() + 1 >= level.mshrs ||
        (first_level && (cache_busy_ || level.cache->isBlocked())))
        return false;
    gem5::PacketPtr read = prefetch_packet(line);
    note_use(*read);
    if (!first_level) {
        level.awaited.push_back(line);
        passing_lines_.push_back(line);
        l2_port_.schedTimingReq(read, gem5::curTick());
    } else if (!pass(read)) {
        delete read;
        return false;
    }
    level.prefetches++;
    return true;
}

bool PersistUnit::expect_store(const gem5::Request &request)
{
    if (l1_.cache == nullptr || internal(request) || special(request) || request.isUncacheable() ||
        request.isCacheMaintenance())
        return true;
    return prefetch_into(l1_, request.getPaddr());
}

bool PersistUnit::l2_response(gem5::PacketPtr packet)
{
    const gem5::Addr line = packet->getAddr();
    waits.answered(*packet, in_nvm(*packet), 1);
    delete packet;
    l2_.awaited.erase(std::remove(l2_.awaited.begin(), l2_.awaited.end(), line), l2_.awaited.end());
    passed(line);
    return true;
}

} // namespace twz::ext
