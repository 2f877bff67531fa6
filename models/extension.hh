// One core's share of the extension: its state, its FOT cache, and the MSRs over both.
#pragma once

#include "isa/paging.hh"
#include "isa/protected_call.hh"
#include "isa/state.hh"
#include "models/counters.hh"
#include "models/fot_cache.hh"
#include "models/fot_walker.hh"
#include "models/settings.hh"

namespace twz
{

class Extension
{
  public:
    Extension(const Settings &settings, Counters &counters)
        : fot_(settings, counters), walker_(settings, counters),
          entries_per_page_(settings.number("jmpp.entries_per_page")),
          speculative_(settings.text("jmpp.design") == "speculative"),
          calls_(counters.add("jmpp.calls", Unit::Count, "jmpp instructions retired")),
          returns_(counters.add("jmpp.returns", Unit::Count, "pret instructions retired"))
    {
        if (entries_per_page_ == 0 || isa::page_size % entries_per_page_ != 0)
            throw std::invalid_argument("jmpp.entries_per_page must divide the page size");
    }

    const isa::State &state() const { return state_; }
    FotCache &fot() { return fot_; }
    FotWalker &walker() { return walker_; }
    unsigned entries_per_page() const { return entries_per_page_; }
    // Whether jmpp and pret leave the pipeline running
    bool speculative() const { return speculative_; }

    static bool owns_msr(uint32_t msr)
    {
        return msr >= TWZ_MSR_CONTROL && msr <= TWZ_MSR_FOT_SLOTS;
    }

    uint64_t read_msr(uint32_t msr) const
    {
        switch (msr) {
        case TWZ_MSR_CONTROL:
            return state_.control;
        case TWZ_MSR_PSTACK:
            return state_.protected_stack;
        case TWZ_MSR_DEPTH:
            return state_.depth;
        case TWZ_MSR_FOT_BUCKETS:
            return state_.fot_buckets;
        case TWZ_MSR_FOT_SLOTS:
            return state_.fot_slots;
        default:
            return state_.fot_generation;
        }
    }

    void write_msr(uint32_t msr, uint64_t value)
    {
        switch (msr) {
        case TWZ_MSR_CONTROL:
            state_.control = value & (TWZ_CONTROL_PROTECTED | TWZ_CONTROL_FOT);
            break;
        case TWZ_MSR_PSTACK:
            state_.protected_stack = value;
            break;
        case TWZ_MSR_DEPTH:
            state_.depth = value;
            break;
        case TWZ_MSR_FOT_BUCKETS:
            state_.fot_buckets = value & ~1UL;
            break;
        case TWZ_MSR_FOT_SLOTS:
            state_.fot_slots = value & ~(TWZ_TABLE_ENTRY_SIZE - 1UL);
            break;
        default:
            flush_fot();
        }
    }

    // Also on every write to CR3
    void flush_fot()
    {
        state_.fot_generation++;
        fot_.flush();
    }

    // The last step of jmpp and of pret
    void retire_transition(uint64_t depth)
    {
        (depth > state_.depth ? calls_ : returns_)++;
        state_.depth = depth;
    }

    // From a checkpoint or another CPU model. The cache starts cold, like a TLB.
    void restore(const isa::State &state)
    {
        state_ = state;
        fot_.flush();
    }

  private:
    isa::State state_;
    FotCache fot_;
    FotWalker walker_;
    unsigned entries_per_page_;
    bool speculative_;
    uint64_t &calls_;
    uint64_t &returns_;
};

} // namespace twz
