// Pages of a memory, as an engine hands them on: for each, its offset and then its bytes.
#pragma once

#include <cstdint>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "isa/paging.hh"
#include "models/sparse_memory.hh"

namespace twz
{

class PageFile
{
  public:
    explicit PageFile(const std::string &path) : file_(path, std::ios::binary) {}

    void add(uint64_t offset, const uint8_t *page)
    {
        file_.write(reinterpret_cast<const char *>(&offset), sizeof offset);
        file_.write(reinterpret_cast<const char *>(page), isa::page_size);
    }

    bool written() { return file_.flush().good(); }

  private:
    std::ofstream file_;
};

// Lays a file's pages over that many bytes, and gives their offsets.
inline std::vector<uint64_t> load_pages(const std::string &path, uint8_t *memory, uint64_t size)
{
    std::ifstream file(path, std::ios::binary);
    if (!file)
        throw std::runtime_error("cannot read " + path);
    std::vector<uint64_t> offsets;
    for (uint64_t offset = 0; file.read(reinterpret_cast<char *>(&offset), sizeof offset);) {
        if (offset > size - isa::page_size ||
            !file.read(reinterpret_cast<char *>(memory + offset), isa::page_size))
            throw std::runtime_error(path + " is truncated, or is for a larger memory");
        offsets.push_back(offset);
    }
    return offsets;
}

inline std::vector<uint64_t> load_pages(const std::string &path, const SparseMemory &memory)
{
    return load_pages(path, memory.data(), memory.size());
}

} // namespace twz
