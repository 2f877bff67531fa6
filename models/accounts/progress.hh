// How far the program has come, in a measure that does not depend on the engine's timing. Sampling
// finds the same place in both engines' runs by it. An instruction is 8 units, and so are 8 bytes
// that a string instruction stores. A short way from one pause to the next is spinning, and none.
#pragma once

#include <fstream>
#include <functional>
#include <list>
#include <utility>

#include "models/accounts/causes.hh"

namespace twz
{

class Progress
{
  public:
    static constexpr uint64_t an_instruction = 8;

    class Core
    {
      public:
        explicit Core(Progress &all) : all_(all) {}

        void retired(uint64_t now, uint64_t units, Role last)
        {
            held_ += units;
            if (last == Role::Pause) {
                spun += std::exchange(held_, 0);
                may_spin_ = true;
            } else if (!may_spin_ || held_ > longest_spin) {
                may_spin_ = false;
                all_.add(now, std::exchange(held_, 0));
            }
        }

        uint64_t spun = 0;

      private:
        static constexpr uint64_t longest_spin = 100 * an_instruction;

        Progress &all_;
        uint64_t held_ = 0;
        bool may_spin_ = false;
    };

    // Each gets the cycle and the units of every step, as two words. Cores may be out of order.
    std::list<std::ofstream> logs;
    std::function<void()> on_step;
    uint64_t total = 0;

  private:
    void add(uint64_t now, uint64_t units)
    {
        total += units;
        const uint64_t step[] = {now, units};
        for (std::ofstream &log : logs)
            log.write(reinterpret_cast<const char *>(step), sizeof step);
        if (on_step)
            on_step();
    }
};

} // namespace twz
