#include "quick-engine/report.hh"

#include <fcntl.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <iomanip>
#include <thread>

#include <twz/m5ops.h>

#include "models/host_files.hh"

namespace twz::quick
{

void Report::cannot_write(const std::string &what)
{
    std::fprintf(stderr, "fatal: cannot write %s: %s\n", what.c_str(), std::strerror(errno));
    std::_Exit(EXIT_FAILURE);
}

Report::Report(const Settings &settings, const Counters &counters)
    : counters_(counters), folder_(settings.text("host.folder") + "/"),
      marks_(folder_ + "marks.jsonl"),
      deadline_(HostClock::now() + std::chrono::nanoseconds(settings.number("run.timeout") / 1000))
{
}

void Report::write_guest_file(const std::string &name, uint64_t offset, const std::string &data)
{
    int &file = guest_files_.try_emplace(name, -1).first->second;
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

std::string Report::read_input(uint64_t offset, uint64_t size) const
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

void Report::await_input() const
{
    if (!std::ofstream(folder_ + input_wanted))
        cannot_write(input_wanted);
    while (std::filesystem::exists(folder_ + input_wanted) && !stop_requested(folder_) &&
           HostClock::now() < deadline_)
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

void Report::end_line(Moment moment, bool changes_only)
{
    marks_ << R"(, "cycles": )" << moment.cycles << R"(, "instructions": )" << moment.instructions
           << R"(, "counters": {)";
    const char *separator = "";
    written_.resize(counters_.all().size());
    auto written = written_.begin();
    for (const Counter &counter : counters_.all())
        if (std::exchange(*written++, counter.value) != counter.value || !changes_only)
            marks_ << std::exchange(separator, ", ") << std::quoted(counter.name) << ": "
                   << counter.value;
    marks_ << "}}\n";
}

void Report::mark(const char *edge, uint64_t item, Moment moment, uint64_t thread)
{
    marks_ << R"({"event": ")" << edge << R"(", "item": )" << item << R"(, "thread": )" << thread;
    end_line(moment, item == TWZ_WORK_REGION);
    if (item == TWZ_WORK_INPUT)
        await_input();
}

const char *Report::check_in(Moment moment, Duration not_counted)
{
    const HostClock::time_point now = HostClock::now();
    if (now >= next_progress_) {
        next_progress_ = now + std::chrono::milliseconds(250);
        std::ofstream(folder_ + "progress") << moment.instructions << '\n';
        if (stop_requested(folder_))
            return "interrupted";
    }
    return now < deadline_ + not_counted ? nullptr : "timeout";
}

void Report::stop(const char *reason, const std::string &detail, uint64_t pc, Moment moment)
{
    marks_ << R"({"event": "stop", "reason": ")" << reason << R"(", "detail": )"
           << std::quoted(detail) << R"(, "pc": )" << pc;
    end_line(moment, false);
    if (!marks_.flush())
        cannot_write("marks.jsonl");
    std::_Exit(EXIT_SUCCESS);
}

} // namespace twz::quick
