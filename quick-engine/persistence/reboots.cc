#include "quick-engine/persistence/reboots.hh"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "models/supervisor.hh"

namespace twz::quick
{
namespace
{

namespace fs = std::filesystem;

constexpr int left_status = 77;
constexpr uint64_t least_gain = 500; // instructions, for which a further snapshot is worth its fork

} // namespace

Reboots::Folder::Folder(fs::path path) : path_(std::move(path))
{
    for (const fs::directory_entry &file : fs::directory_iterator(path_))
        if (!file.is_directory())
            sizes_[file] = file.file_size();
    // A child shares its parent's place in each open file.
    for (const fs::directory_entry &link : fs::directory_iterator("/proc/self/fd")) {
        const int file = std::stoi(link.path().filename());
        if (fs::read_symlink(link).parent_path() == path_)
            positions_[file] = lseek(file, 0, SEEK_CUR);
    }
}

void Reboots::Folder::restore() const
{
    for (const fs::directory_entry &file : fs::directory_iterator(path_)) {
        if (const auto size = sizes_.find(file); size == sizes_.end())
            fs::remove_all(file);
        else if (file.file_size() > size->second)
            fs::resize_file(file, size->second);
    }
    for (const auto &[file, position] : positions_)
        lseek(file, position, SEEK_SET);
}

Reboots::Reboots(const Settings &settings, PhysicalMemory &memory,
                 std::function<uint64_t()> instructions, Translate translate)
    : code(memory), socket_(static_cast<int>(settings.number("host.reboots"))),
      folder_(settings.text("host.folder")), nvm_(memory.nvm),
      instructions_(std::move(instructions)), translate_(std::move(translate))
{
    memory.before_nvm_use = [this](uint64_t offset) { about_to_touch(offset); };
}

void Reboots::receive(void *data, size_t size) const
{
    if (recv(socket_, data, size, MSG_WAITALL) != static_cast<ssize_t>(size))
        std::_Exit(left_status); // the command has gone
}

uint64_t Reboots::receive() const
{
    uint64_t word = 0;
    receive(&word, sizeof word);
    return word;
}

void Reboots::send(const std::vector<uint64_t> &words) const
{
    if (::send(socket_, words.data(), words.size() * sizeof(uint64_t), MSG_NOSIGNAL) < 0)
        std::_Exit(left_status);
}

void Reboots::receive_boot()
{
    for (uint64_t pages = receive(); pages != 0; pages--)
        receive(nvm_.data() + receive(), isa::page_size);
    varying_.clear();
    for (uint64_t offsets = receive(); offsets != 0; offsets--)
        varying_.insert(receive());
}

void Reboots::serve()
{
    const auto start = std::chrono::steady_clock::now();
    const Folder folder(folder_);
    const pid_t self = getpid();
    paused_at_ = instructions_();
    std::vector<uint64_t> message{Paused, newly_touched_.size()};
    message.insert(message.end(), newly_touched_.begin(), newly_touched_.end());
    newly_touched_.clear();
    send(message);
    code.look_again();
    while (receive() == Boot) {
        receive_boot();
        code.prepare(translate_);
        folder.restore();
        const pid_t child = fork();
        if (child == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            if (getppid() != self)
                std::_Exit(left_status);
            waited_ += std::chrono::steady_clock::now() - start;
            return;
        }
        int status = 0;
        if (child < 0 || waitpid(child, &status, 0) < 0)
            cannot_write("a copy of the engine's process");
        if (!WIFEXITED(status) || WEXITSTATUS(status) != left_status)
            send({Ended, static_cast<uint64_t>(status)});
    }
    std::_Exit(left_status);
}

void Reboots::about_to_touch(uint64_t offset)
{
    const uint64_t page = offset - offset % isa::page_size;
    if (!touched_.insert(page).second)
        return;
    if (varying_.count(page) != 0) {
        varying_.clear();
        if (instructions_() >= paused_at_ + least_gain)
            serve();
        if (varying_.count(page) != 0)
            varying_.clear();
    }
    newly_touched_.push_back(page);
}

} // namespace twz::quick
