// Sits between a CPU and its L1 data cache, and gives flushes, non-temporal stores and fences their
// meaning. Other traffic passes at no cost.
//
// O3 sends one store at a time, so the unit answers flushes and non-temporal stores at once and
// carries them on in write buffers. Fences and locked operations wait until those are empty.
//   A flush goes down as the cache-cleaning request that it is.
//   Non-temporal stores combine until their line is full or needed. Then all cached copies are
//   cleaned and invalidated, and the bytes go down as uncacheable writes.
// A line is never both in a buffer and in another request, which keeps gem5's caches from merging
// a flush with a miss. persist_peers.cc extends that rule to several cores. Prefetches start here
// too, in prefetching.cc, so that they keep it.
#pragma once

#include <array>
#include <deque>
#include <list>
#include <unordered_map>

#include "gem5-ext/compat/paced.hh"
#include "gem5-ext/memory/waits.hh"
#include "gem5-ext/part.hh"
#include "mem/cache/base.hh"
#include "mem/qport.hh"
#include "models/nvm_dimm.hh"
#include "models/prefetcher.hh"
#include "params/ClockedObject.hh"
#include "sim/clocked_object.hh"
#include "sim/system.hh"

namespace twz::ext
{

class Nvm;

class PersistUnit : public Part<gem5::ClockedObject>
{
  public:
    PersistUnit(const gem5::ClockedObjectParams &params, const Extras &extras);

    gem5::Port &getPort(const std::string &name, gem5::PortID index) override;
    gem5::DrainState drain() override;
    // These three cover all of the system's cores.
    // A line as the program sees it, through the buffers and all caches
    void read_line(gem5::Addr line, uint8_t *data);
    std::vector<gem5::Addr> buffered_lines() const;
    // `observer` is told of every store that leaves a CPU.
    void observe_stores(std::function<void(const gem5::Packet &)> observer);
    // For prefetch_gate.hh
    void mind_prefetches_of(const gem5::BaseCache &cache) { peers_.prefetching.push_back(&cache); }
    bool admits_prefetch(gem5::Addr line);
    // For a line that is in the core's caches from the start. Tell of all written ones first.
    void note_use(gem5::Addr line, bool written);

    Waits waits;

  private:
    enum class Stage : uint8_t { Combining, Waiting, Fetching, Cleaning, Cleaned, Writing };

    struct Buffer {
        gem5::Addr line;
        Stage stage;
        uint64_t written = 0; // a bit for each byte
        std::array<uint8_t, line_size> data{};
        unsigned outstanding = 0;
        bool invalidate = false;
        bool unowned = false; // a non-temporal line that the core did not have
    };

    struct Peers {
        std::vector<PersistUnit *> units;
        // For each line stored to since its last flush, a bit for each unit that used it since
        std::unordered_map<gem5::Addr, uint64_t> unflushed;
        std::function<void(const gem5::Packet &)> on_store;
        std::vector<const gem5::BaseCache *> prefetching; // with prefetchers of gem5's
        uint64_t cleanings = 0;                           // the sum of the units' own
    };

    struct CpuPort : gem5::ResponsePort, compat::StorePath {
        explicit CpuPort(PersistUnit &unit) : ResponsePort(unit.name() + ".cpu_side"), owner(unit)
        {
        }
        gem5::Tick recvAtomic(gem5::PacketPtr packet) override { return owner.atomic(packet); }
        bool recvTimingReq(gem5::PacketPtr packet) override { return owner.request(packet); }
        void recvFunctional(gem5::PacketPtr packet) override { owner.functional(packet); }
        void recvRespRetry() override { owner.cpu_ready(); }
        gem5::AddrRangeList getAddrRanges() const override { return owner.cache_.getAddrRanges(); }
        bool store_pending() const override
        {
            return owner.fence_ != nullptr || !owner.missed_stores_.empty();
        }
        bool expect_store(const gem5::Request &request) override
        {
            return owner.expect_store(request);
        }
        PersistUnit &owner;
    };

    struct CachePort : gem5::RequestPort {
        explicit CachePort(PersistUnit &unit) : RequestPort(unit.name() + ".mem_side"), owner(unit)
        {
        }
        bool recvTimingResp(gem5::PacketPtr packet) override { return owner.response(packet); }
        void recvReqRetry() override { owner.cache_ready(); }
        void recvRangeChange() override { owner.cpu_.sendRangeChange(); }
        bool isSnooping() const override { return true; }
        void recvTimingSnoopReq(gem5::PacketPtr packet) override
        {
            owner.cpu_.sendTimingSnoopReq(packet);
        }
        gem5::Tick recvAtomicSnoop(gem5::PacketPtr packet) override
        {
            // Otherwise the caches are being warmed, and the CPU expects none.
            return owner.system_.isAtomicMode() ? owner.cpu_.sendAtomicSnoop(packet) : 0;
        }
        void recvFunctionalSnoop(gem5::PacketPtr packet) override
        {
            owner.cpu_.sendFunctionalSnoop(packet);
        }
        PersistUnit &owner;
    };

