#include "models/dram.hh"

#include <algorithm>

namespace twz
{
namespace
{

constexpr uint64_t line_bytes = 64;
constexpr uint64_t interleave = 256;

} // namespace

Dram::Dram(const Settings &settings, Counters &counters)
    : jitter_(settings), latency_(settings.number("dram.latency")),
      write_latency_(settings.number("dram.write_latency")),
      row_miss_latency_(settings.number("dram.row_miss_latency")),
      line_time_(line_bytes * settings.number("dram.channels") * 1'000'000'000'000 /
                 settings.number("dram.bandwidth")),
      row_size_(settings.number("dram.row_size")),
      write_queue_(settings.number("dram.write_queue")),
      channels_(settings.number("dram.channels"),
                {std::vector<Bank>(settings.number("dram.banks")), {}}),
      reads_(counters.add("dram.reads", Unit::Count, "lines read")),
      writes_(counters.add("dram.writes", Unit::Count, "lines written")),
      row_misses_(counters.add("dram.row_misses", Unit::Count, "accesses that opened a row"))
{
}

Dram::Channel &Dram::locate(uint64_t address, uint64_t &row)
{
    const uint64_t block = address / interleave;
    row = block / channels_.size() * interleave / row_size_;
    return channels_[block % channels_.size()];
}

// When the line starts to cross the channel. Other banks use the channel while a row opens.
Picoseconds Dram::transfer(Channel &channel, uint64_t row, Picoseconds now)
{
    const uint64_t count = channel.banks.size();
    Bank &bank = channel.banks[(row + row / count) % count]; // so that strides spread too
    bank.free = std::max(bank.free, now);
    if (std::exchange(bank.row, row) != row) {
        row_misses_++;
        bank.free += row_miss_latency_;
    }
    const Picoseconds turn = std::max(channel.free, now);
    channel.free = turn + line_time_;
    return std::max(turn, bank.free);
}

Picoseconds Dram::read(Picoseconds now, uint64_t address)
{
    reads_++;
    uint64_t row = 0;
    Channel &channel = locate(address, row);
    return transfer(channel, row, now) + jitter_.around(latency_);
}

Picoseconds Dram::write(Picoseconds now, uint64_t address)
{
    writes_++;
    uint64_t row = 0;
    Channel &channel = locate(address, row);
    channel.writes.push_back(row);
    // It takes the entry that the last batch frees in its turn.
    const Picoseconds later = (write_queue_ - channel.writes.size()) * line_time_;
    const Picoseconds accepted = std::max(now + later, channel.drained) - later;
    if (channel.writes.size() == write_queue_) {
        std::sort(channel.writes.begin(), channel.writes.end());
        for (const uint64_t each : channel.writes)
            channel.drained = std::max(channel.drained, transfer(channel, each, now));
        channel.writes.clear();
    }
    return accepted + write_latency_;
}

} // namespace twz
