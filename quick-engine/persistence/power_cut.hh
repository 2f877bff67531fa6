// One power cut, made while the guest runs. It serves runs whose every store goes to the NVM, which
// are too long to trace. docs/crash.md has the rules; here a line keeps a prefix of its stores.
#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include <vector>

#include "models/settings.hh"
#include "models/sparse_memory.hh"
#include "quick-engine/persistence/nvm_event.hh"

namespace twz::quick
{

class PowerCut
{
  public:
    explicit PowerCut(const Settings &settings);

    // False, with nothing recorded, if the cut falls before this event
    bool record(unsigned core, const NvmEvent &event);
    // Writes what survives to nvm.pages. False if it cannot.
    bool save(const std::string &folder);
    uint64_t stores_lost() const { return lost_; }

  private:
    struct Line {
        std::vector<std::pair<uint64_t, uint64_t>> stores; // offsets and values, not yet sure
        uint64_t settled = 0;                              // stores before those
    };

    void keep(uint64_t offset, uint64_t value);
    void settle(Line &line, uint64_t total);

    SparseMemory durable_;
    std::set<uint64_t> pages_;
    uint64_t last_page_ = ~0UL;
    std::unordered_map<uint64_t, Line> lines_;
    // By core: lines, each with how many of its stores the next fence makes durable
    std::vector<std::vector<std::pair<Line *, uint64_t>>> awaiting_fence_;
    bool eadr_;
    uint64_t seed_;
    uint64_t pc_ = 0;
    uint64_t events_left_ = 0; // of that instruction; 0 if the cut comes at a time instead
    uint64_t lost_ = 0;
};

} // namespace twz::quick