    struct L2Port : gem5::QueuedRequestPort {
        explicit L2Port(PersistUnit &unit)
            : QueuedRequestPort(unit.name() + ".l2_side", requests, snoop_responses), owner(unit),
              requests(unit, *this), snoop_responses(unit, *this)
        {
            requests.disableSanityCheck(); // l2.mshrs bounds it
        }
        bool recvTimingResp(gem5::PacketPtr packet) override { return owner.l2_response(packet); }
        PersistUnit &owner;
        gem5::ReqPacketQueue requests;
        gem5::SnoopRespPacketQueue snoop_responses;
    };

    // A cache that can be prefetched into
    struct Level final : Prefetcher::Cache {
        Level(PersistUnit &unit, const std::string &name, const Extras &extras, Counters &counters);
        bool prefetch(uint64_t physical) override { return owner.prefetch_into(*this, physical); }
        bool has(gem5::Addr line) const;

        PersistUnit &owner;
        const gem5::BaseCache *cache; // null if the script named none
        std::unique_ptr<Prefetcher> prefetcher;
        uint64_t mshrs;
        std::vector<gem5::Addr> awaited; // the lines that it is fetching for this core
        uint64_t &prefetches;
    };

    bool request(gem5::PacketPtr packet);
    gem5::Tick atomic(gem5::PacketPtr packet);
    void functional(gem5::PacketPtr packet);
    bool response(gem5::PacketPtr packet);
    bool pass(gem5::PacketPtr packet);
    bool in_nvm(const gem5::Packet &packet) const;
    std::optional<Cause> obstacle(const gem5::Packet &packet) const;
    void passed(gem5::Addr line);
    void cpu_ready();
    void cache_ready();

    Buffer *buffer_for(gem5::Addr line);
    bool make_way(const gem5::Packet &packet);
    void absorb(const gem5::Packet &packet);
    void close_all();
    void clean(Buffer &buffer, bool invalidate);
    void start(Buffer &buffer);
    void send_clean(Buffer &buffer);
    void write(Buffer &buffer);
    gem5::PacketPtr own_packet(Buffer &buffer, gem5::Addr address, unsigned size,
                               gem5::Request::FlagsType flags);
    void overlay(gem5::Addr address, uint8_t *data, unsigned size);
    void own_response_arrived(gem5::PacketPtr packet);
    void advance_soon();
    void own_response(gem5::PacketPtr packet);
    void advance();
    void answer(gem5::PacketPtr packet);
    void send_answers();
    bool idle() const
    {
        return buffers_.empty() && answers_.empty() && fence_ == nullptr && passing_lines_.empty();
    }

    // prefetching.cc
    gem5::PacketPtr prefetch_packet(gem5::Addr address) const;
    bool prefetch(gem5::PacketPtr packet);
    void note_miss(gem5::Addr line);
    bool prefetch_into(Level &level, gem5::Addr physical);
    bool expect_store(const gem5::Request &request);
    bool l2_response(gem5::PacketPtr packet);

    // persist_peers.cc
    static Peers &peers_of(const gem5::System &system);
    bool claimed_elsewhere(gem5::Addr line, Stage from) const;
    bool may_start(gem5::Addr line) const;
    bool awaits_prefetch(gem5::Addr line);
    bool reserve_cleaning();
    void end_cleaning();
    void note_use(const gem5::Packet &packet);
    bool take_unflushed(gem5::Addr line);
    void wake_peers(gem5::Addr line);

    CpuPort cpu_;
    CachePort cache_;
    L2Port l2_port_;
    Level l1_;
    Level l2_;
    gem5::System &system_;
    Peers &peers_;
    uint64_t peer_bit_;
    Nvm *nvm_;
    gem5::RequestorID requestor_;
    gem5::RequestorID prefetcher_;
    uint64_t buffer_limit_;
    uint64_t write_limit_;
    gem5::Tick ownership_latency_;
    uint64_t l3_mshrs_;
    uint64_t cleanings_ = 0;    // buffers that have started, until the caches answer their cleaning
    std::list<Buffer> buffers_; // oldest first
    std::vector<gem5::Addr> passing_lines_; // of other requests that await their response
    std::vector<gem5::Addr> locked_lines_;  // between a locked read and its write
    std::vector<gem5::PacketPtr> missed_stores_;
    std::deque<gem5::PacketPtr> outgoing_;
    std::deque<gem5::PacketPtr> answers_;
    gem5::PacketPtr fence_ = nullptr;
    gem5::Tick fence_since_ = 0;
    gem5::Addr refused_line_ = 0; // while the CPU awaits a retry
    gem5::EventFunctionWrapper answer_event_;
    gem5::EventFunctionWrapper advance_event_;
    gem5::EventFunctionWrapper look_event_;
    bool cache_busy_ = false;
    bool cpu_busy_ = false;
    bool cpu_awaits_retry_ = false;
    bool cache_awaits_retry_ = false;
    uint64_t &flushes_;
    uint64_t &non_temporal_lines_;
    uint64_t &fence_cycles_;
};

} // namespace twz::ext
