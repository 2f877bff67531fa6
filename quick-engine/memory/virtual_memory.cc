#include "quick-engine/memory/virtual_memory.hh"

#include <algorithm>

namespace twz::quick
{

std::optional<uint64_t> VirtualMemory::physical(uint64_t address) const
{
    const std::optional<isa::Page> page = mmu_.peek(address);
    if (!page || memory_.at(page->physical(address)) == nullptr)
        return std::nullopt;
    return page->physical(address);
}

std::string VirtualMemory::read(uint64_t address, uint64_t size) const
{
    std::string bytes;
    while (bytes.size() < size) {
        const uint64_t next = address + bytes.size();
        const std::optional<uint64_t> place = physical(next);
        if (!place)
            break;
        const uint8_t *data = memory_.at(*place);
        bytes.append(data,
                     data + std::min(size - bytes.size(), isa::page_size - next % isa::page_size));
    }
    return bytes;
}

// Another core may have unmapped the page, and not yet have shot down this one's TLB.
std::string VirtualMemory::read_code(uint64_t address, uint64_t size) const
{
    std::string bytes = read(address, size);
    const std::optional<isa::Page> page = bytes.empty() ? mmu_.last_fetched(address) : std::nullopt;
    if (const uint8_t *data = page ? memory_.at(page->physical(address)) : nullptr)
        bytes.assign(data, data + std::min(size, isa::page_size - address % isa::page_size));
    return bytes;
}

} // namespace twz::quick
