#include "gem5-ext/compat/o3.hh"

#include "cpu/o3/cpu.hh"
#include "cpu/o3/dyn_inst.hh"

namespace twz::ext::compat
{
namespace
{

namespace o3 = gem5::o3;

// An explicit instantiation may name a private member, and this hands it on.
template <auto fetch, auto valid, auto iew, auto units>
struct Opener {
    friend bool &fetch_buffer_valid(o3::CPU &cpu) { return ((cpu.*fetch).*valid)[0]; }
    friend o3::LSQUnit &queues_of(o3::CPU &cpu) { return ((cpu.*iew).ldstQueue.*units)[0]; }
};

bool &fetch_buffer_valid(o3::CPU &cpu);
o3::LSQUnit &queues_of(o3::CPU &cpu);
template struct Opener<&o3::CPU::fetch, &o3::Fetch::fetchBufferValid, &o3::CPU::iew,
                       &o3::LSQ::thread>;

} // namespace

void drop_fetch_buffer(o3::CPU &cpu)
{
    fetch_buffer_valid(cpu) = false;
}

bool is_storing_to(o3::CPU &cpu, uint64_t start, uint64_t size)
{
    for (auto &entry : queues_of(cpu).storeQueue) {
        const o3::DynInstPtr &store = entry.instruction();
        if (entry.valid() && store->effAddrValid() && store->physEffAddr < start + size &&
            store->physEffAddr + store->effSize > start)
            return true;
    }
    return false;
}

} // namespace twz::ext::compat
