// The quick engine's part in --sample. From the start of the measured run, time is cut into cells
// of host.cell cycles. host.windows has each window's first and last cell. At the start of the
// first, N, it hands the machine over into the folder window-N, and goes on. Beside the handover it
// leaves:
//
//   start           the handover's cycle, and how many marks of regions came before
//   quick.progress  a log of models/accounts/progress.hh, up to the end of the cell after the last
//   ready           once both are whole
//
// Two cells in every 31 are timed whole, for gem5 to be compared with. The file `gaps` has a word
// for each cell that is not.
#pragma once

#include <deque>

#include "models/accounts/progress.hh"
#include "models/watchdog.hh"
#include "quick-engine/timing/alternation.hh"

namespace twz::quick
{

class Windows
{
  public:
    using HandOver = std::function<Cycle(const std::string &folder)>;

    Windows(const Settings &settings, Progress &progress, Alternation &alternation,
            HandOver hand_over);

    // True if the cells start with it, and so `reach` is due
    bool mark(uint64_t item, Cycle now);
    // Every core has come that far. False if windows were wanted, and all are ready.
    bool reach(Cycle now);
    // When to call that next, or `usual` before the cells have started
    Cycle next(Cycle now, Cycle usual) const;

    // One sample of a busy core. It waits if it goes round without pause, or mostly reads the
    // clock.
    void look_at(unsigned core, const CoreSample &sample, uint64_t spun, uint64_t clock_reads);
    // At the run's end. `looks` gets how many samples there were, and how many of them waited.
    void finish();

  private:
    struct Span {
        uint64_t first, last;
    };

    struct Look {
        std::array<uint64_t, 8> registers{};
        uint64_t count = 0;
        uint64_t instructions = 0;
        uint64_t stores = 0;
        uint64_t spun = 0;
        uint64_t clock_reads = 0;
    };

    std::string folder_of(uint64_t cell) const;
    void open(Span window);
    void close();
    void enter(uint64_t cell);

    std::string folder_;
    Progress &progress_;
    Alternation &alternation_;
    HandOver hand_over_;
    Cycle length_;
    uint64_t first_item_;
    uint64_t most_pending_; // handovers that gem5 has yet to use, as they are large
    std::optional<Cycle> origin_;
    bool wants_any_;
    std::deque<Span> wanted_;
    std::deque<Span> open_;
    std::deque<uint64_t> pending_;
    std::ofstream gaps_;
    uint64_t cell_ = 0;
    uint64_t marks_ = 0;
    std::vector<Look> last_looks_;
    uint64_t looks_ = 0;
    uint64_t waits_ = 0;
};

} // namespace twz::quick
