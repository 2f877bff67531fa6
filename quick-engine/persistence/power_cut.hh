// One power cut, made while the guest runs. It serves runs whose every store goes to the NVM, which
// are too long to trace.
#pragma once

#include <set>

#include "models/settings.hh"
#include "models/sparse_memory.hh"
#include "quick-engine/persistence/persistency.hh"

namespace twz::quick
{

class PowerCut
{
  public:
    explicit PowerCut(const Settings &settings);

    // False, with nothing recorded, if the cut falls before this event
    bool record(const NvmEvent &event);
    // Writes what survives to nvm.pages. False if it cannot.
    bool save(const std::string &folder);
    uint64_t stores_lost() const { return lost_; }

  private:
    void keep_settled();

    SparseMemory durable_;
    std::set<uint64_t> pages_;
    uint64_t last_page_ = ~0UL;
    Uncertain uncertain_;
    Stores settled_;
    bool within_instruction_ = false;
    uint64_t seed_;
    uint64_t pc_ = 0;
    uint64_t events_left_ = 0; // of that instruction; 0 if the cut comes at a time instead
    uint64_t lost_ = 0;
};

} // namespace twz::quick
