#include "quick-engine/machine/windows.hh"

#include <algorithm>
#include <filesystem>
#include <sstream>
#include <thread>

#include <twz/m5ops.h>

#include "models/supervisor.hh"

namespace twz::quick
{
namespace
{

namespace fs = std::filesystem;

// A loop that reads the clock this often does little else.
constexpr uint64_t instructions_between_readings = 20;
constexpr uint64_t timed_every = 31; // a prime, so that it beats with no loop

} // namespace

Windows::Windows(const Settings &settings, Progress &progress, Alternation &alternation,
                 HandOver hand_over)
    : folder_(settings.text("host.folder")), progress_(progress), alternation_(alternation),
      hand_over_(std::move(hand_over)), length_(settings.number("host.cell")),
      first_item_(settings.number("host.first_item")),
      most_pending_(settings.number("host.most_pending")), wants_any_(settings.has("host.windows")),
      gaps_(folder_ + "/gaps", std::ios::binary), last_looks_(settings.number("cpu.cores"))
{
    std::istringstream cells(wants_any_ ? settings.text("host.windows") : "");
    for (Span window{}; cells >> window.first >> window.last;)
        wanted_.push_back(window);
}

std::string Windows::folder_of(uint64_t cell) const
{
    return folder_ + "/window-" + std::to_string(cell);
}

bool Windows::mark(uint64_t item, Cycle now)
{
    marks_ += item == TWZ_WORK_REGION ? 1 : 0;
    if (origin_ || item != first_item_)
        return false;
    origin_ = now;
    return true;
}

Cycle Windows::next(Cycle now, Cycle usual) const
{
    return origin_ ? *origin_ + ((std::max(now, *origin_) - *origin_) / length_ + 1) * length_
                   : usual;
}

void Windows::open(Span window)
{
    const auto is_used = [this](uint64_t each) {
        return !fs::exists(folder_of(each) + "/handover");
    };
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
        pending_.erase(std::remove_if(pending_.begin(), pending_.end(), is_used), pending_.end());
        if (pending_.size() < most_pending_ + open_.size())
            break;
    }
    const std::string folder = folder_of(window.first);
    fs::create_directory(folder);
    const Cycle start = hand_over_(folder + "/handover");
    if (!(std::ofstream(folder + "/start") << start << ' ' << marks_ << std::flush))
        cannot_write("a window");
    progress_.logs.emplace_back(folder + "/quick.progress", std::ios::binary);
    open_.push_back(window);
    pending_.push_back(window.first);
}

void Windows::close()
{
    if (!progress_.logs.front().flush() ||
        !std::ofstream(folder_of(open_.front().first) + "/ready"))
        cannot_write("a window");
    progress_.logs.pop_front();
    open_.pop_front();
}

void Windows::enter(uint64_t cell)
{
    if (alternation_.hold(cell % timed_every < 2))
        gaps_.write(reinterpret_cast<const char *>(&cell_), sizeof cell_);
    cell_ = cell;
}

// While all cores sleep, time may have jumped over several cells.
bool Windows::reach(Cycle now)
{
    if (!origin_)
        return true;
    const uint64_t cell = (std::max(now, *origin_) - *origin_) / length_;
    enter(cell);
    for (;; wanted_.pop_front()) {
        while (!open_.empty() && open_.front().last + 2 <= cell)
            close();
        if (wanted_.empty() || wanted_.front().first > cell)
            return !wants_any_ || !wanted_.empty() || !open_.empty();
        open(wanted_.front());
    }
}

void Windows::look_at(unsigned core, const CoreSample &sample, uint64_t spun, uint64_t clock_reads)
{
    Look &last = last_looks_[core];
    const uint64_t ran =
        sample.instructions - std::exchange(last.instructions, sample.instructions);
    const bool stored = std::exchange(last.stores, sample.user_stores) != sample.user_stores;
    const bool pauses = std::exchange(last.spun, spun) != spun;
    const uint64_t readings = clock_reads - std::exchange(last.clock_reads, clock_reads);
    const bool goes_round = !stored && std::count(last.registers.begin(), last.registers.end(),
                                                  sample.registers.value()) != 0;
    last.registers[last.count++ % last.registers.size()] = sample.registers.value();
    if (!origin_ || sample.activity != CoreSample::Activity::Busy)
        return;
    looks_++;
    waits_ += !pauses && (goes_round || readings * instructions_between_readings > ran) ? 1 : 0;
}

void Windows::finish()
{
    while (!open_.empty())
        close();
    if (origin_)
        enter(0);
    if (!gaps_.flush() || !(std::ofstream(folder_ + "/looks") << looks_ << ' ' << waits_ << '\n'
                                                              << std::flush))
        cannot_write("what sampling needs");
}

} // namespace twz::quick
