// The files of the run's folder that the guest reads and writes through m5ops.
#pragma once

#include <map>
#include <string>

#include "models/settings.hh"

namespace twz::quick
{

class GuestFiles
{
  public:
    explicit GuestFiles(const Settings &settings) : folder_(settings.text("host.folder") + "/") {}

    void write(const std::string &name, uint64_t offset, const std::string &data);
    std::string read_input(uint64_t offset, uint64_t size) const;

  private:
    std::string folder_;
    std::map<std::string, int> files_; // descriptors, which stay open to the end
};

} // namespace twz::quick
