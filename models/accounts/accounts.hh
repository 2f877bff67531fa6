// Gathers what a mark reads: the machine's counters, and each core's, ring 3's and the stacks.
// Those have "core1.", "ring3." or "core1.stack." before their names.
#pragma once

#include <functional>
#include <memory>

#include "models/accounts/profile.hh"
#include "models/accounts/progress.hh"
#include "models/supervisor.hh"

namespace twz
{

class CoreAccount
{
  public:
    static constexpr const char *instructions = "instructions"; // one of its counters
    static constexpr double stack_scale = 1024; // a stack is in these parts of a cycle

    // `refresh` brings the counters up to date. They may be added until the first mark.
    CoreAccount(const Settings &settings, const Counters &counters, std::function<void()> refresh);

    bool in_user_ring() const { return user_; }
    // Into the other ring. `thread` is isa::State::thread, with CR3.
    void cross(uint64_t now, uint64_t thread);
    // Over time that had no pipeline
    void skip_to(uint64_t now)
    {
        ledger.skip_to(now);
        if (profile != nullptr)
            profile->skip();
    }

    Ledger ledger;
    CoreProfile *profile = nullptr;
    std::optional<Progress::Core> progress; // with host.cell

  private:
    friend class Accounts;

    void split(uint64_t now);
    void settle(uint64_t now, uint64_t elapsed, bool marking);

    const Counters &counters_;
    std::function<void()> refresh_;
    bool user_ = false;
    std::vector<const uint64_t *> sources_;
    std::vector<uint64_t> at_split_;
    std::vector<uint64_t> in_user_;
    uint64_t split_at_ = 0;
    uint64_t user_time_ = 0; // since the last mark
    uint64_t user_cycles_ = 0;
    Ledger::Slots settled_{};
    Ledger::Slots latest_{}; // between the last two marks that had any
    std::array<double, cause_names.size()> stack_{};
};

class Accounts
{
  public:
    // With host.profile, it keeps one.
    Accounts(const Settings &settings, const Counters &shared);

    CoreAccount &add_core(const Counters &counters, std::function<void()> refresh = {});
    // For a machine that is handed over, with its counts so far
    void resume(uint64_t now, std::map<std::string, uint64_t> counts);
    const Moment &mark(const Mark &mark, uint64_t now);
    const Moment &stop(uint64_t now);

    const std::unique_ptr<Profile> profile;
    Progress progress;

  private:
    void lay_out();
    size_t place_of(const std::string &name);
    void read();

    Settings settings_;
    const Counters &shared_;
    std::deque<CoreAccount> cores_;
    std::map<std::string, uint64_t> carried_;
    std::map<std::string, size_t> places_; // in the moment
    std::vector<size_t> order_;            // of the places, as read() goes through its sources
    std::vector<uint64_t> start_;
    Moment moment_;
};

} // namespace twz
