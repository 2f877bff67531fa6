// Frame numbers, for adding one at every access.
#pragma once

#include <algorithm>
#include <vector>

#include "models/sparse_memory.hh"

namespace twz::quick
{

class FrameSet
{
  public:
    explicit FrameSet(uint64_t limit) : present_(limit) {}

    // One past the limit is left out.
    void add(uint64_t frame)
    {
        if (frame < present_.size() && present_.data()[frame] == 0) {
            present_.data()[frame] = 1;
            frames_.push_back(frame);
        }
    }

    std::vector<uint64_t> sorted() const
    {
        std::vector<uint64_t> all = frames_;
        std::sort(all.begin(), all.end());
        return all;
    }

  private:
    SparseMemory present_;
    std::vector<uint64_t> frames_;
};

} // namespace twz::quick
