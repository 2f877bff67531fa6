#include "quick-engine/timing/alternation.hh"

#include <cmath>

namespace twz::quick
{
namespace
{

constexpr int64_t windows_in_a_parameter = 5; // sample.window is in cycles, and made for gem5
constexpr int64_t longest_gap = 128;          // in windows
constexpr int64_t warmed_in_full = 3;         // windows, at the end of a gap
constexpr int64_t gaps_since_mark = 4;        // so that no phase of a region goes unseen for long
// With more lines passing between cores, their waits depend on timing that a gap lacks.
constexpr int64_t instructions_a_transfer = 500;
constexpr float enough_runs = 2;
constexpr double surprise = 0.15;
constexpr double least_known = 0.8; // of a window's cycles

} // namespace

Alternation::Alternation(const Settings &settings, Counters &counters, SharedCaches &caches)
    : caches_(caches), untimed_(caches.memory.fast_forwarding),
      hands_over_(settings.has("host.windows")),
      window_length_(static_cast<int64_t>(settings.number("sample.window")) /
                     windows_in_a_parameter),
      timed_after_mark_(static_cast<int64_t>(settings.number("host.alternate"))),
      target_(static_cast<double>(settings.number("sample.error")) / 100), costs_(1 << cost_bits),
      untimed_cycles_(
          counters.add("sample.untimed_cycles", Unit::Cycles, "estimated, over all cores")),
      variance_(counters.add("sample.variance", Unit::Count, "of that, in cycles squared"))
{
    left_ = window_length_;
}

bool Alternation::price(Block &block)
{
    const auto count = static_cast<uint16_t>(block.instructions.size());
    const uint32_t key = key_of(block.physical, count);
    const Cost &cost = cost_of(key);
    if (count == 0 || cost.key != key || cost.each < 0)
        return false;
    const Instruction &last = block.instructions.back();
    if (last.role == Role::Pause) // so that spinning is always seen
        return false;
    block.priced = {window_, price_of(cost.each), count, last.fast_string || last.loop != 0};
    return true;
}

void Alternation::retire(Pipeline &pipeline, const Stretch &stretch)
{
    const int64_t count = stretch.last - stretch.first;
    const uint32_t key = key_of(stretch.physical, count);
    Cost &cost = cost_of(key);
    if (untimed_) {
        const bool known = cost.key == key && cost.each >= 0;
        pipeline.skip(stretch, charge(price_of(known ? cost.each : guess(count))));
    } else {
        time(pipeline, stretch, cost, key);
    }
    left_ -= count;
    if (left_ <= 0)
        next_phase();
}

void Alternation::time(Pipeline &pipeline, const Stretch &stretch, Cost &cost, uint32_t key)
{
    const Cycle before = pipeline.now();
    pipeline.execute(stretch);
    if (warming_)
        return;
    const auto cycles = static_cast<float>(pipeline.now() - before);
    if (cost.key != key)
        cost = {key, window_};
    if (std::exchange(cost.window, window_) != window_) {
        cost.before = cost.each;
        // Code that seldom runs keeps all that is known of it.
        const float kept = cost.runs > 8 * enough_runs ? 0.5F : 1;
        cost.cycles *= kept;
        cost.runs *= kept;
    }
    cost.cycles += cycles;
    if (++cost.runs >= enough_runs)
        cost.each = cost.cycles / cost.runs;
    tested_.cycles += cycles;
    if (cost.before >= 0) {
        tested_.known += cycles;
        tested_.predicted += cost.before;
    }
}

// Too much code that no window has met ends the gap.
float Alternation::guess(int64_t count)
{
    unknown_left_ -= count;
    if (unknown_left_ < 0)
        planned_ -= std::exchange(left_, 0);
    return per_instruction_ * static_cast<float>(count);
}

void Alternation::begin_window()
{
    const uint64_t gap_cycles = std::exchange(gap_price_, 0) >> fraction_bits;
    const auto cycles = static_cast<double>(gap_cycles);
    const double variance = cycles * cycles * square_error_;
    variance_ += std::llround(variance);
    since_mark_.variance += variance;
    since_mark_.cycles += cycles;
    untimed_cycles_ += gap_cycles;
    since_mark_.instructions += std::exchange(planned_, 0) + window_length_;
    far_from_window_ = INT64_MAX;
    // The pipeline and the predictors have missed the gap.
    warming_ = std::exchange(untimed_, false);
    left_ = warming_ ? window_length_ / 4 : window_length_;
    tested_ = {0, 0, 0, caches_.transfers};
    window_++;
}

void Alternation::end_window()
{
    since_mark_.cycles += tested_.cycles;
    per_instruction_ = static_cast<float>(tested_.cycles) / static_cast<float>(window_length_);
    const double error = std::min(1.0, std::abs(tested_.known / (tested_.predicted + 1) - 1));
    const bool is_tested = tested_.known >= least_known * tested_.cycles;
    if (is_tested)
        square_error_ = std::max(error * error, (square_error_ + error * error) / 2);
    const bool is_narrow = 4 * std::sqrt(since_mark_.variance) <= target_ * since_mark_.cycles;
    gap_length_ = !is_tested || error > surprise || !is_narrow
                      ? gap_length_ / 2
                      : std::clamp(2 * gap_length_, window_length_, longest_gap * window_length_);
    gap_length_ = std::min(gap_length_, since_mark_.instructions / gaps_since_mark);
    // Threads that fight also have quiet spells, so each window's excess must first be made up for.
    const auto transfers = static_cast<int64_t>(caches_.transfers - tested_.transfers);
    since_mark_.contention = std::max<int64_t>(
        0, since_mark_.contention + transfers * instructions_a_transfer - window_length_);
    if (held_ || !is_tested || gap_length_ < window_length_ ||
        since_mark_.instructions < timed_after_mark_ || since_mark_.contention > 0) {
        begin_window();
        return;
    }
    // At random, so that no period of the program's can line up with the windows
    far_from_window_ = warmed_in_full * window_length_;
    planned_ = left_ = gap_length_ / 2 + static_cast<int64_t>(dice_() % gap_length_);
    unknown_left_ = left_ / 100;
    untimed_ = had_gap_ = true;
}

void Alternation::next_phase()
{
    if (untimed_)
        begin_window();
    else if (std::exchange(warming_, false))
        left_ = window_length_;
    else
        end_window();
}

bool Alternation::hold(bool held)
{
    held_ = held;
    if (held && untimed_) {
        planned_ -= left_;
        begin_window();
    }
    return std::exchange(had_gap_, untimed_);
}

void Alternation::mark()
{
    begin_window();
    since_mark_ = {};
}

} // namespace twz::quick
