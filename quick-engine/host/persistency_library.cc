// libpersistency.so: the rules, for scripts/twzsim/crash/persistence.py. Each answer lasts until
// the thread's next call.
#include <string>

#include "quick-engine/persistence/persistency.hh"

using namespace twz::quick;

extern "C" {

struct Answer {
    const char *bytes;
    uint64_t size;
};
}

namespace
{

template <class Item>
Answer answer(const std::vector<Item> &items)
{
    thread_local std::string bytes;
    bytes.assign(reinterpret_cast<const char *>(items.data()), items.size() * sizeof(Item));
    return {bytes.data(), bytes.size()};
}

} // namespace

extern "C" {

Uncertain *make(bool eadr)
{
    return new Uncertain(eadr);
}

void drop(Uncertain *uncertain)
{
    delete uncertain;
}

Answer apply(Uncertain *uncertain, const NvmEvent *events, size_t bytes)
{
    Stores durable;
    for (size_t n = 0; n < bytes / sizeof *events; n++)
        uncertain->apply(events[n], durable);
    return answer(durable);
}

Answer stores(const Uncertain *uncertain)
{
    Stores all;
    for (const Stores &line : uncertain->lines()) {
        const Stores kept = shortened(line);
        all.insert(all.end(), kept.begin(), kept.end());
    }
    return answer(all);
}

Answer line_outcomes(const NvmEvent *stores, size_t bytes)
{
    const size_t count = bytes / sizeof *stores;
    return answer(outcomes({stores, stores + count}));
}
}
