// The NVM and its controller as a gem5 memory. Data reaches the backing store when the
// write-pending queue accepts it, so that store is at every tick what ADR would save.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "gem5-ext/memory/persist_unit.hh"
#include "gem5-ext/part.hh"
#include "isa/paging.hh"
#include "mem/abstract_mem.hh"
#include "mem/qport.hh"
#include "models/handover.hh"
#include "models/nvm_controller.hh"
#include "models/sparse_memory.hh"

namespace twz::ext
{

class Nvm : public Part<gem5::memory::AbstractMemory>
{
  public:
    Nvm(const gem5::AbstractMemoryParams &params, const Extras &extras);

    gem5::Port &getPort(const std::string &name, gem5::PortID index) override;
    void init() override;
    void serialize(gem5::CheckpointOut &out) const override;
    void unserialize(gem5::CheckpointIn &in) override;

    // Until `end_warming`, accesses leave no trace in the controller, and then `uses` do.
    void take_over(const std::string &pages);
    void end_warming(const std::vector<Handover::Use> &uses);
    // What a flush of the line must still wait, once: 0 if the flush wrote nothing
    gem5::Tick acknowledgement_time(gem5::Addr line);
    // Writes the touched pages as a PageFile: as ADR would leave them, or with all that `core`
    // and its peers have stored. Neither disturbs the simulation.
    void save(const std::string &path, PersistUnit *core) const;
    // From now on, remembers who last stored to each word.
    void track_stores(PersistUnit &core);
    // The words that ADR would lose: their offsets, and the PCs that stored them
    std::map<uint64_t, uint64_t> unsaved(PersistUnit &core) const;

  private:
    class Channel : public gem5::QueuedResponsePort
    {
      public:
        Channel(Nvm &owner, unsigned number);
        gem5::Tick recvAtomic(gem5::PacketPtr packet) override;
        void recvFunctional(gem5::PacketPtr packet) override;
        bool recvTimingReq(gem5::PacketPtr packet) override;
        gem5::AddrRangeList getAddrRanges() const override { return {owner_.getAddrRange()}; }

      private:
        Nvm &owner_;
        gem5::RespPacketQueue responses_;
        gem5::EventFunctionWrapper retry_;
        std::unique_ptr<gem5::Packet> finished_; // its sender may still look at it
    };

    gem5::Tick serve(gem5::Packet &packet, gem5::Tick arrival);
    void load(const std::string &pages);
    void touch(gem5::Addr address) { touched_.insert((address - start()) / isa::page_size); }

    SparseMemory store_;
    NvmController controller_;
    std::vector<std::unique_ptr<Channel>> channels_;
    std::set<uint64_t> touched_;
    std::map<uint64_t, uint64_t> last_store_;
    std::map<gem5::Addr, gem5::Tick> unacknowledged_;
    // How far the controller's clock is ahead, by the waits that an untimed CPU did not make.
    // Otherwise the one that takes over would find all those accesses still queued.
    gem5::Tick lead_ = 0;
    bool warming_ = false;
};

} // namespace twz::ext
