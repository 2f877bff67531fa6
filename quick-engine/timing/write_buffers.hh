// When flushes and non-temporal stores become durable. gem5-ext/memory/persist_unit.hh has the
// protocol.
#pragma once

#include <algorithm>
#include <deque>
#include <vector>

#include "quick-engine/instructions/instruction.hh"
#include "quick-engine/memory/caches.hh"

namespace twz::quick
{

class WriteBuffers
{
  public:
    WriteBuffers(Caches &caches, const Settings &settings, Counters &counters)
        : caches_(caches), limit_(settings.number("cpu.write_buffers")),
          ownership_(Clock(settings).cycle(settings.number("cpu.ownership_latency"))),
          writes_(settings.number("cpu.writes_in_flight")),
          flushes_(counters.add("persist.flushes", Unit::Count, "clwb, clflushopt and clflush")),
          lines_(counters.add("persist.non_temporal_lines", Unit::Count, "lines combined into")),
          fence_cycles_(
              counters.add("persist.fence_cycles", Unit::Cycles, "fences' wait for those"))
    {
    }

    // When another access may use the line
    Cycle line_free(Cycle now, uint64_t line)
    {
        for (Buffer &buffer : buffers_)
            if (buffer.line == line && buffer.opened <= now)
                now = std::max(now, close(now, buffer));
        return now;
    }

    // When the core may go on to its next store
    [[gnu::noinline]] Cycle accept(Cycle now, const Access &access)
    {
        const uint64_t line = access.physical / line_size;
        const bool flush = access.transfer != Transfer::NonTemporalStore;
        const auto combines = [=](const Buffer &each) {
            return each.line == line && each.done == 0;
        };
        auto buffer = std::find_if(buffers_.begin(), buffers_.end(), combines);
        if (flush || buffer == buffers_.end()) {
            now = make_room(line_free(now, line));
            buffer = buffers_.insert(buffers_.end(), {line, 0, now, 0});
            (flush ? flushes_ : lines_)++;
        }
        if (flush) {
            buffer->done = caches_.flush(now, line, access.transfer != Transfer::WriteBack);
        } else {
            buffer->written |= ((1UL << access.size) - 1) << access.physical % line_size;
            if (buffer->written == ~0UL)
                close(now, *buffer);
        }
        return now;
    }

    // When all are durable
    [[gnu::noinline]] Cycle drain(Cycle now)
    {
        Cycle done = now;
        for (Buffer &buffer : buffers_)
            done = std::max(done, close(now, buffer));
        buffers_.clear();
        fence_cycles_ += done - now;
        return done;
    }

  private:
    struct Buffer {
        uint64_t line;
        uint64_t written; // a bit for each byte
        Cycle opened;
        Cycle done; // 0 while it combines
    };

    [[gnu::noinline]] Cycle close(Cycle now, Buffer &buffer)
    {
        if (buffer.done == 0) {
            const bool owned =
                caches_.l1d.peek(buffer.line) != nullptr || caches_.l2.peek(buffer.line) != nullptr;
            const Cycle cleaned = caches_.flush(now, buffer.line, true) + (owned ? 0 : ownership_);
            buffer.done =
                caches_.memory.write_back(std::max(cleaned, writes_.front()), buffer.line);
            writes_.pop_front();
            writes_.push_back(buffer.done);
        }
        return buffer.done;
    }

    Cycle make_room(Cycle now)
    {
        if (buffers_.size() == limit_)
            now = std::max(now, close(now, buffers_.front()));
        const auto finished = [=](const Buffer &each) {
            return each.done != 0 && each.done <= now;
        };
        buffers_.erase(std::remove_if(buffers_.begin(), buffers_.end(), finished), buffers_.end());
        return now;
    }

    Caches &caches_;
    size_t limit_;
    Cycle ownership_;
    std::vector<Buffer> buffers_; // oldest first
    std::deque<Cycle> writes_;    // when each of the last few finishes
    uint64_t &flushes_;
    uint64_t &lines_;
    uint64_t &fence_cycles_;
};

} // namespace twz::quick
