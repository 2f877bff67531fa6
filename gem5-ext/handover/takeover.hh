// Goes on with the machine of models/handover.hh. twzsim_gem5.takeover calls these in their order.
#pragma once

#include "gem5-ext/compat/predictor.hh"
#include "gem5-ext/cpu/isa.hh"
#include "gem5-ext/memory/nvm.hh"

namespace twz::ext
{

class Takeover
{
  public:
    // It sets gem5's clock, so make it before the board is instantiated.
    Takeover(const std::string &folder, gem5::Tick period);

    void load_memory(gem5::System &system, Nvm *nvm);
    void load_core(unsigned number, Isa &core, PersistUnit &unit);
    void note_shared_lines(unsigned number, PersistUnit &unit) const;
    // With that core's lines of that level; the lowest cache first
    void warm_cache(gem5::BaseCache &cache, const std::string &level, unsigned number);
    void warm_predictors(unsigned number, compat::Predictor &directions,
                         compat::TargetPredictor &targets, compat::TargetBuffer &buffer) const;
    void finish();

  private:
    std::string folder_;
    Handover from_;
    gem5::Tick period_;
    gem5::Tick warmed_at_; // earlier than now, since gem5's caches order their lines by time
    Nvm *nvm_ = nullptr;
};

} // namespace twz::ext
