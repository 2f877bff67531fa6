#include "models/supervisor.hh"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <thread>
#include <utility>

#include <nlohmann/json.hpp>
#include <twz/m5ops.h>

namespace twz
{
namespace
{

using Json = nlohmann::ordered_json;

// Empty files, by which the command and an engine ask things of each other
constexpr const char *stop_file = "stop";            // the run must end now, with its NVM saved
constexpr const char *input_wanted = "input-wanted"; // removed once the input has grown or ended

} // namespace

Moment moment_of(uint64_t cycles, uint64_t instructions, const Counters &counters)
{
    Moment moment{cycles, instructions};
    moment.counts.reserve(counters.all().size());
    for (const Counter &counter : counters.all())
        moment.counts.emplace_back(counter.name, counter.value);
    return moment;
}

bool stop_requested(const std::string &folder)
{
    return std::filesystem::exists(std::filesystem::path(folder) / stop_file);
}

void cannot_write(const std::string &what)
{
    std::fprintf(stderr, "fatal: cannot write %s: %s\n", what.c_str(), std::strerror(errno));
    std::_Exit(EXIT_FAILURE);
}

Supervisor::Supervisor(const std::string &folder, Picoseconds timeout, const std::string &earlier)
    : folder_(folder + "/"), marks_(folder_ + "marks.jsonl"),
      deadline_(HostClock::now() + std::chrono::nanoseconds(timeout / 1000))
{
    marks_ << earlier;
}

void Supervisor::mark(const Mark &mark, const Moment &moment)
{
    Json line;
    line["event"] = mark.edge;
    line["item"] = mark.item;
    line["thread"] = mark.thread;
    if (mark.item == TWZ_WORK_REGION || !mark.name.empty())
        line["name"] = mark.name;
    if (mark.item == TWZ_WORK_REGION) {
        line["core"] = mark.core;
        regions_.mark(mark, moment.counts);
    }
    write(line, moment, mark.item != TWZ_WORK_REGION);
    if (mark.item == TWZ_WORK_INPUT)
        await_input();
}

const char *Supervisor::check_in(uint64_t instructions, double seconds_waited)
{
    const HostClock::time_point now = HostClock::now();
    if (now >= next_progress_) {
        next_progress_ = now + std::chrono::milliseconds(250);
        std::ofstream(folder_ + "progress") << instructions << '\n';
        if (stop_requested(folder_))
            return "interrupted";
    }
    return now < deadline_ + std::chrono::duration<double>(seconds_waited) ? nullptr : "timeout";
}

void Supervisor::stop(const std::string &reason, const std::string &detail, uint64_t pc,
                      const Moment &moment)
{
    Json line{{"event", "stop"}, {"reason", reason}, {"detail", detail}, {"pc", pc}};
    Json &regions = line["regions"] = Json::array();
    for (const auto &[name, sums] : regions_.all())
        regions.push_back(Json::array({name, sums}));
    write(line, moment, true);
    if (!marks_.flush())
        cannot_write("marks.jsonl");
}

void Supervisor::write(Json &line, const Moment &moment, bool with_counters)
{
    line["cycles"] = moment.cycles;
    line["instructions"] = moment.instructions;
    if (with_counters) {
        // Its names are distinct, and a search for each would take long.
        auto &counters = (line["counters"] = Json::object()).get_ref<Json::object_t &>();
        for (const auto &[name, count] : moment.counts)
            counters.emplace_back(name, count);
    }
    marks_ << line.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
}

void Supervisor::await_input() const
{
    if (!std::ofstream(folder_ + input_wanted))
        cannot_write(input_wanted);
    while (std::filesystem::exists(folder_ + input_wanted) && !stop_requested(folder_) &&
           HostClock::now() < deadline_)
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

} // namespace twz
