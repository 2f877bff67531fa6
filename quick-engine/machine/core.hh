// One core: its parts, and when it runs, gives way, faults or takes an interrupt.
#pragma once

#include "models/pc_ports.hh"
#include "quick-engine/instructions/emulator.hh"
#include "quick-engine/instructions/rule_runner.hh"
#include "quick-engine/machine/block_timer.hh"
#include "quick-engine/machine/machine.hh"
#include "quick-engine/memory/loader.hh"

namespace twz::quick
{

class Core final : public DataPath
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
    void prepare_code(const Translation &block);
    CoreSample sample(Cycle now);
    void show_to(Windows &windows, const CoreSample &sample) const
    {
        windows.look_at(number_, sample, account_.progress ? account_.progress->spun : 0,
                        clock_reads_);
    }
    Handover::Core hand_over(); // handing_over.cc
    [[noreturn]] void stop(const char *reason, const std::string &detail, uint64_t pc);

    unsigned number() const { return number_; }
    uint64_t pc() { return cpu_.pc(); }
    Cycle now() const { return pipeline_.now(); }
    uint64_t instructions() const { return pipeline_.instructions(); }

  private:
    friend class CpuEvents;
    friend class Debugger;

    using State = Handover::Activity;
    // What an unlocked update has read, while other cores run
    struct Held {
        Update update;
        Cycle until;
    };

    void block_begins(uint64_t pc, unsigned size);
    void translated(uint64_t start, uint64_t physical, uint64_t size) override
    {
        machine_.code.translated(start, physical, size);
    }
    void may_translate_again(const Translation &block) override
    {
        if (machine_.reboots)
            machine_.reboots->code.note(number_, block);
    }
    void about_to_access(uint64_t physical, uintptr_t site) override;
    void accessed(uint64_t address, uint64_t physical, unsigned size, bool write, uintptr_t site);
    void block_rewritten(uint64_t pc, uint64_t physical) override;
    void compute(const isa::x86::Instruction &in, uint64_t pc, uintptr_t site) override
    {
        rules_.run(in, pc, site);
    }
    void trapped(const isa::x86::Instruction &in) override;
    void undefined_instruction() override;
    void exception_raised(unsigned vector, bool software) override;
    void fetch_refused() override;
    void halted() override;
    void paused() override;
    std::optional<isa::Page> walk(uint64_t address) override;
    void set_dirty(uint64_t address) override { mmu_.set_dirty(address); }
    void page_invalidated(uint64_t address) override { mmu_.invalidate(address); }
    const isa::State &extension_state() const override { return extension_.state(); }
    void prefetched(uint64_t address, uintptr_t site) override;
    isa::Refusal locate(const isa::Access &access, Cpu::Place &place) override;
    std::optional<uint64_t> value_held(const Update &update, uintptr_t site) override;

    void begin_on_another_page(uint64_t pc, unsigned size, bool user);
    bool is_raced_for(uint64_t physical);
    [[noreturn]] void give_way(uintptr_t site);
    void take_due_interrupt();
    void raise(const isa::Fault &fault);

    // core_registers.cc
    void control_register_written(unsigned number) override;
    std::optional<uint64_t> read_msr(uint32_t msr) override;
    bool write_msr(uint32_t msr, uint64_t value) override;
    uint64_t timestamp(uintptr_t site) override;
    uint32_t read_port(uint16_t port) override { return ports_.read(port); }
    void write_port(uint16_t port, uint32_t value) override;
    uint32_t read_device(uint64_t offset) override { return apic_.read(pipeline_.now(), offset); }
    void write_device(uint64_t offset, uint32_t value) override;

    // m5op_caller.cc
    class Caller;
    void serve_m5op(unsigned function, uint64_t pc);

    // debugger.cc
    void instruction_begins(uint64_t pc) override;

    Machine &machine_;
    unsigned number_;
    Counters counters_;
    CoreAccount &account_;
    Caches caches_;
    Mmu mmu_;
    VirtualMemory memory_;
    Pipeline pipeline_;
    Extension extension_;
    Apic apic_;
    PcPorts ports_;
    BlockTimer blocks_;
    RuleRunner rules_;
    Emulator emulator_;
    State state_ = State::AwaitingStartup;
    bool rested_ = false; // since the last sample
    std::optional<Held> held_;
    Cycle deadline_ = 0; // the latest until which the guest has said that a thread sleeps
    uint64_t tsc_adjust_ = 0;
    uint64_t user_stores_ = 0;
    uint64_t clock_reads_ = 0;
    Cpu cpu_;
};

} // namespace twz::quick
