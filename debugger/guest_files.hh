// What the debugger learns from the files that the kernel writes; see guest-kernel/arch/host.c.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace twz::debug
{

class GuestFiles
{
  public:
    explicit GuestFiles(std::string folder) : folder_(std::move(folder)) {}

    // The loaded modules, in gdb's format. The command leaves their ELF files in the folder.
    std::string library_list() const;
    std::optional<uint8_t> exit_status() const;
    // Since the last call, without control characters; empty when there is no more
    std::string more_console(size_t limit);

  private:
    std::string folder_;
    uint64_t console_shown_ = 0;
};

} // namespace twz::debug
