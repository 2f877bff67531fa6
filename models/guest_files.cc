#include "models/guest_files.hh"

#include <algorithm>
#include <cstring>

#include <twz/m5ops.h>

#include "models/supervisor.hh"

namespace twz
{
namespace
{

namespace fs = std::filesystem;

const char *name_of(uint64_t stream)
{
    switch (stream) {
    case TWZ_STREAM_CONSOLE:
        return "console";
    case TWZ_STREAM_RECORDS:
        return "records";
    case TWZ_STREAM_NOTES:
        return "notes";
    case TWZ_STREAM_KERNEL_LOG:
        return "kernel.log";
    case TWZ_STREAM_CHECKPOINTS:
        return "checkpoints";
    default:
        return nullptr;
    }
}

} // namespace

GuestFiles::GuestFiles(const Settings &settings)
    : folder(settings.text("host.folder")), input(folder / "input"),
      readfile(settings.has("host.readfile") ? folder / settings.text("host.readfile") : fs::path())
{
}

bool GuestFiles::append(uint64_t stream, const std::string &data)
{
    const char *name = name_of(stream);
    if (name == nullptr)
        return false;
    std::ofstream &file = streams_[stream];
    if (!file.is_open())
        file.open(folder / name, std::ios::binary | std::ios::app);
    if (!(file << data << std::flush))
        cannot_write(name);
    return true;
}

void GuestFiles::note(const std::string &sentence)
{
    if (notes_.insert(sentence).second)
        append(TWZ_STREAM_NOTES, sentence + "\n");
}

std::optional<std::string> GuestFiles::write(const std::string &name, uint64_t offset,
                                             const std::string &data) const
{
    const fs::path relative(name);
    if (relative.is_absolute() || std::count(relative.begin(), relative.end(), "..") != 0)
        return "a guest writes only below the run's m5out folder";
    const fs::path path = folder / "m5out" / relative;
    std::error_code error;
    fs::create_directories(path.parent_path(), error);
    const bool afresh = offset == 0 || !fs::exists(path, error);
    std::ofstream file(path, std::ios::binary | (afresh ? std::ios::trunc : std::ios::in));
    if (file.seekp(static_cast<std::streamoff>(offset)) << data << std::flush)
        return std::nullopt;
    if (errno == ENOSPC || errno == EDQUOT)
        cannot_write(name);
    return std::strerror(errno);
}

uint64_t GuestFiles::available(const fs::path &file, uint64_t offset, uint64_t size)
{
    std::error_code absent;
    const uint64_t whole = fs::file_size(file, absent);
    return absent || offset > whole ? 0 : std::min(size, whole - offset);
}

std::string GuestFiles::read(const fs::path &file, uint64_t offset, uint64_t size)
{
    std::string data(size, '\0');
    std::ifstream(file, std::ios::binary)
        .seekg(static_cast<std::streamoff>(offset))
        .read(data.data(), static_cast<std::streamsize>(size));
    return data;
}

} // namespace twz
