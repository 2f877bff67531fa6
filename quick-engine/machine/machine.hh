// The cores and what they share. One core runs at a time: the one that is furthest behind, until it
// is run.quantum cycles ahead of the next, or ahead at all as it comes to a line that they race
// for. Memory is sequentially consistent.
#pragma once

#include <memory>
#include <vector>

#include "models/accounts/accounts.hh"
#include "models/m5ops.hh"
#include "models/watchdog.hh"
#include "quick-engine/instructions/code_cache.hh"
#include "quick-engine/instructions/decoder.hh"
#include "quick-engine/machine/apic.hh"
#include "quick-engine/machine/debugger.hh"
#include "quick-engine/machine/windows.hh"
#include "quick-engine/memory/caches.hh"
#include "quick-engine/persistence/nvm_log.hh"
#include "quick-engine/persistence/omissions.hh"
#include "quick-engine/persistence/reboots.hh"
#include "quick-engine/timing/alternation.hh"

namespace twz::quick
{

class Core;

class Machine final : private M5ops::Engine
{
  public:
    explicit Machine(const Settings &settings);
    ~Machine() override;
    [[noreturn]] void run(const Settings &settings);

    // The rest is for the running core.
    bool fast_forwarding() const { return caches.memory.fast_forwarding; }
    bool turn_over(Cycle now) const { return now >= turn_end_; }
    bool another_is_earlier(Cycle now) const { return now > next_ready_; }
    void send(Cycle now, const ApicCommand &command);
    void forget_stale_code();
    // No earlier than any time that a core has read, so that the clock never seems to run back
    Cycle read_clock(Cycle now) { return last_read_ = std::max(last_read_, now); }
    M5ops::Outcome serve_m5op(unsigned function, M5ops::Caller &caller, uint64_t pc, Cycle now);
    [[noreturn]] void stop(const char *reason, const std::string &detail, uint64_t pc, Cycle now);

    Counters counters; // of what the cores share
    Accounts accounts;
    PhysicalMemory memory;
    Clock clock;
    SharedCaches caches;
    Decoder decoder;
    CodeCache code;
    Supervisor supervisor;
    NvmLog nvm_log;
    Omissions omissions;
    std::unique_ptr<Debugger> debugger; // with --gdb
    std::optional<Reboots> reboots;
    Alternation *alternation = nullptr; // once it has begun
    const Cycle pause_cycles;

  private:
    Core &furthest_behind() const;
    void plan_turn(const Core &running);
    uint64_t instructions() const;
    void supervise(Core &next);
    // In handing_over.cc. It changes nothing, and gives the cycle at which gem5 will go on.
    Cycle hand_over(const std::string &folder);
    void mark(const Mark &mark) override;
    void stop(const std::string &reason, const std::string &detail) override;
    void wake_at(Picoseconds time) override;

    M5ops m5ops_;
    uint64_t m5op_pc_ = 0; // where and when those three are called
    Cycle m5op_time_ = 0;
    Cycle wake_ = never;
    std::optional<uint64_t> last_item_; // at whose mark gem5 takes over
    bool handing_over_ = false;
    std::optional<Windows> windows_;
    std::optional<Alternation> alternation_;
    std::vector<std::unique_ptr<Core>> cores_;
    Cycle quantum_;
    Cycle turn_end_ = 0;
    Cycle next_ready_ = never; // of the other cores
    Cycle last_read_ = 0;
    Cycle next_supervision_ = 0;
    Cycle cut_ = never;
    uint64_t budget_ = UINT64_MAX; // of instructions
    Watchdog watchdog_;
    Picoseconds hang_time_;
};

} // namespace twz::quick
