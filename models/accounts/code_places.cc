#include "models/accounts/code_places.hh"

#include <algorithm>

namespace twz
{
namespace
{

// Beyond these, new paths have no callers.
constexpr size_t most_paths = 1 << 20;

} // namespace

void CodePlaces::found(uint64_t address, uint64_t physical, const uint8_t *frame)
{
    if (address >> CodePages::number_shift != 0)
        return;
    const uint64_t before = code.tag(address, physical);
    code.found(address, physical, frame);
    if (code.tag(address, physical) != before)
        std::fill_n(&recent_[(physical - physical % isa::page_size) % recent_.size()],
                    isa::page_size, Recent{});
}

uint32_t CodePlaces::find_site(uint64_t address, uint64_t physical)
{
    const auto [entry, fresh] =
        site_numbers_.try_emplace(address | code.tag(address, physical), sites.size());
    if (fresh)
        sites.push_back(entry->first);
    return entry->second;
}

// Recursion is folded, or a tree's walk would make a path for each of its nodes.
uint32_t CodePlaces::find_path(uint32_t caller, uint32_t site)
{
    const uint64_t key = uint64_t{caller} << 32 | site;
    if (const auto known = path_numbers_.find(key); known != path_numbers_.end())
        return known->second;
    for (uint32_t above = caller; above != 0; above = paths[above].caller)
        if (paths[above].site == site)
            return path_numbers_[key] = above;
    if (caller != 0 && paths.size() >= most_paths)
        return find_path(0, site);
    paths.push_back({caller, site});
    return path_numbers_[key] = paths.size() - 1;
}

} // namespace twz
