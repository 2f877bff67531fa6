// twzsim-probe: drives the NVM controller with the traffic generator.
#include <twz/m5ops.h>

#include "models/supervisor.hh"
#include "models/traffic.hh"
#include "quick-engine/host/command_line.hh"

namespace twz::quick
{
namespace
{

class Probe : public TrafficSink
{
  public:
    explicit Probe(const Settings &settings)
        : interleave_(settings), controller_(settings, counters_),
          traffic_(settings, counters_, *this),
          supervisor_(settings.text("host.folder"), settings.number("run.timeout"))
    {
    }

    bool send(Picoseconds now, uint64_t address, bool write, uint64_t tag) override
    {
        if (const Picoseconds room = controller_.admission(now, address, write); room > now) {
            controller_.count_stall(write, room - now);
            traffic_.retry(room, interleave_.dimm(address));
            return false;
        }
        traffic_.completed(write ? controller_.write(now, address) : controller_.read(now, address),
                           tag);
        return true;
    }

    void run()
    {
        while (traffic_.phase() == Traffic::Phase::WarmingUp)
            traffic_.step();
        supervisor_.mark({"begin", TWZ_WORK_PROGRAM}, moment_of(0, 0, counters_));
        while (traffic_.phase() == Traffic::Phase::Measuring)
            traffic_.step();
        supervisor_.stop("exit", "", 0, moment_of(0, 0, counters_));
    }

  private:
    Counters counters_;
    Interleave interleave_;
    NvmController controller_;
    Traffic traffic_;
    Supervisor supervisor_;
};

} // namespace
} // namespace twz::quick

int main(int argc, char **argv)
{
    return twz::quick::run_with_settings(
        argc, argv, [](const twz::Settings &settings) { twz::quick::Probe(settings).run(); });
}
