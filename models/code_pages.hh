// Which code a user address means. Processes have different code at the same addresses, and only
// the guest knows where a library lies. So an address carries, in bits 47 to 62, the number of a
// page of code, and the command looks for that page's bytes in the program's files.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "models/page_file.hh"

namespace twz
{

class CodePages
{
  public:
    static constexpr unsigned number_shift = 47; // scripts/twzsim/guest/code_pages.py

    // Whenever code may be new in that frame
    void found(uint64_t address, uint64_t physical, const uint8_t *frame)
    {
        Page page{address - address % isa::page_size, {frame, frame + isa::page_size}};
        const auto [entry, fresh] = known_.try_emplace(std::move(page), pages_.size() + 1);
        if (fresh)
            pages_.push_back(&entry->first);
        numbers_[place_of(address, physical)] = entry->second < most ? entry->second : 0;
        latest_[address / isa::page_size] = entry->second;
    }

    // To be joined to that address, and to others of the same file
    uint64_t tag(uint64_t address, uint64_t physical) const
    {
        const auto number = numbers_.find(place_of(address, physical));
        return number == numbers_.end() ? 0 : number->second << number_shift;
    }

    // The pages by number, and then again the last at each address, which stands for no number
    bool write(const std::string &path) const
    {
        PageFile file(path);
        for (const Page *page : pages_)
            file.add(page->first, page->second.data());
        for (const auto &[place, number] : latest_)
            file.add(pages_[number - 1]->first, pages_[number - 1]->second.data());
        return file.written();
    }

  private:
    using Page = std::pair<uint64_t, std::vector<uint8_t>>; // its address and bytes
    using Place = std::pair<uint64_t, uint64_t>;

    static constexpr uint64_t most = 1 << 16;

    static Place place_of(uint64_t address, uint64_t physical)
    {
        return {address / isa::page_size, physical / isa::page_size};
    }

    std::map<Page, uint64_t> known_;
    std::vector<const Page *> pages_;
    std::map<Place, uint64_t> numbers_;
    std::map<uint64_t, uint64_t> latest_;
};

} // namespace twz
