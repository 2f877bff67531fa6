// When a DRAM access completes. Lines are spread over channels, and rows over their banks. A bank
// keeps its last row open. Writes are posted: a channel queues them, and when its queue is full
// writes them all, by row, while reads wait.
#pragma once

#include <vector>

#include "models/counters.hh"
#include "models/jitter.hh"

namespace twz
{

class Dram
{
  public:
    Dram(const Settings &settings, Counters &counters);

    // Times are at the last cache, and must not go back.
    Picoseconds read(Picoseconds now, uint64_t address);
    Picoseconds write(Picoseconds now, uint64_t address);

  private:
    struct Bank {
        uint64_t row = ~0UL;
        Picoseconds free = 0;
    };

    struct Channel {
        std::vector<Bank> banks;
        std::vector<uint64_t> writes; // their rows
        Picoseconds free = 0;
        Picoseconds drained = 0;
    };

    Channel &locate(uint64_t address, uint64_t &row);
    Picoseconds transfer(Channel &channel, uint64_t row, Picoseconds now);

    Jitter jitter_;
    Picoseconds latency_;
    Picoseconds write_latency_;
    Picoseconds row_miss_latency_;
    Picoseconds line_time_; // on one channel
    uint64_t row_size_;
    uint64_t write_queue_;
    std::vector<Channel> channels_;
    uint64_t &reads_;
    uint64_t &writes_;
    uint64_t &row_misses_;
};

} // namespace twz
