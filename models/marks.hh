// A mark, and the regions that gem5's work items and statistics calls stand for.
#pragma once

#include <functional>
#include <map>
#include <string>

namespace twz
{

struct Mark {
    std::string edge; // begin, end, or drop: the region's latest begin does not count
    uint64_t item = 0;
    uint64_t thread = 0; // isa::State::thread
    std::string name{};  // of a region, or of the m5op that ended the program
    unsigned core = 0;
};

// gem5 lets these calls come in any order. The marks that they make always pair up.
class M5Regions
{
  public:
    using Send = std::function<void(const Mark &)>;
    using Note = std::function<void(const std::string &)>;

    static constexpr const char *statistics_name = "stats"; // only its passes are ever dropped

    M5Regions(Send send, Note note) : send_(std::move(send)), note_(std::move(note)) {}

    void work(bool begin, uint64_t number, uint64_t thread);
    void statistics(bool dump, bool reset);
    void program_ends();

    // After a dump, the next pass counts only if another dump ends it.
    enum class Statistics : uint8_t { Untouched, Reset, Dumped };

    std::map<uint64_t, uint64_t> open; // passes of each work item
    Statistics last_call = Statistics::Untouched;

  private:
    void send(const char *edge, const std::string &name, uint64_t thread = 0) const;

    Send send_;
    Note note_;
    bool has_statistics_ = false;
};

} // namespace twz
