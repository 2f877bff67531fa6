// What each core turned to, and when. The file has a line for each event: cycle, core, kind, value.
#pragma once

#include <fstream>
#include <string>

namespace twz
{

class Timeline
{
  public:
    explicit Timeline(const std::string &path) : file_(path) {}

    // "thread" and its name, "idle", "trap" and its vector, or "return" from that
    void add(uint64_t now, unsigned core, const char *kind, uint64_t value = 0)
    {
        if (recording && ++events_ <= most)
            file_ << now << ' ' << core << ' ' << (events_ < most ? kind : "full") << ' ' << value
                  << '\n';
    }

    bool written() { return static_cast<bool>(file_.flush()); }

    bool recording = false;

  private:
    static constexpr uint64_t most = 1'000'000;

    std::ofstream file_;
    uint64_t events_ = 0;
};

} // namespace twz
