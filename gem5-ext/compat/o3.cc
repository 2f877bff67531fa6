#include "gem5-ext/compat/o3.hh"

#include "cpu/o3/cpu.hh"
#include "cpu/o3/dyn_inst.hh"

namespace twz::ext::compat
{

namespace o3 = gem5::o3;

void drop_fetch_buffer(o3::CPU &cpu)
{
    cpu.fetch.fetchBufferValid[0] = false;
}

std::string_view fetched_bytes(o3::CPU &cpu, uint64_t address)
{
    const o3::Fetch &fetch = cpu.fetch;
    const uint64_t offset = address - fetch.fetchBufferPC[0];
    if (!fetch.fetchBufferValid[0] || offset >= fetch.fetchBufferSize)
        return {};
    return {reinterpret_cast<const char *>(fetch.fetchBuffer[0]) + offset,
            fetch.fetchBufferSize - offset};
}

bool is_storing_to(o3::CPU &cpu, uint64_t start, uint64_t size)
{
    for (auto &entry : cpu.iew.ldstQueue.thread[0].storeQueue) {
        const o3::DynInstPtr &store = entry.instruction();
        if (entry.valid() && store->effAddrValid() && store->physEffAddr < start + size &&
            store->physEffAddr + store->effSize > start)
            return true;
    }
    return false;
}

void forget_squashed_serialization(o3::CPU &cpu)
{
    bool &pending = cpu.rename.serializeOnNextInst[0];
    if (!pending || !cpu.fetch.fromCommit->commitInfo[0].squash)
        return;
    const gem5::InstSeqNum kept = cpu.fetch.fromCommit->commitInfo[0].doneSeqNum;
    const auto youngest = std::find_if(cpu.instList.rbegin(), cpu.instList.rend(),
                                       [=](const auto &each) { return each->seqNum <= kept; });
    pending = youngest != cpu.instList.rend() && (*youngest)->isSerializeAfter();
}

} // namespace twz::ext::compat
