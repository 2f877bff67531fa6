// The traffic generator on gem5 ports, one for each DIMM, so that it can drive any gem5 memory.
#pragma once

#include "gem5-ext/part.hh"
#include "mem/port.hh"
#include "models/traffic.hh"
#include "params/ClockedObject.hh"
#include "sim/clocked_object.hh"
#include "sim/sim_exit.hh"
#include "sim/system.hh"

namespace twz::ext
{

class Probe : public Part<gem5::ClockedObject>, private TrafficSink
{
  public:
    Probe(const gem5::ClockedObjectParams &params, const Extras &extras)
        : Part(params), interleave_(extras.settings), traffic_(extras.settings, counters_, *this),
          requestor_(extras.object<gem5::System>("system").getRequestorId(this)),
          stride_(extras.settings.number("stride")), step_([this] { step(); }, name())
    {
        for (unsigned dimm = 0; dimm < interleave_.dimms; dimm++)
            ports_.emplace_back(*this, dimm);
    }

    gem5::Port &getPort(const std::string &name, gem5::PortID index) override
    {
        return name == "port" ? ports_.at(index) : Part::getPort(name, index);
    }

    void startup() override { wake(); }

  private:
    struct Tag : gem5::Packet::SenderState {
        explicit Tag(uint64_t tag) : value(tag) {}
        uint64_t value;
    };

    struct DimmPort : gem5::RequestPort {
        DimmPort(Probe &probe, unsigned number)
            : RequestPort(probe.name() + ".port" + std::to_string(number)), owner(probe),
              dimm(number)
        {
        }

        bool recvTimingResp(gem5::PacketPtr packet) override
        {
            const std::unique_ptr<Tag> tag(gem5::safe_cast<Tag *>(packet->popSenderState()));
            owner.traffic_.completed(gem5::curTick(), tag->value);
            delete packet;
            owner.wake();
            return true;
        }

        void recvReqRetry() override
        {
            owner.traffic_.retry(gem5::curTick(), dimm);
            owner.wake();
        }

        Probe &owner;
        unsigned dimm;
    };

    bool send(Picoseconds /*now*/, uint64_t address, bool write, uint64_t tag) override
    {
        const unsigned dimm = interleave_.dimm(address);
        if (stride_ != 0) // each DIMM is a memory of its own
            address = dimm * stride_ + interleave_.local(address);
        auto packet = std::make_unique<gem5::Packet>(
            std::make_shared<gem5::Request>(address, line_size, 0, requestor_),
            write ? gem5::MemCmd::WriteReq : gem5::MemCmd::ReadReq);
        packet->dataStatic(scratch_.data());
        auto state = std::make_unique<Tag>(tag);
        packet->pushSenderState(state.get());
        if (!ports_[dimm].sendTimingReq(packet.get()))
            return false;
        std::ignore = state.release(); // both come back in recvTimingResp
        std::ignore = packet.release();
        return true;
    }

    void wake()
    {
        if (traffic_.next_time() != Traffic::never)
            reschedule(step_, traffic_.next_time(), true);
    }

    void step()
    {
        const Traffic::Phase before = traffic_.phase();
        while (traffic_.next_time() <= gem5::curTick() && traffic_.phase() == before)
            traffic_.step();
        if (traffic_.phase() != before)
            gem5::exitSimLoopNow("probe phase");
        wake();
    }

    Interleave interleave_;
    Traffic traffic_;
    gem5::RequestorID requestor_;
    uint64_t stride_;
    std::deque<DimmPort> ports_;
    std::array<uint8_t, line_size> scratch_{};
    gem5::EventFunctionWrapper step_;
};

} // namespace twz::ext
