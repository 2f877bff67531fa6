// The functional x86 core. Only this folder knows that it is Unicorn.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "isa/paging.hh"
#include "isa/protected_call.hh"
#include "models/handover.hh"
#include "quick-engine/unicorn/handling.hh"

struct uc_struct;

namespace twz::quick
{

// What Unicorn needs to translate a block of 64-bit code, within one page, once more
struct Translation {
    uint64_t pc, physical;
    uint32_t size, flags, hidden_flags;
    int options;
};

// What the core tells or asks the machine around it. Cpu::restart and a fault both leave these
// calls by longjmp, so no frame in between may own anything.
class CpuEvents
{
  public:
    virtual ~CpuEvents() = default;
    // This and `accessed` run so often that they are not virtual. The machine defines them.
    void block_begins(uint64_t pc, unsigned size);
    // Only after Cpu::report_instructions
    virtual void instruction_begins(uint64_t pc) = 0;
    // Of a new block that starts at `start`, the part in one frame. Both addresses are physical.
    virtual void translated(uint64_t start, uint64_t physical, uint64_t size) = 0;
    virtual void may_translate_again(const Translation &block) = 0;
    // Only after Cpu::announce_accesses, and not for every access. Cpu::leave_before may follow.
    virtual void about_to_access(uint64_t physical, uintptr_t site) = 0;
    // After the access, for each page of it. `site` identifies the instruction through Cpu::pc_of.
    void accessed(uint64_t address, uint64_t physical, unsigned size, bool write, uintptr_t site);
    // The instruction at `pc` is about to write into its own block, and will start again.
    virtual void block_rewritten(uint64_t pc, uint64_t physical) = 0;
    // For Handling::Rule, in the middle of a block
    virtual void compute(const isa::x86::Instruction &in, uint64_t pc, uintptr_t site) = 0;
    // For Handling::Trap, at the PC. If this returns, the next instruction follows.
    virtual void trapped(const isa::x86::Instruction &in) = 0;
    // Before the core delivers it. A software interrupt is at the end of its block.
    virtual void exception_raised(unsigned vector, bool software) = 0;
    // The block at the PC cannot begin, and the core is about to raise the fault.
    virtual void fetch_refused() = 0;
    virtual void undefined_instruction() = 0;
    virtual std::optional<isa::Page> walk(uint64_t address) = 0;
    virtual void set_dirty(uint64_t address) = 0;
    virtual const isa::State &extension_state() const = 0;
    virtual void control_register_written(unsigned number) = 0;
    virtual void page_invalidated(uint64_t address) = 0;
    // Empty or false leaves the MSR to the core.
    virtual std::optional<uint64_t> read_msr(uint32_t msr) = 0;
    virtual bool write_msr(uint32_t msr, uint64_t value) = 0;
    virtual uint64_t timestamp(uintptr_t site) = 0;
    virtual void halted() = 0;
    virtual void paused() = 0;
    virtual uint32_t read_port(uint16_t port) = 0;
    virtual void write_port(uint16_t port, uint32_t value) = 0;
    virtual uint32_t read_device(uint64_t offset) = 0;
    virtual void write_device(uint64_t offset, uint32_t value) = 0;
};

// Only one runs at a time, because the linker-level wrappers have no context of their own.
class Cpu
{
  public:
    struct Place {
        uint64_t physical;
        uint8_t *data;
    };

    explicit Cpu(CpuEvents &events);

    void map_memory(uint64_t physical, uint64_t size, uint8_t *data);
    void map_device(uint64_t physical);
    void start_in_long_mode(uint64_t pc, uint64_t page_tables);
    void start_in_real_mode(uint64_t physical);
    // Before the core first runs. It is slower, and changes no timing.
    void report_instructions() { reports_instructions_ = true; }
    bool reports_instructions() const { return reports_instructions_; }
    static void announce_accesses();
    // Until Cpu::leave. Returns null, or the reason if the core gives up.
    const char *run();

    uint64_t &reg(unsigned number);
    uint64_t &pc();
    uint64_t pc_of(uintptr_t site);
    uint32_t selector(unsigned segment) const;
    uint64_t flags() const;
    void set_flags(uint64_t flags);
    // The arithmetic flags alone
    uint64_t conditions() const;
    void set_conditions(uint64_t flags);
    unsigned ring() const;
    void set_ring(const isa::Ring &ring);
    uint64_t control_register(unsigned number) const;
    uint64_t segment_base(bool gs) const;
    uint64_t star() const;
    unsigned code_bits() const;
    bool paging() const;
    bool write_protect() const;
    bool interruptible() const;
    // Those that Unicorn holds, while no core runs
    void read_registers(Handover::Registers &to);

    // For an instruction that runs by its rule. Faults unless the page is plain memory.
    Place reach(uint64_t address, bool write, uintptr_t site);
    void set_block(uint64_t physical, uint64_t size)
    {
        block_start_ = physical;
        block_end_ = physical + size;
    }
    // Before a store. One that would change the running block abandons it.
    void guard_block(uint64_t physical, unsigned size, uintptr_t site)
    {
        if (physical < block_end_ && physical + size > block_start_)
            rewrites_block(std::max(physical, block_start_), site);
    }

    // Abandons the instruction at `site`, which CpuEvents::exception_raised then sees.
    [[noreturn]] void raise(const isa::Fault &fault, uintptr_t site);
    // These change the PC to the handler's.
    void deliver(const isa::Fault &fault);
    void deliver_interrupt(unsigned vector);
    // Abandons the current block and continues from the PC.
    [[noreturn]] void restart();
    // Abandons the current block and returns from Cpu::run.
    [[noreturn]] void leave();
    // The same from an instruction's first access, as a fault would. It runs again afterwards.
    [[noreturn]] void leave_before(uintptr_t site);
    // Of the frame that the host has at `data`
    void forget_code(uint8_t *data);
    void forget_translations();
    // Whatever is mapped now, and from within any core's event. False if that is a translation's.
    bool translate(const Translation &block, const uint8_t *code);

    // From Unicorn's own numbering of memory
    uint64_t physical_of(uint64_t ram_address) const;

  private:
    struct Region {
        uint64_t ram_address;
        uint64_t physical;
        uint64_t size;
    };

    void select();
    void rewrites_block(uint64_t physical, uintptr_t site);

    CpuEvents &events_;
    uc_struct *engine_ = nullptr;
    void *cpu_ = nullptr;
    void *env_ = nullptr;
    std::vector<Region> regions_;
    uint64_t block_start_ = 0; // physical
    uint64_t block_end_ = 0;
    bool left_ = false;
    bool reports_instructions_ = false;
};

} // namespace twz::quick
