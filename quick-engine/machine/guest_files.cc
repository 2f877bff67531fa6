#include "quick-engine/machine/guest_files.hh"

#include <fcntl.h>
#include <unistd.h>

#include <thread>

#include "models/supervisor.hh"

namespace twz::quick
{

void GuestFiles::write(const std::string &name, uint64_t offset, const std::string &data)
{
    int &file = files_.try_emplace(name, -1).first->second;
    if (file < 0)
        file = open((folder_ + name).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0 || (offset == 0 && ftruncate(file, 0) != 0))
        cannot_write(name);
    for (size_t done = 0; done < data.size();) {
        const ssize_t count =
            pwrite(file, &data[done], data.size() - done, static_cast<off_t>(offset + done));
        if (count < 0)
            cannot_write(name);
        done += count;
    }
}

std::string GuestFiles::read_input(uint64_t offset, uint64_t size) const
{
    constexpr uint64_t limit = 1 << 20;
    std::ifstream file(folder_ + "input");
    std::string data(std::min(size, limit), '\0');
    file.seekg(static_cast<std::streamoff>(offset))
        .read(data.data(), static_cast<std::streamsize>(data.size()));
    data.resize(file.gcount());
    if (data.empty()) // an idle shell would otherwise take a whole host core
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return data;
}

} // namespace twz::quick
