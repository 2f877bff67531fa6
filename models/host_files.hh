// Empty files in the run's folder, by which the command and an engine ask things of each other.
// configs/gem5/run_guest.py knows the same two.
#pragma once

#include <unistd.h>

#include <string>

namespace twz
{

// The command wants the run to end now, with its NVM saved.
inline bool stop_requested(const std::string &folder)
{
    return access((folder + "/stop").c_str(), F_OK) == 0;
}

// The engine makes it, and the command removes it once the guest's input has grown or ended.
constexpr const char *input_wanted = "input-wanted";

} // namespace twz
