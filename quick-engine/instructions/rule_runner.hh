// Runs instructions by their rules in isa/x86, in the middle of Unicorn's blocks. Whatever can make
// one start again comes before it changes anything.
#pragma once

#include "isa/x86/context.hh"
#include "quick-engine/instructions/data_path.hh"

namespace twz::quick
{

class RuleRunner
{
  public:
    RuleRunner(Cpu &cpu, DataPath &path, bool several_cores)
        : cpu_(cpu), path_(path), several_cores_(several_cores)
    {
    }

    void run(const isa::x86::Instruction &in, uint64_t pc, uintptr_t site);

    isa::x86::FloatState floats; // Unicorn runs no instruction that uses them

  private:
    struct Span;

    Span reach(const isa::x86::Operand &operand, uint64_t address, uintptr_t site);
    void transfer(const Span &span, uint8_t *bytes, unsigned offset, unsigned size, bool write,
                  uintptr_t site);
    std::optional<uint64_t> value_held(const Span &span, unsigned size, uint64_t pc,
                                       uintptr_t site);

    Cpu &cpu_;
    DataPath &path_;
    bool several_cores_;
};

} // namespace twz::quick
