// Many boots that differ only in some pages of the NVM, without running their common start again.
//
// A process of the engine waits as a snapshot, and forks for each boot. A snapshot serves any NVM
// that agrees with its own on the pages that it has touched. A boot becomes a further snapshot when
// it comes to the first page that the command expects to vary. So the snapshots form a chain, and
// the last one listens on the socket host.reboots. scripts/twzsim/crash/reboots.py is the other
// end.
//
// Messages are words, and a list is its length and then its items.
//   To a snapshot:  Leave, or
//                   Boot, a list of pages (offset and bytes), and a list of offsets that may vary
//   From it:        Ended and a wait status, or
//                   Paused and a list of the offsets touched since the last snapshot
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <unordered_set>
#include <vector>

#include "models/settings.hh"
#include "quick-engine/memory/physical_memory.hh"
#include "quick-engine/persistence/expected_code.hh"

namespace twz::quick
{

class Reboots
{
  public:
    using Translate = std::function<void(unsigned core, const Translation &block)>;

    Reboots(const Settings &settings, PhysicalMemory &memory,
            std::function<uint64_t()> instructions, Translate translate);

    // Returns in a child, for each boot.
    void serve();
    std::chrono::duration<double> waited() const { return waited_; }

    ExpectedCode code;

  private:
    enum Message : uint8_t { Leave, Boot, Ended, Paused };

    // The run's folder as it stands, for each boot to start from
    class Folder
    {
      public:
        explicit Folder(std::filesystem::path path);
        void restore() const;

      private:
        std::filesystem::path path_;
        std::map<std::filesystem::path, uintmax_t> sizes_; // files only grow
        std::map<int, off_t> positions_;
    };

    void about_to_touch(uint64_t offset);
    void receive_boot();
    void receive(void *data, size_t size) const;
    uint64_t receive() const;
    void send(const std::vector<uint64_t> &words) const;

    int socket_;
    std::filesystem::path folder_;
    const SparseMemory &nvm_;
    std::function<uint64_t()> instructions_;
    Translate translate_;
    std::unordered_set<uint64_t> touched_, varying_;
    std::vector<uint64_t> newly_touched_;
    uint64_t paused_at_ = 0; // in instructions
    std::chrono::duration<double> waited_{};
};

} // namespace twz::quick
