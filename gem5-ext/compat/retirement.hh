// Tells of each micro-op that the O3 CPU retires, and of what became of it on the way.
#pragma once

#include <vector>

#include "cpu/inst_seq.hh"
#include "cpu/o3/dyn_inst_ptr.hh"
#include "cpu/static_inst.hh"
#include "gem5-ext/compat/version.hh"

namespace gem5::o3
{
class CPU;
}

namespace twz::ext::compat
{

class Retirement
{
  public:
    struct Step {
        gem5::InstSeqNum number;
        const gem5::StaticInst &step;
        const gem5::StaticInst *instruction;
        uint64_t pc;
        gem5::MicroPC place;
        uint64_t dispatched;   // in cycles
        bool stores_were_full; // the queue, then
        bool mispredicted;
        gem5::Addr physical; // 0 if it made no access
        unsigned size;
    };

    Retirement(gem5::o3::CPU &cpu, std::function<void(const Step &)> action);
    ~Retirement();

  private:
    struct Dispatch {
        uint64_t cycle;
        bool stores_were_full;
    };

    void dispatched(const gem5::o3::DynInstPtr &step);
    void retired(const gem5::o3::DynInstPtr &step);

    gem5::o3::CPU &cpu_;
    std::function<void(const Step &)> action_;
    std::vector<Dispatch> dispatches_; // by number
    Listener<gem5::o3::DynInstPtr> on_dispatch_;
    Listener<gem5::o3::DynInstPtr> on_commit_;
};

} // namespace twz::ext::compat
