// Lies between a core's L2 and the shared bus, and delays only the lines that the core supplies to
// another. gem5's buses give those the latency of any answer.
#pragma once

#include "gem5-ext/memory/waits.hh"
#include "gem5-ext/part.hh"
#include "mem/port.hh"
#include "params/ClockedObject.hh"
#include "sim/clocked_object.hh"

namespace twz::ext
{

class CoreLink : public Part<gem5::ClockedObject>
{
  public:
    CoreLink(const gem5::ClockedObjectParams &params, const Extras &extras)
        : Part(params), above_(*this), below_(*this),
          latency_(extras.settings.number("l2.snoop_latency"))
    {
    }

    gem5::Port &getPort(const std::string &name, gem5::PortID index) override
    {
        if (name == "cpu_side")
            return above_;
        return name == "mem_side" ? below_ : Part::getPort(name, index);
    }

  private:
    using Packet = gem5::PacketPtr;

    struct Above : gem5::ResponsePort {
        explicit Above(CoreLink &link) : ResponsePort(link.name() + ".cpu_side"), owner(link) {}

        bool recvTimingSnoopResp(Packet packet) override
        {
            const gem5::Tick delay = owner.cyclesToTicks(owner.latency_);
            Waits::mark_shared(*packet->req);
            packet->headerDelay += delay;
            if (owner.below_.sendTimingSnoopResp(packet))
                return true;
            packet->headerDelay -= delay;
            return false;
        }
        bool recvTimingReq(Packet packet) override { return owner.below_.sendTimingReq(packet); }
        bool tryTiming(Packet packet) override { return owner.below_.tryTiming(packet); }
        gem5::Tick recvAtomic(Packet packet) override { return owner.below_.sendAtomic(packet); }
        void recvFunctional(Packet packet) override { owner.below_.sendFunctional(packet); }
        void recvRespRetry() override { owner.below_.sendRetryResp(); }
        gem5::AddrRangeList getAddrRanges() const override { return owner.below_.getAddrRanges(); }

        CoreLink &owner;
    };

    struct Below : gem5::RequestPort {
        explicit Below(CoreLink &link) : RequestPort(link.name() + ".mem_side"), owner(link) {}

        bool isSnooping() const override { return true; }
        bool recvTimingResp(Packet packet) override { return owner.above_.sendTimingResp(packet); }
        void recvTimingSnoopReq(Packet packet) override { owner.above_.sendTimingSnoopReq(packet); }
        gem5::Tick recvAtomicSnoop(Packet packet) override
        {
            return owner.above_.sendAtomicSnoop(packet);
        }
        void recvFunctionalSnoop(Packet packet) override
        {
            owner.above_.sendFunctionalSnoop(packet);
        }
        void recvReqRetry() override { owner.above_.sendRetryReq(); }
        void recvRetrySnoopResp() override { owner.above_.sendRetrySnoopResp(); }
        void recvRangeChange() override { owner.above_.sendRangeChange(); }

        CoreLink &owner;
    };

    Above above_;
    Below below_;
    gem5::Cycles latency_;
};

} // namespace twz::ext
