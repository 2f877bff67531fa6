// The TLBs that hold ep, and a timed page walker. gem5's own entries drop that bit, and its walker
// cannot be overridden.
#pragma once

#include <deque>
#include <functional>

#include "gem5-ext/part.hh"
#include "mem/qport.hh"
#include "models/handover.hh"
#include "models/paging_caches.hh"
#include "models/tlb.hh"
#include "params/ClockedObject.hh"
#include "sim/clocked_object.hh"

namespace twz::ext
{

class Mmu : public Part<gem5::ClockedObject>
{
  public:
    using Found = std::optional<isa::Page>;

    struct Lookup {
        gem5::ThreadContext *thread;
        uint64_t address;
        bool fetch;
    };

    Mmu(const gem5::ClockedObjectParams &params, const Extras &extras);

    Found first_level(const Lookup &lookup) { return tlb(lookup).lookup(lookup.address); }
    // After a first-level miss
    Found miss_atomic(const Lookup &lookup);
    void miss_timing(const Lookup &lookup, std::function<bool()> abandoned,
                     std::function<void(const Found &)> finish);
    Found walk_functional(const Lookup &lookup);
    // What a lookup would give, in no time
    Found peek(const Lookup &lookup);
    // For the first write through a clean entry. It takes no time.
    void set_dirty(const Lookup &lookup, isa::Page page);

    void warm(gem5::ThreadContext &thread, const Handover::Core &from);
    void invalidate(uint64_t address);
    void flush(bool global_too);
    // Of those two
    uint64_t flushes() const { return flushes_; }

    gem5::Port &getPort(const std::string &name, gem5::PortID index) override;
    gem5::DrainState drain() override;

  private:
    struct Miss : gem5::Packet::SenderState {
        Lookup lookup{};
        std::function<bool()> abandoned;
        std::function<void(const Found &)> finish;
        gem5::Tick started = 0;
        isa::Walk walk{0, 0};
        uint64_t flushes = 0; // when the walk began
    };

    class WalkPort : public gem5::QueuedRequestPort
    {
      public:
        explicit WalkPort(Mmu &owner);
        bool recvTimingResp(gem5::PacketPtr packet) override;

      private:
        Mmu &owner_;
        gem5::ReqPacketQueue requests_;
        gem5::SnoopRespPacketQueue snoop_responses_;
    };

    twz::Tlb &tlb(const Lookup &lookup) { return lookup.fetch ? instruction_ : data_; }
    static isa::Walk new_walk(const Lookup &lookup);
    gem5::PacketPtr entry_read(const isa::Walk &walk) const;
    isa::Walk walk_now(const Lookup &lookup, bool functional);
    void consume_now(isa::Walk &walk, bool functional);
    void remember(const Lookup &lookup, const Found &page);
    void second_level(Miss *miss);
    void start_walks();
    void begin_walk(Miss *miss);
    void read_entry(Miss *miss);
    void entry_arrived(gem5::PacketPtr packet);
    void complete(Miss *miss, const Found &page);

    twz::Tlb instruction_;
    twz::Tlb data_;
    twz::Tlb second_;
    PagingCaches paging_;
    gem5::Cycles second_latency_;
    uint64_t idle_walkers_;
    WalkPort port_;
    gem5::RequestorID requestor_;
    std::deque<Miss *> waiting_;
    uint64_t outstanding_ = 0;
    uint64_t flushes_ = 0;
    uint64_t &walks_;
    uint64_t &miss_cycles_;
};

} // namespace twz::ext
