#include "gem5-ext/memory/persist_unit.hh"

#include <algorithm>

#include "gem5-ext/memory/nvm.hh"
#include "gem5-ext/requests.hh"
#include "mem/packet_access.hh"

namespace twz::ext
{
namespace
{

using gem5::Request;

bool is_fence(const gem5::Packet &packet)
{
    return packet.getAddr() == fence_address;
}

gem5::Addr line_of(const gem5::Packet &packet)
{
    return packet.getBlockAddr(line_size);
}

template <class Item>
void erase(std::vector<Item> &items, Item item)
{
    items.erase(std::remove(items.begin(), items.end(), item), items.end());
}

} // namespace

PersistUnit::PersistUnit(const gem5::ClockedObjectParams &params, const Extras &extras)
    : Part(params), waits(extras.settings.number("l3.size") != 0 ? 3 : 2), cpu_(*this),
      cache_(*this), l2_port_(*this), l1_(*this, "l1d", extras, counters_),
      l2_(*this, "l2", extras, counters_), system_(extras.object<gem5::System>("system")),
      peers_(peers_of(system_)), peer_bit_(1UL << peers_.units.size() % 64),
      nvm_(extras.objects.count("nvm") != 0 ? &extras.object<Nvm>("nvm") : nullptr),
      requestor_(system_.getRequestorId(this)),
      prefetcher_(system_.getRequestorId(this, "prefetch")),
      buffer_limit_(extras.settings.number("cpu.write_buffers")),
      write_limit_(extras.settings.number("cpu.writes_in_flight")),
      ownership_latency_(extras.settings.number("cpu.ownership_latency")),
      l3_mshrs_(extras.settings.number("l3.size") != 0 ? extras.settings.number("l3.mshrs")
                                                       : UINT64_MAX),
      answer_event_([this] { send_answers(); }, name() + ".answer"),
      advance_event_([this] { advance(); }, name() + ".advance"),
      look_event_([this] { advance(); }, name() + ".look"),
      flushes_(counters_.add("persist.flushes", Unit::Count, "clwb, clflushopt and clflush")),
      non_temporal_lines_(counters_.add("persist.non_temporal_lines", Unit::Count,
                                        "lines that non-temporal stores combined into")),
      fence_cycles_(
          counters_.add("persist.fence_cycles", Unit::Cycles, "time that fences waited for those"))
{
    fatal_if(system_.cacheLineSize() != line_size, "twzsim needs 64-byte cache lines");
    peers_.units.push_back(this);
    fatal_if(peers_.units.size() > 64, "a system can have at most 64 persistence units");
}

gem5::Port &PersistUnit::getPort(const std::string &name, gem5::PortID index)
{
    if (name == "cpu_side")
        return cpu_;
    if (name == "l2_side")
        return l2_port_;
    return name == "mem_side" ? cache_ : Part::getPort(name, index);
}

gem5::DrainState PersistUnit::drain()
{
    if (idle())
        return gem5::DrainState::Drained;
    close_all();
    advance_soon();
    return gem5::DrainState::Draining;
}

PersistUnit::Buffer *PersistUnit::buffer_for(gem5::Addr line)
{
    const auto found = std::find_if(buffers_.begin(), buffers_.end(),
                                    [=](const Buffer &buffer) { return buffer.line == line; });
    return found == buffers_.end() ? nullptr : &*found;
}

gem5::PacketPtr PersistUnit::own_packet(Buffer &buffer, gem5::Addr address, unsigned size,
                                        Request::FlagsType flags)
{
    gem5::PacketPtr packet =
        gem5::Packet::createWrite(std::make_shared<Request>(address, size, flags, requestor_));
    packet->allocate();
    buffer.outstanding++;
    outgoing_.push_back(packet);
    return packet;
}

void PersistUnit::clean(Buffer &buffer, bool invalidate)
{
    buffer.stage = Stage::Waiting;
    buffer.invalidate = invalidate;
    start(buffer);
}

void PersistUnit::start(Buffer &buffer)
{
    if (!may_start(buffer.line) || awaits_prefetch(buffer.line) || !reserve_cleaning())
        return;
    if (!take_unflushed(buffer.line)) {
        send_clean(buffer);
        return;
    }
    // Swapping 0 for 0 makes the line this core's alone, and changes nothing.
    buffer.stage = Stage::Fetching;
    gem5::PacketPtr swap =
        own_packet(buffer, buffer.line, sizeof(uint64_t), Request::MEM_SWAP_COND);
    swap->req->setExtraData(0);
    swap->setLE<uint64_t>(0);
}

void PersistUnit::send_clean(Buffer &buffer)
{
    const Request::FlagsType invalidate =
        buffer.invalidate ? Request::FlagsType{Request::INVALIDATE} : 0;
    buffer.stage = Stage::Cleaning;
    own_packet(buffer, buffer.line, line_size, Request::CLEAN | Request::DST_POC | invalidate);
}

// One write for each run of bytes, because functional accesses cannot see into a masked one.
void PersistUnit::write(Buffer &buffer)
{
    buffer.stage = Stage::Writing;
    for (unsigned start = 0, end = 0; start < line_size; start = end + 1) {
        for (end = start; end < line_size && (buffer.written >> end & 1) != 0;)
            end++;
        if (end > start)
            own_packet(buffer, buffer.line + start, end - start, Request::UNCACHEABLE)
                ->setData(&buffer.data[start]);
    }
}

void PersistUnit::close_all()
{
    for (Buffer &buffer : buffers_)
        if (buffer.stage == Stage::Combining)
            clean(buffer, true);
}

// Whether the packet can be taken now. If not, this starts what it must wait for.
bool PersistUnit::make_way(const gem5::Packet &packet)
{
    if (packet.req->isLockedRMW() && packet.isRead() && !buffers_.empty()) {
        close_all();
        return false;
    }
    // A lock across two lines takes them in order, or two cores could each hold one for ever.
    if (packet.req->isLockedRMW() && packet.isRead() && !locked_lines_.empty() &&
        std::count(passing_lines_.begin(), passing_lines_.end(), locked_lines_.front()) != 0)
        return false;
    if (Buffer *own = buffer_for(line_of(packet))) {
        if (own->stage == Stage::Combining && packet.isWrite() && is_buffered(packet))
            return true;
        if (own->stage == Stage::Combining)
            clean(*own, true);
        return false;
    }
    if (!is_buffered(packet)) // a flush elsewhere waits for the second half of a locked operation
        return (packet.req->isLockedRMW() && packet.isWrite()) ||
               !claimed_elsewhere(line_of(packet), Stage::Waiting);
    if (buffers_.size() == buffer_limit_) {
        if (buffers_.front().stage == Stage::Combining)
            clean(buffers_.front(), true);
        return false;
    }
    return std::count(passing_lines_.begin(), passing_lines_.end(), line_of(packet)) == 0;
}

void PersistUnit::absorb(const gem5::Packet &packet)
{
    Buffer *buffer = buffer_for(line_of(packet));
    if (buffer == nullptr) {
        buffer = &buffers_.emplace_back(Buffer{line_of(packet), Stage::Combining});
        buffer->unowned = packet.isWrite() && l2_.cache != nullptr && l1_.cache != nullptr &&
                          !l1_.has(buffer->line) && !l2_.has(buffer->line);
        (packet.isWrite() ? non_temporal_lines_ : flushes_)++;
    }
    if (!packet.isWrite()) {
        clean(*buffer, packet.req->isCacheInvalidate());
        return;
    }
    const unsigned offset = packet.getOffset(line_size);
    packet.writeData(&buffer->data[offset]);
    buffer->written |= gem5::mask(packet.getSize()) << offset;
    if (buffer->written == ~0UL)
        clean(*buffer, true);
}

void PersistUnit::own_response(gem5::PacketPtr packet)
{
    Buffer &buffer = *buffer_for(line_of(*packet));
    delete packet;
    if (--buffer.outstanding != 0)
        return;
    if (buffer.stage == Stage::Fetching) {
        send_clean(buffer);
    } else if (buffer.stage == Stage::Cleaning && buffer.written != 0) {
        buffer.stage = Stage::Cleaned;
    } else {
        wake_peers(buffer.line);
        buffers_.remove_if([&](const Buffer &each) { return &each == &buffer; });
    }
}

// The memory bus answers a flush as the controller takes the line, before the controller could.
void PersistUnit::own_response_arrived(gem5::PacketPtr packet)
{
    if (packet->req->isCacheClean())
        end_cleaning();
    const bool flush = packet->req->isCacheClean() && nvm_ != nullptr;
    const bool asks = packet->req->isCacheClean() && buffer_for(line_of(*packet))->unowned;
    const auto finish = [this, packet] {
        own_response(packet);
        advance();
    };
    schedule(new gem5::EventFunctionWrapper(finish, "acknowledge", true),
             gem5::curTick() + (flush ? nvm_->acknowledgement_time(packet->getAddr()) : 0) +
                 (asks ? ownership_latency_ : 0));
}

// Later, so that a retry never reaches the CPU inside its own call.
void PersistUnit::advance_soon()
{
    if (!advance_event_.scheduled())
        schedule(advance_event_, gem5::curTick());
}

void PersistUnit::advance()
{
    for (Buffer &buffer : buffers_)
        if (buffer.stage == Stage::Waiting)
            start(buffer);
    for (bool moved = true; moved;) {
        uint64_t writing = 0;
        for (const Buffer &buffer : buffers_)
            writing += buffer.stage == Stage::Writing ? 1 : 0;
        for (Buffer &buffer : buffers_)
            if (buffer.stage == Stage::Cleaned && writing++ < write_limit_)
                write(buffer);
        moved = !outgoing_.empty() && !cache_busy_;
        if (moved && system_.isAtomicMode()) {
            cache_.sendAtomic(outgoing_.front());
            own_response(outgoing_.front());
        } else if (moved) {
            cache_busy_ = !cache_.sendTimingReq(outgoing_.front());
        }
        if (moved && !cache_busy_)
            outgoing_.pop_front();
    }
    if (fence_ != nullptr && buffers_.empty()) {
        fence_cycles_ += ticksToCycles(gem5::curTick() - fence_since_);
        waits.fence_ended();
        answer(std::exchange(fence_, nullptr));
    }
    if (!cache_busy_ && std::exchange(cpu_awaits_retry_, false)) {
        waits.resumed();
        cpu_.sendRetryReq();
    }
    if (drainState() == gem5::DrainState::Draining && idle())
        signalDrainDone();
}

bool PersistUnit::in_nvm(const gem5::Packet &packet) const
{
    return nvm_ != nullptr && nvm_->getAddrRange().contains(packet.getAddr());
}

std::optional<Cause> PersistUnit::obstacle(const gem5::Packet &packet) const
{
    if (is_buffered(packet) && packet.isWrite())
        return in_nvm(packet) ? Cause::Nvm : Cause::Dram;
    return cache_busy_ && !is_buffered(packet) ? std::nullopt : std::optional(Cause::Fences);
}

bool PersistUnit::pass(gem5::PacketPtr packet)
{
    const gem5::Addr line = line_of(*packet);
    const gem5::MemCmd command = packet->cmd;
    const bool misses = l1_.cache != nullptr && !packet->req->isUncacheable() && !l1_.has(line);
    const bool present = l1_.cache != nullptr && l1_.cache->inCache(line, false);
    cache_busy_ = cache_busy_ || !cache_.sendTimingReq(packet);
    if (cache_busy_)
        return false;
    passing_lines_.push_back(line);
    if (command.isWrite() && !packet->isResponse()) // a cache makes a hit its own answer at once
        missed_stores_.push_back(packet);
    waits.sent(*packet->req, misses);
    if (peers_.units.size() > 1 && present && command.needsWritable() && !packet->isResponse())
        Waits::mark_shared(*packet->req);
    if (misses)
        note_miss(line);
    if (command == gem5::MemCmd::LockedRMWReadReq)
        locked_lines_.push_back(line);
    if (command == gem5::MemCmd::LockedRMWWriteReq)
        erase(locked_lines_, line);
    return true;
}

void PersistUnit::passed(gem5::Addr line)
{
    passing_lines_.erase(std::find(passing_lines_.begin(), passing_lines_.end(), line));
    wake_peers(line);
    if (cpu_awaits_retry_ || drainState() == gem5::DrainState::Draining)
        advance_soon();
}

bool PersistUnit::request(gem5::PacketPtr packet)
{
    const bool ours = is_fence(*packet) || is_buffered(*packet);
    bool taken = is_fence(*packet) || make_way(*packet);
    if (taken && !is_fence(*packet))
        note_use(*packet);
    if (taken && !ours) {
        const gem5::RequestPtr request = packet->req;
        const bool loads = packet->cmd == gem5::MemCmd::ReadReq && !request->isUncacheable();
        taken = packet->cmd.isSWPrefetch() ? prefetch(packet) : pass(packet);
        if (taken && loads && l1_.prefetcher)
            l1_.prefetcher->observe(request->hasPC() ? request->getPC() : 0, request->getPaddr(),
                                    l1_);
    } else if (taken && is_fence(*packet)) {
        close_all();
        fence_ = packet;
        fence_since_ = gem5::curTick();
    } else if (taken) {
        absorb(*packet);
        answer(packet);
    }
    if (!taken) {
        waits.refused(*packet->req, !packet->isRead(), obstacle(*packet));
        cpu_awaits_retry_ = true;
        refused_line_ = line_of(*packet);
    }
    if (drainState() == gem5::DrainState::Draining)
        close_all();
    if (!outgoing_.empty() || fence_ != nullptr)
        advance_soon();
    return taken;
}

bool PersistUnit::response(gem5::PacketPtr packet)
{
    if (packet->req->requestorId() == requestor_) {
        own_response_arrived(packet);
        return true;
    }
    const gem5::Addr line = line_of(*packet);
    if (!cpu_busy_ || packet->req->requestorId() == prefetcher_)
        waits.answered(*packet, in_nvm(*packet));
    if (packet->req->requestorId() == prefetcher_) {
        delete packet;
    } else if (cpu_busy_ || !cpu_.sendTimingResp(packet)) {
        cpu_busy_ = cache_awaits_retry_ = true;
        return false;
    } else {
        erase(missed_stores_, packet);
    }
    erase(l1_.awaited, line);
    erase(l2_.awaited, line);
    passed(line);
    return true;
}

void PersistUnit::answer(gem5::PacketPtr packet)
{
    packet->makeResponse();
    answers_.push_back(packet);
    if (!answer_event_.scheduled())
        schedule(answer_event_, clockEdge(gem5::Cycles(1)));
}

void PersistUnit::send_answers()
{
    while (!answers_.empty() && !cpu_busy_) {
        cpu_busy_ = !cpu_.sendTimingResp(answers_.front());
        if (!cpu_busy_)
            answers_.pop_front();
    }
    if (drainState() == gem5::DrainState::Draining && idle())
        signalDrainDone();
}

void PersistUnit::cpu_ready()
{
    cpu_busy_ = false;
    send_answers();
    if (!cpu_busy_ && std::exchange(cache_awaits_retry_, false))
        cache_.sendRetryResp();
}

void PersistUnit::cache_ready()
{
    cache_busy_ = false;
    advance();
}

gem5::Tick PersistUnit::atomic(gem5::PacketPtr packet)
{
    if (is_fence(*packet))
        close_all();
    else
        make_way(*packet);
    advance(); // in atomic mode this finishes all that the packet had to wait for
    if (!is_fence(*packet))
        note_use(*packet);
    if (!is_fence(*packet) && !is_buffered(*packet))
        return cache_.sendAtomic(packet);
    if (!is_fence(*packet))
        absorb(*packet);
    advance();
    packet->makeResponse();
    return clockPeriod();
}

void PersistUnit::overlay(gem5::Addr address, uint8_t *data, unsigned size)
{
    const unsigned offset = address % line_size;
    const Buffer *buffer = buffer_for(address - offset);
    for (unsigned i = 0; buffer != nullptr && i < size; i++)
        if ((buffer->written >> (offset + i) & 1) != 0)
            data[i] = buffer->data[offset + i];
}

// gem5 splits these at line boundaries.
void PersistUnit::functional(gem5::PacketPtr packet)
{
    const bool read = packet->isRead();
    if (Buffer *buffer = buffer_for(line_of(*packet)); buffer != nullptr && !read)
        packet->writeData(&buffer->data[packet->getOffset(line_size)]);
    cache_.sendFunctional(packet);
    if (read)
        overlay(packet->getAddr(), packet->getPtr<uint8_t>(), packet->getSize());
}

} // namespace twz::ext
