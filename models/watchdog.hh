// Finds a guest that can never finish, without disturbing it. An engine shows it every core now and
// then. The guest hangs if for a long time its busy cores show only registers that were seen
// before, ring 3 stores nothing, and the kernel awaits no deadline. A machine whose cores all wait
// for an interrupt does not hang: only its kernel can tell sleep from deadlock. Nor does time alone
// prove anything, since memory may be very slow: every busy core must be seen to go round.
#pragma once

#include <cstdint>
#include <unordered_set>
#include <vector>

#include "models/settings.hh"

namespace twz
{

class Fingerprint
{
  public:
    void add(uint64_t word)
    {
        value_ = (value_ ^ word) * 0x9e3779b97f4a7c15;
        value_ ^= value_ >> 29;
    }
    uint64_t value() const { return value_; }

  private:
    uint64_t value_ = 1;
};

struct CoreSample {
    enum class Activity : uint8_t { Busy, Idle, Stopped }; // no interrupt wakes a stopped core

    Activity activity;
    Fingerprint registers;
    uint64_t user_stores; // any number that they change
    bool deadline_ahead;  // one that TWZ_M5_DEADLINE gave
    uint64_t instructions = 0;
};

class Watchdog
{
  public:
    bool hung(Picoseconds now, Picoseconds patience, const std::vector<CoreSample> &cores)
    {
        uint64_t stores = 0;
        bool busy = false;
        bool idle = false;
        bool news = false;
        bool gone_round = true;
        retired_.resize(cores.size());
        for (size_t number = 0; number < cores.size(); number++) {
            const CoreSample &core = cores[number];
            Retired &retired = retired_[number];
            stores += core.user_stores;
            news |= core.deadline_ahead;
            idle |= core.activity == CoreSample::Activity::Idle;
            if (core.activity == CoreSample::Activity::Busy) {
                busy = true;
                news |= seen_.insert(core.registers.value()).second;
                news |= core.instructions == retired.at_sample; // it waits for memory
                gone_round &= core.instructions - retired.at_news >= proof;
            }
            retired.at_sample = core.instructions;
        }
        if (stores != stores_ || seen_.size() > capacity)
            seen_.clear();
        if (news || stores != stores_ || (idle && !busy)) {
            last_news_ = now;
            for (Retired &retired : retired_)
                retired.at_news = retired.at_sample;
        }
        stores_ = stores;
        return gone_round && now - last_news_ >= patience;
    }

  private:
    struct Retired {
        uint64_t at_sample = 0, at_news = 0;
    };

    static constexpr size_t capacity = 4096;
    static constexpr uint64_t proof = 10'000; // instructions, more than any one path of the kernel
    std::vector<Retired> retired_;
    std::unordered_set<uint64_t> seen_;
    uint64_t stores_ = 0;
    Picoseconds last_news_ = 0;
};

} // namespace twz
