// What each of a core's accesses waited for, as its persistence unit can tell. gem5 counts in a
// request how many caches it has missed.
#pragma once

#include <array>
#include <functional>

#include "mem/packet.hh"
#include "models/accounts/causes.hh"
#include "models/nvm_dimm.hh"

namespace twz::ext
{

class Waits
{
  public:
    // For a request that another core answers, or must give a line up for
    static void mark_shared(const gem5::Request &request)
    {
        while (request.getAccessDepth() < shared_depth)
            request.incAccessDepth();
    }

    explicit Waits(int levels) : levels_(levels) {}

    // `fresh` if the L1 neither has the line nor is fetching it
    void sent(const gem5::Request &request, bool fresh)
    {
        if (Note *note = note_for(request))
            note->served.missed |= fresh;
    }

    // The L1 or a write buffer would not take it. Without a cause, misses are in the way.
    void refused(const gem5::Request &request, bool store, std::optional<Cause> cause)
    {
        if (Note *note = note_for(request); note != nullptr && !store)
            note->served.wait = cause.value_or(last_miss_);
        if (store)
            stores_wait_ = {cause.value_or(last_miss_), gem5::MaxTick};
    }
    void resumed() { stores_wait_.second = std::min(stores_wait_.second, gem5::curTick()); }
    void fence_ended() { stores_wait_ = {Cause::Fences, gem5::curTick()}; }

    // `skipped` counts the caches above the one that it was sent to.
    void answered(const gem5::Packet &packet, bool in_nvm, int skipped = 0)
    {
        const gem5::Request &request = *packet.req;
        const int depth = request.getAccessDepth() + skipped;
        if (depth == 0)
            return;
        Cause source = depth >= shared_depth ? Cause::OtherCores
                       : depth >= levels_    ? (in_nvm ? Cause::Nvm : Cause::Dram)
                       : depth == 1          ? Cause::L2
                                             : Cause::L3;
        // One that joined another's miss went no further itself.
        const gem5::Addr line = packet.getAddr() / line_size;
        Arrival &arrival = arrivals_[line % arrivals_.size()];
        if (arrival.line == line && arrival.time > request.time() && depth < levels_)
            source = std::max(source, arrival.source);
        arrival = {line, gem5::curTick(), last_miss_ = source};
        if (Note *note = note_for(request)) {
            note->served = {source, note->served.missed || depth >= shared_depth};
            if (packet.isWrite())
                stores_wait_ = {source, gem5::curTick()};
            if (packet.isWrite() && on_store)
                on_store(note->number, note->served);
        }
    }

    Served of_load(gem5::InstSeqNum number) const
    {
        const Note &note = notes_[number % notes_.size()];
        return note.number == number ? note.served : Served{};
    }

    // What has held stores up since then
    Cause of_stores(gem5::Tick since) const
    {
        return stores_wait_.second >= since ? stores_wait_.first : Cause::L1;
    }

    // For one that missed, which is answered after it has retired
    std::function<void(gem5::InstSeqNum, Served)> on_store;

  private:
    static constexpr int shared_depth = 16;

    struct Note {
        gem5::InstSeqNum number = 0;
        Served served;
    };

    struct Arrival {
        gem5::Addr line = 0;
        gem5::Tick time = 0;
        Cause source = Cause::L1;
    };

    Note *note_for(const gem5::Request &request)
    {
        if (!request.hasInstSeqNum())
            return nullptr;
        Note &note = notes_[request.getReqInstSeqNum() % notes_.size()];
        if (note.number != request.getReqInstSeqNum())
            note = {request.getReqInstSeqNum(), {}};
        return &note;
    }

    int levels_;
    Cause last_miss_ = Cause::L2;
    std::pair<Cause, gem5::Tick> stores_wait_{Cause::L1, 0};
    std::array<Note, 16384> notes_{}; // more than any window holds
    std::array<Arrival, 509> arrivals_{};
};

} // namespace twz::ext
