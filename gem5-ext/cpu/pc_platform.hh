// What a stock Linux needs of the board besides memory and gem5's local APIC.
#pragma once

#include "mem/request.hh"

namespace twz::ext
{

// Takes a request for an I/O port or the TSC deadline. False for any other.
bool serve_platform(gem5::Request &request);

} // namespace twz::ext
