// With run.perturbation, each read of a memory is a little early or late, as Alameldeen and Wood
// propose (HPCA 2003), so that threads and queues meet in other orders. The mean does not move.
#pragma once

#include <algorithm>
#include <random>

#include "models/settings.hh"

namespace twz
{

class Jitter
{
  public:
    explicit Jitter(const Settings &settings)
        : on_(settings.number("run.perturbation") != 0), draw_(settings.number("run.perturbation"))
    {
    }

    Picoseconds around(Picoseconds latency)
    {
        const Picoseconds reach = std::min(latency, widest);
        return on_ ? latency - reach + draw_() % (2 * reach + 1) : latency;
    }

  private:
    static constexpr Picoseconds widest = 2000;

    bool on_;
    std::mt19937_64 draw_;
};

} // namespace twz
