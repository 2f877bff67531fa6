// The extension's state, beside x86's own, so that checkpoints and CPU switches carry it.
#pragma once

#include <unordered_map>

#include "arch/x86/isa.hh"
#include "cpu/static_inst_fwd.hh"
#include "gem5-ext/part.hh"
#include "isa/x86/calibrated.hh"
#include "models/accounts/accounts.hh"
#include "models/extension.hh"
#include "models/watchdog.hh"

namespace twz::ext
{

namespace compat
{
class Pacer;
}

class Bookkeeper;
class CodeWatch;
class FrontEnd;
class Mmu;
class Waits;

// What an instruction runs under
struct Standing {
    const isa::State &state;
    unsigned ring;
};

class Isa : public Part<gem5::X86ISA::ISA>
{
  public:
    // Micro-ops write these as miscellaneous registers, because O3 holds such writes until commit.
    enum Commit : gem5::RegIndex {
        Depth = gem5::X86ISA::misc_reg::NumRegs,
        Fill,
        Walked,
        Deadline,
        Raised,      // flags for MXCSR
        SystemFlags, // of RFLAGS: those to change in the upper half, and their values below
        SwapGs,
    };

    struct Kind {
        Role role = Role::Plain;
        isa::x86::Flow flow = isa::x86::Flow::None;
        bool repeats = false; // a string instruction
    };

    Isa(const gem5::X86ISAParams &params, const Extras &extras);
    ~Isa() override;

    static gem5::RegVal pack(const isa::FotFill &fill)
    {
        return fill.key << isa::slot_bits | fill.target;
    }

    void regProbeListeners() override;
    void setMiscReg(gem5::RegIndex index, gem5::RegVal value) override;
    void setThreadContext(gem5::ThreadContext *thread) override;
    void copyRegsFrom(gem5::ThreadContext *source) override;
    void serialize(gem5::CheckpointOut &out) const override;
    void unserialize(gem5::CheckpointIn &in) override;

    gem5::ThreadContext &thread() const { return *tc; }
    Mmu &mmu() const;
    unsigned ring() const;
    Standing retired() const { return {extension.state(), ring()}; }
    uint64_t pc() const;
    bool busy() const;
    // Looks at all of the system's cores. The run script calls this now and then, on one of them.
    bool hung(Picoseconds patience);
    void keep_account(CoreAccount &account, Waits &waits);
    void note_ring();

    Extension extension;
    std::unique_ptr<FrontEnd> front_end; // on the O3 CPU, as the next
    std::unique_ptr<CodeWatch> code_watch;
    const std::optional<isa::x86::CalibratedCore> calibrated;
    std::unique_ptr<compat::Pacer> pacer;                     // with both
    std::unique_ptr<Bookkeeper> bookkeeper;                   // on the O3 CPU, with an account
    std::unordered_map<const gem5::StaticInst *, Kind> kinds; // of all that has been decoded
    std::array<uint8_t, isa::x86::largest_operand> staging{}; // for an operand of many accesses
    unsigned transfer_size = 0;                               // of the plug-in's last access
    const bool out_of_order;
    const gem5::Cycles pause_cycles;
    uint64_t &jmpps_started;
    uint64_t user_stores = 0;

  private:
    void pace_cpu();
    CoreSample sample() const;

    Watchdog watchdog_;
    CoreAccount *account_ = nullptr;
    bool can_listen_ = false;
    int width_;
    int window_;
    uint64_t &slots_;
    uint64_t deadline_ = 0; // in cycles
};

} // namespace twz::ext
