// Privilege on the O3 CPU. With jmpp.design=speculative, fetch runs ahead through jmpp and pret, so
// the ring and the nesting count that gem5 holds, which change at commit, are stale for whatever
// follows one. This keeps the changes that are still in flight, and gives each instruction its own
// standing. That follows from the instructions before it and from no prediction, so it is exact for
// every instruction that commits. In both designs it guards the fetch buffer.
#pragma once

#include <deque>

#include "cpu/exec_context.hh"
#include "cpu/inst_seq.hh"
#include "cpu/static_inst.hh"
#include "gem5-ext/cpu/isa.hh"

namespace gem5::o3
{
class CPU;
}

namespace twz::ext
{

class FrontEnd
{
  public:
    explicit FrontEnd(Isa &core);

    // A fetch has the standing of the youngest instruction.
    Standing standing(const gem5::Request &request) const;
    Standing standing(const gem5::ExecContext &context) const;

    // For a jmpp's micro-op: the target's first bytes, if fetch has gone there and found an entry
    std::optional<uint64_t> entry_seen(const gem5::ExecContext &context, uint64_t target) const;

    // Sees each decoded instruction. If it may not go on, this is the fault to put in its place.
    gem5::Fault admit(const gem5::StaticInst &instruction, const gem5::PCStateBase &pc,
                      uint64_t first_bytes);
    void squashed();
    void change_retired();

  private:
    struct Change {
        gem5::InstSeqNum last_step; // of the jmpp or pret
        isa::State state;
        unsigned ring;
        std::optional<uint64_t> entry{}; // a jmpp's predicted target, once it is checked
        uint64_t first_bytes = 0;
    };

    Standing before(gem5::InstSeqNum number) const;
    Standing youngest() const { return before(UINT64_MAX); }
    gem5::Fault check_arrival(uint64_t address, uint64_t first_bytes) const;
    void follow(const gem5::StaticInst &instruction, gem5::MicroPC first_step);
    void tell_decoder() const;

    Isa &core_;
    gem5::o3::CPU &cpu_;
    std::deque<Change> changes_; // oldest first
    bool arriving_ = false;      // the next instruction may have been fetched with other rights
    bool entering_ = false;      // and is only the predicted target of a jmpp
};

} // namespace twz::ext
