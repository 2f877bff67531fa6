// What the plug-in needs of the O3 CPU's private parts, in gem5 24.0 and 25.1. This folder is
// compiled without access control, so that gem5 itself stays stock.
#pragma once

#include <cstdint>
#include <string_view>

namespace gem5::o3
{
class CPU;
}

namespace twz::ext::compat
{

// O3 keeps the line that it fetched last, even across a squash.
void drop_fetch_buffer(gem5::o3::CPU &cpu);
// What that line has from `address` on
std::string_view fetched_bytes(gem5::o3::CPU &cpu, uint64_t address);
// Whether a store to these physical bytes has its address, and has yet to reach the cache
bool is_storing_to(gem5::o3::CPU &cpu, uint64_t start, uint64_t size);

// Call it as fetch squashes. O3 forgets to, so a serializing instruction on a wrong path, such as a
// region's closing mark, would make the first one of the right path wait for all older ones.
void forget_squashed_serialization(gem5::o3::CPU &cpu);

} // namespace twz::ext::compat
