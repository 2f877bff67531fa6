// A core's local xAPIC: its timer, which counts at a sixteenth of the CPU's clock as gem5's does,
// and fixed interrupts by priority. The machine carries commands from one APIC to the others.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "models/handover.hh"
#include "quick-engine/clock.hh"

namespace twz::quick
{

struct ApicCommand {
    enum Mode : uint8_t { Fixed = 0, Init = 5, Startup = 6 };

    uint32_t bits;
    unsigned sender;
    unsigned destination;

    unsigned vector() const { return bits & 0xff; }
    unsigned mode() const { return bits >> 8 & 7; }
    bool logical() const { return (bits & 0x800) != 0; }
    bool reaches(unsigned core) const;
};

class Apic
{
  public:
    explicit Apic(unsigned id) : id_(id) {}

    uint32_t read(Cycle now, uint64_t offset) const;
    std::optional<ApicCommand> write(Cycle now, uint64_t offset, uint32_t value);
    // The timer's TSC deadline; 0 is none.
    uint64_t deadline() const { return expiry_ == never ? 0 : expiry_; }
    void set_deadline(uint64_t tsc);
    void request(Cycle when, unsigned vector);
    // When an interrupt is ready for the core
    Cycle due() const { return due_; }
    // Takes the most urgent one that is due.
    unsigned acknowledge(Cycle now);
    Handover::Apic state() const;

  private:
    struct Request {
        Cycle when;
        unsigned vector;
    };

    uint32_t at(uint64_t offset) const { return registers_[offset / 16 % registers_.size()]; }
    Cycle tick() const;
    Request timer_request() const;
    Cycle ready(const Request &request) const;
    void update();

    unsigned id_;
    std::array<uint32_t, 64> registers_{};
    std::vector<Request> requests_;
    std::vector<unsigned> in_service_; // the most urgent last
    Cycle expiry_ = never;
    Cycle due_ = never;
};

} // namespace twz::quick
