// Flushes and fences that the timing model leaves out, so that `twzsim audit` can see their cost.
// The file host.omit has pairs of words: an instruction's address, and which of its executions.
#pragma once

#include <fstream>
#include <set>
#include <unordered_map>

#include "models/settings.hh"
#include "quick-engine/instructions/instruction.hh"

namespace twz::quick
{

class Omissions
{
  public:
    explicit Omissions(const Settings &settings)
    {
        if (!settings.has("host.omit"))
            return;
        std::ifstream file(settings.text("host.omit"), std::ios::binary);
        for (uint64_t pair[2]; file.read(reinterpret_cast<char *>(pair), sizeof pair);)
            sites_[pair[0]].omitted.insert(pair[1]);
    }

    bool any() const { return !sites_.empty(); }

    // The first that the stretch has, or its end. It counts executions as NvmLog does.
    const Instruction *next(const Stretch &stretch)
    {
        for (const Instruction *each = stretch.first; each != stretch.last; each++) {
            const auto site = each->fences || each->flushes ? sites_.find(each->pc) : sites_.end();
            if (site != sites_.end() && site->second.omitted.count(++site->second.executions) != 0)
                return each;
        }
        return stretch.last;
    }

  private:
    struct Site {
        uint64_t executions = 0;
        std::set<uint64_t> omitted;
    };

    std::unordered_map<uint64_t, Site> sites_;
};

} // namespace twz::quick
