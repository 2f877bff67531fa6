#include "gem5-ext/memory/nvm.hh"

#include <cstring>

#include "models/page_file.hh"

namespace twz::ext
{

Nvm::Channel::Channel(Nvm &owner, unsigned number)
    : QueuedResponsePort(owner.name() + ".port" + std::to_string(number), responses_),
      owner_(owner), responses_(owner, *this), retry_([this] { sendRetryReq(); }, name())
{
    responses_.disableSanityCheck(); // the controller's own queues bound it
}

gem5::Tick Nvm::Channel::recvAtomic(gem5::PacketPtr packet)
{
    if (owner_.warming_) {
        owner_.touch(packet->getAddr());
        owner_.access(packet);
        return 0;
    }
    const gem5::Tick arrival = gem5::curTick() + owner_.lead_;
    const gem5::Tick latency = owner_.serve(*packet, arrival) - arrival;
    owner_.lead_ += latency;
    return latency;
}

void Nvm::Channel::recvFunctional(gem5::PacketPtr packet)
{
    if (packet->isWrite())
        owner_.touch(packet->getAddr());
    owner_.functionalAccess(packet);
}

bool Nvm::Channel::recvTimingReq(gem5::PacketPtr packet)
{
    if (retry_.scheduled())
        return false;
    const gem5::Tick now = gem5::curTick() + owner_.lead_;
    const gem5::Tick room =
        owner_.controller_.admission(now, packet->getAddr() - owner_.start(), packet->isWrite());
    if (room > now) {
        owner_.controller_.count_stall(packet->isWrite(), room - now);
        owner_.schedule(retry_, room - owner_.lead_);
        return false;
    }
    const bool answered = packet->needsResponse();
    const gem5::Tick travel =
        std::exchange(packet->headerDelay, 0) + std::exchange(packet->payloadDelay, 0);
    const gem5::Tick done = owner_.serve(*packet, now) + travel;
    if (packet->cmd == gem5::MemCmd::WriteClean)
        owner_.unacknowledged_[packet->getAddr()] = done - travel - now;
    if (answered)
        schedTimingResp(packet, done - owner_.lead_);
    else
        finished_.reset(packet);
    return true;
}

Nvm::Nvm(const gem5::AbstractMemoryParams &params, const Extras &extras)
    : Part(params), store_(size(), extras.settings.text("image")),
      controller_(extras.settings, counters_)
{
    // gem5 would write every byte of a store that it owns into each checkpoint.
    fatal_if(!isNull(), "TwzNvm brings its own backing store, so leave `null` true");
    setBackingStore(store_.data());
    for (unsigned number = 0; number < extras.settings.number("port.connections"); number++)
        channels_.push_back(std::make_unique<Channel>(*this, number));
}

gem5::Port &Nvm::getPort(const std::string &name, gem5::PortID index)
{
    return name == "port" ? *channels_.at(index) : Part::getPort(name, index);
}

void Nvm::init()
{
    Part::init();
    for (const auto &channel : channels_)
        channel->sendRangeChange();
}

gem5::Tick Nvm::serve(gem5::Packet &packet, gem5::Tick arrival)
{
    const uint64_t offset = packet.getAddr() - start();
    gem5::Tick done = arrival;
    if (packet.isWrite() && packet.cmd != gem5::MemCmd::WritebackClean)
        done = controller_.write(arrival, offset);
    else if (packet.isRead())
        done = controller_.read(arrival, offset);
    touch(packet.getAddr()); // a line that is read may later be dirty in a cache
    access(&packet);
    return done;
}

gem5::Tick Nvm::acknowledgement_time(gem5::Addr line)
{
    const auto entry = unacknowledged_.extract(line);
    return entry ? entry.mapped() : 0;
}

void Nvm::save(const std::string &path, PersistUnit *core) const
{
    std::set<uint64_t> pages = touched_;
    if (core != nullptr)
        for (const gem5::Addr line : core->buffered_lines())
            if (range.contains(line))
                pages.insert((line - start()) / isa::page_size);
    PageFile file(path);
    std::array<uint8_t, isa::page_size> seen{};
    for (const uint64_t page : pages) {
        const uint64_t offset = page * isa::page_size;
        for (uint64_t line = 0; core != nullptr && line < isa::page_size; line += line_size)
            core->read_line(start() + offset + line, &seen[line]);
        file.add(offset, core != nullptr ? seen.data() : store_.data() + offset);
    }
    fatal_if(!file.written(), "cannot write %s: %s", path, std::strerror(errno));
}

void Nvm::track_stores(PersistUnit &core)
{
    core.observe_stores([this](const gem5::Packet &packet) {
        if (!range.contains(packet.getAddr()))
            return;
        const uint64_t offset = packet.getAddr() - start();
        for (uint64_t word = offset & ~7UL; word < offset + packet.getSize(); word += 8)
            last_store_[word] = packet.req->hasPC() ? packet.req->getPC() : 0;
    });
}

std::map<uint64_t, uint64_t> Nvm::unsaved(PersistUnit &core) const
{
    std::map<uint64_t, uint64_t> lost;
    std::array<uint8_t, line_size> seen{};
    uint64_t seen_line = ~0UL;
    for (const auto &[word, pc] : last_store_) {
        if (std::exchange(seen_line, word / line_size) != word / line_size)
            core.read_line(start() + seen_line * line_size, seen.data());
        if (std::memcmp(&seen[word % line_size], store_.data() + word, 8) != 0)
            lost[word] = pc;
    }
    return lost;
}

void Nvm::serialize(gem5::CheckpointOut & /*out*/) const
{
    save(gem5::CheckpointIn::dir() + name() + ".pages", nullptr);
}

void Nvm::unserialize(gem5::CheckpointIn &in)
{
    load(in.getCptDir() + "/" + name() + ".pages");
}

void Nvm::load(const std::string &pages)
{
    for (const uint64_t offset : load_pages(pages, store_))
        touch(start() + offset);
}

void Nvm::take_over(const std::string &pages)
{
    load(pages);
    warming_ = true;
}

void Nvm::end_warming(const std::vector<Handover::Use> &uses)
{
    gem5::Tick now = gem5::curTick();
    for (const Handover::Use &use : uses)
        now = use.written ? controller_.write(now, use.line * line_size)
                          : controller_.read(now, use.line * line_size);
    lead_ = now - gem5::curTick();
    warming_ = false;
}

} // namespace twz::ext
