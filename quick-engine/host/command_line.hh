// What the engine's programs share: one argument, a file with a NUL-terminated KEY=VALUE for each
// parameter and each host.* setting. The twzsim command writes it.
#pragma once

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "models/settings.hh"

namespace twz::quick
{

inline int run_with_settings(int argc, char **argv, void (*body)(const Settings &))
{
    if (argc != 2) {
        std::fprintf(stderr, "usage: %s SETTINGS\n", argv[0]);
        return 2;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL); // never outlive the command
    if (const char *parent = std::getenv("TWZSIM_PARENT");
        parent && std::to_string(getppid()) != parent)
        return 1;
    try {
        Settings settings;
        std::ifstream file(argv[1]);
        std::string key;
        std::string value;
        while (std::getline(file, key, '=') && std::getline(file, value, '\0'))
            settings.set(key, value);
        body(settings);
    } catch (const std::exception &error) {
        std::fprintf(stderr, "fatal: %s\n", error.what());
        return 1;
    }
    return 0;
}

} // namespace twz::quick
