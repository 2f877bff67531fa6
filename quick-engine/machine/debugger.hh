// The quick engine's side of --gdb. Unicorn calls the running core before each instruction, and the
// others wait between blocks.
#pragma once

#include <memory>
#include <vector>

#include "debugger/session.hh"

namespace twz::quick
{

class Core;

class Debugger final : public debug::Target
{
  public:
    Debugger(const std::vector<std::unique_ptr<Core>> &cores, const std::string &folder);

    unsigned cores() const override { return cores_.size(); }
    debug::Registers registers(unsigned core) override;
    void set_registers(unsigned core, const debug::Registers &registers) override;
    bool read(unsigned core, uint64_t address, char *bytes, unsigned size) override;
    bool write(unsigned core, uint64_t address, const char *bytes, unsigned size) override;

    void finish(const std::string &reason, uint64_t pc);

  private:
    friend class Core;

    const std::vector<std::unique_ptr<Core>> &cores_;
    bool changed_ = false; // gdb wrote something, which the running block may not see

  public:
    debug::Session session;
};

} // namespace twz::quick
