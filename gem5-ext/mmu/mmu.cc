#include "gem5-ext/mmu/mmu.hh"

#include "arch/x86/regs/misc.hh"
#include "cpu/thread_context.hh"
#include "mem/packet_access.hh"
#include "sim/system.hh"

namespace twz::ext
{

Mmu::WalkPort::WalkPort(Mmu &owner)
    : QueuedRequestPort(owner.name() + ".port", requests_, snoop_responses_), owner_(owner),
      requests_(owner, *this), snoop_responses_(owner, *this)
{
}

bool Mmu::WalkPort::recvTimingResp(gem5::PacketPtr packet)
{
    owner_.entry_arrived(packet);
    return true;
}

Mmu::Mmu(const gem5::ClockedObjectParams &params, const Extras &extras)
    : Part(params), instruction_("itlb", extras.settings, counters_),
      data_("dtlb", extras.settings, counters_), second_("stlb", extras.settings, counters_),
      paging_(extras.settings), second_latency_(extras.settings.number("stlb.latency")),
      idle_walkers_(extras.settings.number("tlb.walkers")), port_(*this),
      requestor_(extras.object<gem5::System>("system").getRequestorId(this)),
      walks_(counters_.add("tlb.walks", Unit::Count, "page walks")),
      miss_cycles_(counters_.add("tlb.miss_cycles", Unit::Cycles, "summed latency of TLB misses"))
{
}

gem5::Port &Mmu::getPort(const std::string &name, gem5::PortID index)
{
    return name == "port" ? port_ : Part::getPort(name, index);
}

gem5::DrainState Mmu::drain()
{
    return outstanding_ == 0 ? gem5::DrainState::Drained : gem5::DrainState::Draining;
}

isa::Walk Mmu::new_walk(const Lookup &lookup)
{
    return {lookup.thread->readMiscRegNoEffect(gem5::X86ISA::misc_reg::Cr3), lookup.address};
}

gem5::PacketPtr Mmu::entry_read(const isa::Walk &walk) const
{
    gem5::PacketPtr packet = gem5::Packet::createRead(std::make_shared<gem5::Request>(
        walk.entry_address(), sizeof(uint64_t), gem5::Request::PHYSICAL, requestor_));
    packet->allocate();
    return packet;
}

void Mmu::consume_now(isa::Walk &walk, bool functional)
{
    const std::unique_ptr<gem5::Packet> packet(entry_read(walk));
    if (functional)
        port_.sendFunctional(packet.get());
    else
        port_.sendAtomic(packet.get());
    walk.consume(packet->getLE<uint64_t>());
}

isa::Walk Mmu::walk_now(const Lookup &lookup, bool functional)
{
    isa::Walk walk = new_walk(lookup);
    while (!walk.done())
        consume_now(walk, functional);
    return walk;
}

Mmu::Found Mmu::walk_functional(const Lookup &lookup)
{
    return walk_now(lookup, true).result();
}

void Mmu::set_dirty(const Lookup &lookup, isa::Page page)
{
    const isa::Walk walk = walk_now(lookup, true);
    if (const Found fresh = walk.result(); fresh && fresh->writable && !fresh->dirty) {
        const std::unique_ptr<gem5::Packet> read(entry_read(walk));
        port_.sendFunctional(read.get());
        uint8_t low_bits = read->getLE<uint64_t>() | isa::dirty_bit;
        gem5::Packet write(std::make_shared<gem5::Request>(walk.entry_address(), sizeof low_bits,
                                                           gem5::Request::PHYSICAL, requestor_),
                           gem5::MemCmd::WriteReq);
        write.dataStatic(&low_bits);
        port_.sendFunctional(&write);
    }
    page.dirty = true;
    remember(lookup, page);
}

Mmu::Found Mmu::peek(const Lookup &lookup)
{
    const Found page = tlb(lookup).find(lookup.address);
    return page ? page : walk_functional(lookup);
}

void Mmu::remember(const Lookup &lookup, const Found &page)
{
    if (page) {
        second_.insert(lookup.address, *page);
        tlb(lookup).insert(lookup.address, *page);
    }
}

Mmu::Found Mmu::miss_atomic(const Lookup &lookup)
{
    Found page = second_.lookup(lookup.address);
    if (!page) {
        walks_++;
        page = walk_now(lookup, false).result();
    }
    remember(lookup, page);
    return page;
}

void Mmu::miss_timing(const Lookup &lookup, std::function<bool()> abandoned,
                      std::function<void(const Found &)> finish)
{
    auto *miss = new Miss;
    miss->lookup = lookup;
    miss->abandoned = std::move(abandoned);
    miss->finish = std::move(finish);
    miss->started = gem5::curTick();
    outstanding_++;
    schedule(new gem5::EventFunctionWrapper([this, miss] { second_level(miss); }, "stlb", true),
             clockEdge(second_.present() ? second_latency_ : gem5::Cycles(0)));
}

void Mmu::second_level(Miss *miss)
{
    if (const Found page = second_.lookup(miss->lookup.address)) {
        complete(miss, page);
    } else {
        waiting_.push_back(miss);
        start_walks();
    }
}

void Mmu::start_walks()
{
    while (idle_walkers_ > 0 && !waiting_.empty()) {
        Miss *miss = waiting_.front();
        waiting_.pop_front();
        // An earlier walk may have brought the page meanwhile.
        const Found page = tlb(miss->lookup).find(miss->lookup.address);
        if (page || miss->abandoned()) {
            complete(miss, page);
        } else {
            idle_walkers_--;
            begin_walk(miss);
        }
    }
}

void Mmu::begin_walk(Miss *miss)
{
    walks_++;
    miss->walk = new_walk(miss->lookup);
    miss->flushes = flushes_;
    for (unsigned spared = paging_.known(miss->lookup.address); spared > 0; spared--) {
        isa::Walk further = miss->walk;
        consume_now(further, true);
        if (!further.done())
            miss->walk = further;
    }
    read_entry(miss);
}

void Mmu::read_entry(Miss *miss)
{
    gem5::PacketPtr packet = entry_read(miss->walk);
    packet->pushSenderState(miss);
    port_.schedTimingReq(packet, gem5::curTick());
}

void Mmu::entry_arrived(gem5::PacketPtr packet)
{
    auto *miss = gem5::safe_cast<Miss *>(packet->popSenderState());
    miss->walk.consume(packet->getLE<uint64_t>());
    delete packet;
    if (!miss->walk.done()) {
        paging_.passed(miss->lookup.address, miss->walk.level() - 1);
        read_entry(miss);
        return;
    }
    idle_walkers_++;
    if (miss->flushes == flushes_ || miss->abandoned()) {
        complete(miss, miss->flushes == flushes_ ? miss->walk.result() : std::nullopt);
    } else {
        waiting_.push_front(miss); // what it read may be stale
    }
    start_walks();
}

void Mmu::complete(Miss *miss, const Found &page)
{
    const std::unique_ptr<Miss> owned(miss);
    remember(miss->lookup, page);
    miss_cycles_ += ticksToCycles(gem5::curTick() - miss->started);
    miss->finish(page);
    if (--outstanding_ == 0 && drainState() == gem5::DrainState::Draining)
        signalDrainDone();
}

// From the page tables as they are now, so that no entry can be stale
void Mmu::warm(gem5::ThreadContext &thread, const Handover::Core &from)
{
    for (const auto &[tlb, addresses] :
         {std::pair(&second_, &from.stlb), std::pair(&data_, &from.dtlb),
          std::pair(&instruction_, &from.itlb)}) {
        for (const uint64_t address : *addresses) {
            isa::Walk walk = new_walk({&thread, address, false});
            for (consume_now(walk, true); !walk.done(); consume_now(walk, true))
                paging_.passed(address, walk.level() - 1);
            if (const Found page = walk.result())
                tlb->insert(address, *page);
        }
    }
}

void Mmu::invalidate(uint64_t address)
{
    paging_.flush();
    flushes_++;
    for (twz::Tlb *each : {&instruction_, &data_, &second_})
        each->invalidate(address);
}

void Mmu::flush(bool global_too)
{
    paging_.flush();
    flushes_++;
    for (twz::Tlb *each : {&instruction_, &data_, &second_})
        each->flush(global_too);
}

} // namespace twz::ext
