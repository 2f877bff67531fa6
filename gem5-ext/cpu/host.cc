#include "gem5-ext/cpu/host.hh"

#include "base/output.hh"
#include "sim/sim_exit.hh"

namespace twz::ext
{

Host::Host(const Settings &settings, Listener listener)
    : scripted(settings.has("host.scripted")), listener_(std::move(listener)),
      m5ops_(settings, *this), tell_event_(
                                   [this] {
                                       for (const auto &news : std::exchange(news_, {}))
                                           news();
                                   },
                                   "twzsim.tell", false, gem5::Event::Sim_Exit_Pri),
      wake_event_([this] { m5ops_.catch_up(gem5::curTick()); }, "twzsim.wake")
{
}

Host &Host::instance()
{
    if (instance_ == nullptr) {
        Settings settings;
        settings.set("host.folder", gem5::simout.directory());
        attach(settings, {});
    }
    return *instance_;
}

void Host::attach(const Settings &settings, Listener listener)
{
    instance_ = new Host(settings, std::move(listener));
}

M5ops::Outcome Host::serve(unsigned function, M5ops::Caller &caller, uint64_t pc)
{
    pc_ = pc;
    return m5ops_.serve(function, caller);
}

// At the end of the tick, when no CPU is in the middle of a cycle
void Host::tell(std::function<void()> news)
{
    news_.push_back(std::move(news));
    if (!tell_event_.scheduled())
        gem5::curEventQueue()->schedule(&tell_event_, gem5::curTick());
}

void Host::mark(const Mark &mark)
{
    if (attached())
        tell([this, mark] { listener_.mark(mark); });
}

void Host::end_run(const std::string &reason, const std::string &detail, uint64_t pc)
{
    if (attached())
        tell([=] { instance().listener_.stop(reason, detail, pc); });
    else
        gem5::exitSimLoop(reason == "exit" ? "m5_exit instruction encountered"
                                           : reason + " " + detail);
}

void Host::stop(const std::string &reason, const std::string &detail)
{
    end_run(reason, detail, pc_);
}

void Host::wake_at(Picoseconds time)
{
    gem5::curEventQueue()->reschedule(&wake_event_, std::max(time, gem5::curTick()), true);
}

} // namespace twz::ext
