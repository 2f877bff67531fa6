// What each m5op does: ours, which <twz/m5ops.h> lists, and gem5's. docs/m5ops.md is for users.
#pragma once

#include <array>
#include <map>

#include "isa/paging.hh"
#include "models/client_link.hh"
#include "models/guest_files.hh"
#include "models/handover.hh"
#include "models/marks.hh"

namespace twz
{

// The numbers are those of gem5's include/gem5/asm/generic/m5ops.h.
enum M5Function : uint16_t {
    M5Arm = 0x00,
    M5Nanoseconds = 0x07,
    M5Exit = 0x21,
    M5Fail = 0x22,
    M5Sum = 0x23,
    M5InitParam = 0x30,
    M5LoadSymbol = 0x31,
    M5ResetStats = 0x40,
    M5DumpStats = 0x41,
    M5DumpResetStats = 0x42,
    M5Checkpoint = 0x43,
    M5WriteFile = 0x4f,
    M5ReadFile = 0x50,
    M5SwitchCpu = 0x52,
    M5AddSymbol = 0x53,
    M5Panic = 0x54,
    M5WorkBegin = 0x5a,
    M5WorkEnd = 0x5b,
};

// No cpuid follows these, so the engine itself holds younger instructions back.
constexpr bool is_gem5s(unsigned function)
{
    return function <= UINT8_MAX;
}

class M5ops
{
  public:
    // The core that runs one
    struct Caller {
        virtual ~Caller() = default;
        // As the page tables now have it
        virtual std::optional<isa::Page> page(uint64_t address) const = 0;
        // These stay within one mapped page, and take no time.
        virtual void read(uint64_t address, char *data, uint64_t size) const = 0;
        virtual void write(uint64_t address, const char *data, uint64_t size) = 0;
        virtual void sleeps_until(uint64_t cycle) = 0;

        std::array<uint64_t, 6> arguments{};
        isa::State state;
        uint64_t fs_base = 0;
        unsigned core = 0;
        bool user = false;
        Picoseconds now = 0;
    };

    struct Engine {
        virtual ~Engine() = default;
        virtual void mark(const Mark &mark) = 0;
        virtual void stop(const std::string &reason, const std::string &detail) = 0;
        // Asks for a call of catch_up.
        virtual void wake_at(Picoseconds time) = 0;
    };

    struct Outcome {
        uint64_t result = 0;
        isa::Refusal fault{};
        bool again = false; // the instruction does not end
    };

    M5ops(const Settings &settings, Engine &engine);

    Outcome serve(unsigned function, Caller &caller);
    // Does what was asked for with a delay.
    void catch_up(Picoseconds now);
    void hand_over(Handover &to) const;
    void take_over(const Handover &from);

  private:
    struct Delayed {
        unsigned function;
        uint64_t argument; // a period in nanoseconds, or m5_fail's code
    };

    Outcome serve_gem5s(unsigned function, Caller &caller);
    isa::Refusal reach(const Caller &caller, uint64_t address, uint64_t size, isa::Use use);
    isa::Refusal read(const Caller &caller, uint64_t address, uint64_t size, std::string &data);
    isa::Refusal read_text(const Caller &caller, uint64_t address, std::string &text);
    static void write(Caller &caller, uint64_t address, const std::string &data);
    Outcome own_mark(const char *edge, const Caller &caller);
    Outcome append(const Caller &caller);
    Outcome exchange(Caller &caller);
    Outcome read_file(const std::filesystem::path &file, Caller &caller);
    Outcome write_file(const Caller &caller);
    void mark(const Mark &mark);
    void after(Picoseconds now, uint64_t nanoseconds, const Delayed &what);
    void perform(Picoseconds now, const Delayed &what);
    Outcome end_program(Picoseconds now, const Delayed &how, bool user);

    Engine &engine_;
    GuestFiles files_;
    ClientLink client_;
    M5Regions regions_;
    std::multimap<Picoseconds, Delayed> agenda_;
    std::optional<Picoseconds> linux_grace_; // for its init to pass on the last output
    uint64_t last_absent_ = 0;
    unsigned core_ = 0; // of the last caller
    bool set_up_ = false;
    bool ended_ = false; // the program
};

} // namespace twz
