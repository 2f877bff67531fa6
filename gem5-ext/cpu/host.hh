// Serves the guest's m5ops, and tells twzsim_gem5.monitor of marks and stops.
#pragma once

#include <deque>

#include "models/m5ops.hh"
#include "sim/eventq.hh"

namespace twz::ext
{

class Host final : private M5ops::Engine
{
  public:
    struct Listener {
        std::function<void(const Mark &)> mark;
        // The reason, its detail, and a PC or 0
        std::function<void(const std::string &, const std::string &, uint64_t)> stop;
    };

    // Without a listener, a stop only leaves gem5's loop, and gem5 serves its own m5ops.
    static Host &instance();
    static void attach(const Settings &settings, Listener listener);

    bool attached() const { return static_cast<bool>(listener_.mark); }
    M5ops::Outcome serve(unsigned function, M5ops::Caller &caller, uint64_t pc);
    void take_over(const Handover &from) { m5ops_.take_over(from); }
    void end_run(const std::string &reason, const std::string &detail, uint64_t pc = 0);

    const bool scripted; // the user's script runs the loop, and expects gem5's own exit events

  private:
    Host(const Settings &settings, Listener listener);

    void mark(const Mark &mark) override;
    void stop(const std::string &reason, const std::string &detail) override;
    void wake_at(Picoseconds time) override;
    void tell(std::function<void()> news);

    static inline Host *instance_ = nullptr; // never destroyed, as Python ends first
    Listener listener_;
    M5ops m5ops_;
    uint64_t pc_ = 0;
    std::deque<std::function<void()>> news_;
    gem5::EventFunctionWrapper tell_event_;
    gem5::EventFunctionWrapper wake_event_;
};

} // namespace twz::ext
