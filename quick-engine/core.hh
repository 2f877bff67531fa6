// Joins the functional core to the timing estimate. Unicorn runs a block; its accesses are noted
// as they happen; when the next block begins, the pipeline times the one that ended.
#pragma once

#include <vector>

#include "isa/encoding.hh"
#include "isa/x86/context.hh"
#include "models/extension.hh"
#include "models/pc_ports.hh"
#include "quick-engine/loader.hh"
#include "quick-engine/machine.hh"
#include "quick-engine/mmu.hh"
#include "quick-engine/pipeline.hh"
#include "quick-engine/unicorn/cpu.hh"

namespace twz::quick
{

class Core final : public CpuEvents
{
  public:
    Core(Machine &machine, unsigned number, const Settings &settings);

    void boot(const BootState &state);
    // When it has something to do
    Cycle ready() const;
    // For one turn
    void run();
    // False if it is of a kind that the engine lacks
    bool receive(Cycle now, const ApicCommand &command);
    void forget_code(uint64_t frame);
    CoreSample sample(Cycle now);
    [[noreturn]] void stop(const char *reason, const std::string &detail, uint64_t pc);

    unsigned number() const { return number_; }
    uint64_t pc() { return cpu_.pc(); }
    uint64_t instructions() const { return pipeline_.instructions(); }

  private:
    friend class Debugger;

    enum class State : uint8_t { AwaitingStartup, Running, Halted };
    struct Span;
    // What an unlocked update has read, while other cores run
    struct Held {
        uint64_t pc;
        uint64_t address;
        uint64_t value;
        Cycle until;
    };

    // core.cc
    void block_begins(uint64_t pc, unsigned size) override;
    void translated(uint64_t start, uint64_t physical, uint64_t size) override
    {
        machine_.code.translated(start, physical, size);
    }
    void about_to_access(uint64_t physical, uintptr_t site) override;
    void accessed(uint64_t address, uint64_t physical, unsigned size, bool write,
                  uintptr_t site) override;
    void block_rewritten(uint64_t pc, uint64_t physical) override;
    void exception_raised(bool software) override;
    void fetch_refused() override;
    std::optional<isa::Page> walk(uint64_t address) override { return mmu_.peek(address); }
    void set_dirty(uint64_t address) override { mmu_.set_dirty(address); }
    const isa::State &extension_state() const override { return extension_.state(); }
    void control_register_written(unsigned number) override;
    void page_invalidated(uint64_t address) override { mmu_.invalidate(address); }
    std::optional<uint64_t> read_msr(uint32_t msr) override;
    bool write_msr(uint32_t msr, uint64_t value) override;
    uint64_t timestamp(uintptr_t site) override;
    void halted() override;
    void paused() override;
    uint32_t read_port(uint16_t port) override { return ports_.read(port); }
    void write_port(uint16_t port, uint32_t value) override;
    uint32_t read_device(uint64_t offset) override { return apic_.read(pipeline_.now(), offset); }
    void write_device(uint64_t offset, uint32_t value) override;

    Block &block_at(uint64_t pc, uint64_t physical, unsigned size);
    void decode(Block &block, uint64_t pc, uint64_t physical, unsigned size);
    void find_site(uintptr_t site);
    uint16_t instruction_at(uintptr_t site);
    [[noreturn]] void give_way(uintptr_t site);
    void note_access(const Access &access);
    void retire(const Stretch &stretch);
    void time_instructions(size_t end, uint64_t next_pc);
    void finish_block(uint64_t next_pc);
    void finish_block_before(uint64_t pc);
    void take_due_interrupt();
    void raise(const isa::Fault &fault);
    // Stops at the first unmapped byte.
    std::string read_virtual(uint64_t address, uint64_t size);
    std::string read_code(uint64_t address, uint64_t size);

    // instructions/computed.cc
    void compute(const isa::x86::Instruction &in, uint64_t pc, uintptr_t site) override;
    uint64_t address_of(const isa::x86::Instruction &in, uint64_t pc);
    Span reach(const isa::x86::Operand &operand, uint64_t address, uintptr_t site);
    void transfer(const Span &span, uint8_t *bytes, unsigned offset, unsigned size, bool write,
                  uintptr_t site);
    std::optional<uint64_t> value_held(const Span &span, unsigned size, uint64_t pc,
                                       uintptr_t site);

    // instructions/trapped.cc
    void undefined_instruction() override;
    void trapped(const isa::x86::Instruction &in) override;
    isa::Refusal emulate(const isa::x86::Instruction &in);
    isa::Refusal extension_instruction(const isa::Instruction &decoded, Instruction &timing);
    isa::Refusal jmpp(uint64_t target, Instruction &timing);
    isa::Refusal pret(Instruction &timing);
    isa::Refusal flush(const isa::x86::Instruction &in, Instruction &timing);
    void write_virtual(uint64_t address, const std::string &bytes);
    isa::Refusal m5op(unsigned function);
    isa::Refusal checked_access(const isa::Access &access, Transfer transfer, uint64_t &physical);
    void complete(const Instruction &timing);

    // debugger.cc
    void instruction_begins(uint64_t pc) override;

    // instructions/fotlea.cc
    void fotlea(const isa::Instruction &decoded, Instruction &timing);
    std::optional<isa::Slot> walk_fot(isa::FotWalk fot_walk, Instruction &timing);

    Machine &machine_;
    PhysicalMemory &memory_;
    NvmLog &nvm_log_;
    uint64_t tsc_adjust_ = 0;
    unsigned number_;
    Caches caches_;
    Mmu mmu_;
    Pipeline pipeline_;
    Extension extension_;
    Apic apic_;
    PcPorts ports_;
    State state_ = State::AwaitingStartup;
    bool rested_ = false;   // since the last sample
    bool gave_way_ = false; // the instruction at the PC has begun once
    std::optional<Held> held_;
    isa::x86::FloatState floats_; // Unicorn runs no instruction that uses them
    uint64_t user_stores_ = 0;
    Cycle deadline_ = 0;

    Block *block_ = nullptr; // the one that is running
    size_t timed_instructions_ = 0;
    size_t timed_accesses_ = 0;
    size_t next_site_ = 0;
    std::vector<Access> accesses_;
    Instruction trapped_; // kept, so that its steps are not allocated each time
    Cpu cpu_;
};

} // namespace twz::quick
