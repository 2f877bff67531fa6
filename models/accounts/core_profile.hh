// Shares a core's cycles, instructions and misses out among sites and paths, between two marks.
#pragma once

#include "models/accounts/code_places.hh"
#include "models/accounts/ledger.hh"
#include "models/accounts/timeline.hh"

namespace twz
{

enum class Miss : uint8_t { L1, L2, L3, Tlb, Fot, Branch };
constexpr std::array miss_names{"l1d_misses", "l2_misses",  "l3_misses",
                                "tlb_misses", "fot_misses", "mispredicts"};

class CoreProfile
{
  public:
    struct Tally {
        uint64_t slots = 0;
        uint64_t instructions = 0;
        std::array<uint64_t, miss_names.size()> misses{};
    };

    class Tallies
    {
      public:
        Tally &operator[](uint32_t number)
        {
            if (number >= places_.size() || places_[number] == 0)
                add(number);
            return used[places_[number] - 1].second;
        }
        void clear();

        std::vector<std::pair<uint32_t, Tally>> used;

      private:
        void add(uint32_t number);

        std::vector<uint32_t> places_; // in `used`, from 1
    };

    CoreProfile(unsigned number, Ledger &ledger, CodePlaces &places, Timeline &timeline)
        : places(places), number_(number), ledger_(ledger), timeline_(timeline)
    {
    }

    // These two go around each instruction's micro-ops.
    void begin(uint32_t site, Role role)
    {
        previous_ = std::exchange(site_, site);
        if (jumped_ || role == Role::Halt)
            enter_path(role);
    }
    // `slot` is the physical address of a call's or a return's word on the stack.
    void end(uint64_t now, uint64_t instructions, Role role, isa::x86::Flow flow, uint64_t slot)
    {
        collect().instructions += instructions;
        if (flow > isa::x86::Flow::Conditional || role != Role::Plain)
            follow(now, role, flow, slot);
    }

    uint32_t site() const { return site_; }
    void missed(uint32_t site, Miss miss) { sites[site].misses[static_cast<size_t>(miss)]++; }
    void accessed(uint32_t site, Served served);
    void trapped(uint64_t now, unsigned vector);
    void crossed(uint64_t now, bool user, uint64_t thread);
    // Brings the tallies up to the ledger.
    void settle();
    // Over time that had no pipeline
    void skip() { seen_ = path_seen_ = ledger_.charged(), ledger_.take_owed(); }
    // Says what the core is doing as the timeline starts.
    void announce(uint64_t now);

    CodePlaces &places;
    Tallies sites;
    Tallies paths;

  private:
    Tally &collect()
    {
        if (const uint64_t owed = ledger_.take_owed(); owed != 0)
            pay_back(owed);
        Tally &tally = sites[site_];
        tally.slots += ledger_.charged() - seen_;
        seen_ = ledger_.charged();
        return tally;
    }

    void pay_back(uint64_t owed);
    void enter_path(Role role);
    void follow(uint64_t now, Role role, isa::x86::Flow flow, uint64_t slot);

    unsigned number_;
    Ledger &ledger_;
    Timeline &timeline_;
    uint64_t seen_ = 0; // of the ledger
    uint64_t path_seen_ = 0;
    uint32_t site_ = places.site(0, 0);
    uint32_t previous_ = site_;
    uint32_t callers_ = 0;
    uint32_t path_ = places.path(0, site_); // of the first site since the last jump
    uint32_t previous_path_ = path_;
    bool jumped_ = true;
    bool in_trap_ = false;
    bool idle_ = true;
    uint64_t thread_ = 0;
    uint32_t *user_callers_ = &places.callers_of(thread_);
};

} // namespace twz
