// What a machine that is handed over needs of the private parts of gem5's APIC and caches.
#pragma once

#include "base/types.hh"
#include "models/handover.hh"

namespace gem5
{
class BaseCache;
class ThreadContext;
} // namespace gem5

namespace twz::ext::compat
{

void load_apic(gem5::ThreadContext &thread, const Handover::Apic &state, gem5::Tick period);
// As a load would, and then if it is `written` a store of the same byte, but from no core
void bring_in(gem5::BaseCache &cache, gem5::Addr address, bool written);

} // namespace twz::ext::compat
