#include "models/accounts/accounts.hh"

#include <cmath>
#include <numeric>

namespace twz
{

CoreAccount::CoreAccount(const Settings &settings, const Counters &counters,
                         std::function<void()> refresh)
    : ledger(settings.number("cpu.width"), settings.number("cpu.cores") == 1), counters_(counters),
      refresh_(std::move(refresh))
{
    latest_[static_cast<size_t>(Cause::Idle)] = 1;
}

void CoreAccount::split(uint64_t now)
{
    if (refresh_)
        refresh_();
    if (sources_.empty()) {
        for (const Counter &counter : counters_.all())
            sources_.push_back(&counter.value);
        at_split_ = in_user_ = std::vector<uint64_t>(sources_.size());
    }
    for (size_t place = 0; place < sources_.size(); place++) {
        const uint64_t value = *sources_[place];
        in_user_[place] += user_ ? value - at_split_[place] : 0;
        at_split_[place] = value;
    }
    now = std::max(now, split_at_);
    user_time_ += user_ ? now - split_at_ : 0;
    split_at_ = now;
}

void CoreAccount::cross(uint64_t now, uint64_t thread)
{
    split(now);
    user_ = !user_;
    if (profile != nullptr)
        profile->crossed(now, user_, thread);
}

// Another core may be in the middle of a wait, or on the quick engine a little ahead or behind. So
// what it has charged since the last mark is scaled to the time between the two.
void CoreAccount::settle(uint64_t now, uint64_t elapsed, bool marking)
{
    split(now);
    const uint64_t in_user = std::min(user_time_, elapsed);
    user_cycles_ += in_user;
    user_time_ -= in_user;
    ledger.catch_up(now, marking);
    if (const Ledger::Slots totals = ledger.totals(); totals != settled_) {
        std::transform(totals.begin(), totals.end(), settled_.begin(), latest_.begin(),
                       std::minus<>());
        settled_ = totals;
    }
    const double scale = static_cast<double>(elapsed) /
                         static_cast<double>(std::accumulate(latest_.begin(), latest_.end(), 0UL));
    for (size_t cause = 0; cause < stack_.size(); cause++)
        stack_[cause] += scale * static_cast<double>(latest_[cause]);
}

Accounts::Accounts(const Settings &settings, const Counters &shared)
    : profile(settings.has("host.profile") ? std::make_unique<Profile>(settings.text("host.folder"))
                                           : nullptr),
      settings_(settings), shared_(shared)
{
}

CoreAccount &Accounts::add_core(const Counters &counters, std::function<void()> refresh)
{
    CoreAccount &core = cores_.emplace_back(settings_, counters, std::move(refresh));
    if (profile)
        core.profile = &profile->add_core(core.ledger);
    if (settings_.has("host.cell"))
        core.progress.emplace(progress);
    return core;
}

void Accounts::resume(uint64_t now, std::map<std::string, uint64_t> counts)
{
    moment_.cycles = now;
    carried_ = std::move(counts);
    for (CoreAccount &core : cores_) {
        core.split_at_ = now;
        core.skip_to(now);
    }
}

size_t Accounts::place_of(const std::string &name)
{
    const auto [entry, fresh] = places_.try_emplace(name, moment_.counts.size());
    if (fresh) {
        moment_.counts.emplace_back(entry->first, 0);
        start_.push_back(carried_[name]);
    }
    return entry->second;
}

void Accounts::lay_out()
{
    for (size_t number = 0; number < cores_.size(); number++) {
        const std::string own = "core" + std::to_string(number) + ".";
        for (const Counter &counter : cores_[number].counters_.all())
            for (const std::string &prefix : {std::string(), own, std::string("ring3.")})
                order_.push_back(place_of(prefix + counter.name));
        order_.push_back(place_of("ring3.cycles"));
        for (const char *cause : cause_names)
            order_.push_back(place_of(own + "stack." + cause));
    }
    for (const Counter &counter : shared_.all())
        order_.push_back(place_of(counter.name));
}

void Accounts::read()
{
    if (order_.empty())
        lay_out();
    for (size_t place = 0; place < start_.size(); place++)
        moment_.counts[place].second = start_[place];
    auto next = order_.begin();
    const auto add = [&](uint64_t value) { moment_.counts[*next++].second += value; };
    for (const CoreAccount &core : cores_) {
        for (size_t place = 0; place < core.at_split_.size(); place++)
            for (const auto *values : {&core.at_split_, &core.at_split_, &core.in_user_})
                add((*values)[place]);
        add(core.user_cycles_);
        for (const double cycles : core.stack_)
            add(std::llround(cycles * CoreAccount::stack_scale));
    }
    for (const Counter &counter : shared_.all())
        add(counter.value);
    moment_.instructions = moment_.counts[places_.at(CoreAccount::instructions)].second;
}

const Moment &Accounts::mark(const Mark &mark, uint64_t now)
{
    const uint64_t elapsed = now - std::exchange(moment_.cycles, now);
    for (size_t number = 0; number < cores_.size(); number++)
        cores_[number].settle(now, elapsed, !mark.edge.empty() && number == mark.core);
    if (profile)
        profile->mark(mark, now, elapsed);
    read();
    return moment_;
}

const Moment &Accounts::stop(uint64_t now)
{
    mark({"", UINT64_MAX}, now);
    if (profile && !profile->write())
        cannot_write("the profile");
    return moment_;
}

} // namespace twz
