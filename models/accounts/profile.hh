// Sums the cores' profiles for each region. It writes these files:
//
//   profile.raw   JSON: `sites`, `paths` and `misses` say what the numbers in `regions` stand for
//   timeline.raw  see timeline.hh
//   code.pages    see models/code_pages.hh
#pragma once

#include <deque>
#include <map>

#include "models/accounts/core_profile.hh"
#include "models/marks.hh"

namespace twz
{

class Profile
{
  public:
    explicit Profile(const std::string &folder)
        : folder_(folder), timeline_(folder + "/timeline.raw")
    {
    }

    CoreProfile &add_core(Ledger &ledger);
    // `elapsed` is the time since the last call.
    void mark(const Mark &mark, uint64_t now, uint64_t elapsed);
    bool write();

    CodePlaces places;

  private:
    struct Sum {
        double cycles = 0;
        CoreProfile::Tally counts;
    };

    using Sums = std::unordered_map<uint32_t, Sum>;

    struct Sheet {
        Sums sites;
        Sums paths;
    };

    struct Region {
        uint64_t open = 0; // passes
        Sheet pending;     // since one last ended, as the open one may yet be dropped
        Sheet total;
    };

    static void share_out(Sums &sums, const CoreProfile::Tallies &tallies, uint64_t elapsed,
                          uint64_t times);
    static void move(Sums &from, Sums &to);
    void pass(Region &region, const std::string &edge);

    std::string folder_;
    Timeline timeline_;
    std::deque<CoreProfile> cores_;
    Region program_;
    std::map<std::string, Region> regions_;
    std::vector<Region *> open_;
};

} // namespace twz
