// twzsim-guest: boots the kernel and runs one program.
#include <memory>

#include "quick-engine/host/command_line.hh"
#include "quick-engine/machine/machine.hh"

int main(int argc, char **argv)
{
    return twz::quick::run_with_settings(argc, argv, [](const twz::Settings &settings) {
        std::make_unique<twz::quick::Machine>(settings)->run(settings);
    });
}
