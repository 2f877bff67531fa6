// The files of the run's folder that a guest reads and writes through m5ops.
#pragma once

#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <set>

#include "models/settings.hh"

namespace twz
{

class GuestFiles
{
  public:
    explicit GuestFiles(const Settings &settings);

    // False if <twz/m5ops.h> has no such stream
    bool append(uint64_t stream, const std::string &data);
    // For the result, once
    void note(const std::string &sentence);
    // m5_write_file's, below m5out/. Gives the reason if it cannot.
    std::optional<std::string> write(const std::string &name, uint64_t offset,
                                     const std::string &data) const;

    // How many of those bytes there are
    static uint64_t available(const std::filesystem::path &file, uint64_t offset, uint64_t size);
    static std::string read(const std::filesystem::path &file, uint64_t offset, uint64_t size);

    const std::filesystem::path folder;
    const std::filesystem::path input;
    const std::filesystem::path readfile; // m5_read_file's, or empty

  private:
    std::map<uint64_t, std::ofstream> streams_;
    std::set<std::string> notes_;
};

} // namespace twz
