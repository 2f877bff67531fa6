#include "quick-engine/memory/loader.hh"

#include <elf.h>

#include <fstream>
#include <iterator>
#include <stdexcept>

namespace twz::quick
{
namespace
{

constexpr uint64_t tables = 0x70000;
constexpr uint64_t table_size = 4096;

std::string read_file(const std::string &path)
{
    std::ifstream file(path, std::ios::binary);
    if (!file)
        throw std::runtime_error("cannot read " + path);
    return {std::istreambuf_iterator<char>(file), {}};
}

void place(const PhysicalMemory &memory, uint64_t physical, const void *data, uint64_t size)
{
    if (physical > memory.dram.size() || size > memory.dram.size() - physical)
        throw std::runtime_error("the kernel or the boot image does not fit in DRAM");
    for (uint64_t at = physical - physical % isa::page_size; at < physical + size;
         at += isa::page_size)
        memory.about_to_use(at);
    std::memcpy(memory.dram.data() + physical, data, size);
}

template <class T>
T part_of(const std::string &file, uint64_t offset)
{
    if (offset > file.size() || sizeof(T) > file.size() - offset)
        throw std::runtime_error("the kernel's ELF file is truncated");
    T value;
    std::memcpy(&value, file.data() + offset, sizeof value);
    return value;
}

uint64_t load_kernel(const PhysicalMemory &memory, const std::string &file)
{
    const auto header = part_of<Elf64_Ehdr>(file, 0);
    for (uint64_t i = 0; i < header.e_phnum; i++) {
        const auto segment = part_of<Elf64_Phdr>(file, header.e_phoff + i * sizeof(Elf64_Phdr));
        if (segment.p_type == PT_LOAD) {
            const std::string bytes = file.substr(segment.p_offset, segment.p_filesz);
            place(memory, segment.p_paddr, bytes.data(), bytes.size());
        }
    }
    return header.e_entry;
}

void map_identity(const PhysicalMemory &memory)
{
    const auto set = [&](uint64_t table, uint64_t index, uint64_t entry) {
        place(memory, tables + table * table_size + index * sizeof entry, &entry, sizeof entry);
    };
    set(0, 0, (tables + table_size) | 7);
    for (uint64_t gibibyte = 0; gibibyte < 4; gibibyte++)
        set(1, gibibyte, (tables + (2 + gibibyte) * table_size) | 7);
    for (uint64_t page = 0; page < 2048; page++)
        set(2, page, page << 21 | 0x87);
}

} // namespace

BootState load_guest(const Settings &settings, const PhysicalMemory &memory)
{
    const uint64_t entry = load_kernel(memory, read_file(settings.text("host.kernel")));
    const std::string image = read_file(settings.text("host.boot_image"));
    place(memory, settings.number("host.boot_address"), image.data(), image.size());
    map_identity(memory);
    return {entry, tables};
}

} // namespace twz::quick
