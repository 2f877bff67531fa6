#include "models/m5ops.hh"

#include <algorithm>
#include <numeric>
#include <thread>

#include <twz/m5ops.h>

namespace twz
{
namespace
{

constexpr Picoseconds nanosecond = 1000;
constexpr uint64_t longest_delay = 1UL << 52; // in nanoseconds: 52 days
constexpr uint64_t longest_text = 1 << 20;

uint64_t to_page_end(uint64_t address, uint64_t most)
{
    return std::min(most, isa::page_size - address % isa::page_size);
}

std::string name_of_missing(unsigned function)
{
    static const std::map<unsigned, const char *> names{
        {0x01, "m5_quiesce"},          {0x02, "m5_quiesce_ns"}, {0x03, "m5_quiesce_cycle"},
        {0x04, "m5_quiesce_time"},     {0x09, "m5_wake_cpu"},   {0x51, "m5_debug_break"},
        {0x62, "m5_dist_toggle_sync"}, {0x70, "m5_workload"},   {0x71, "m5_hypercall"}};
    const auto found = names.find(function);
    return found != names.end() ? found->second : "m5op " + std::to_string(function);
}

} // namespace

M5ops::M5ops(const Settings &settings, Engine &engine)
    : engine_(engine), files_(settings), client_(settings.text("host.folder")),
      regions_([this](const Mark &made) { mark(made); },
               [this](const std::string &sentence) { files_.note(sentence); })
{
    if (settings.has("host.linux_grace"))
        linux_grace_ = settings.number("host.linux_grace");
}

// The instruction starts again after each fault, so the search goes on from where it last ended.
isa::Refusal M5ops::reach(const Caller &caller, uint64_t address, uint64_t size, isa::Use use)
{
    const uint64_t resumed = last_absent_ - address < size ? last_absent_ - address : 0;
    for (const uint64_t start : {resumed, uint64_t{0}}) {
        for (uint64_t done = start; done < size; done += to_page_end(address + done, size - done)) {
            const isa::Access access{address + done, use, caller.user};
            if (const isa::Refusal fault =
                    isa::check_access(caller.state, caller.page(access.address), access)) {
                last_absent_ = access.address;
                return fault;
            }
        }
    }
    return std::nullopt;
}

isa::Refusal M5ops::read(const Caller &caller, uint64_t address, uint64_t size, std::string &data)
{
    if (const isa::Refusal fault = reach(caller, address, size, isa::Use::Read))
        return fault;
    data.resize(size);
    for (uint64_t done = 0, step = 0; done < size; done += step) {
        step = to_page_end(address + done, size - done);
        caller.read(address + done, &data[done], step);
    }
    return std::nullopt;
}

isa::Refusal M5ops::read_text(const Caller &caller, uint64_t address, std::string &text)
{
    constexpr uint64_t step = 64;
    for (std::string piece; text.size() < longest_text; address += piece.size()) {
        if (const isa::Refusal fault = read(caller, address, step - address % step, piece))
            return fault;
        text.append(piece, 0, piece.find('\0'));
        if (piece.find('\0') != std::string::npos)
            return std::nullopt;
    }
    engine_.stop("crash", "a name is longer than 1 MiB");
    return std::nullopt;
}

void M5ops::write(Caller &caller, uint64_t address, const std::string &data)
{
    for (uint64_t done = 0, step = 0; done < data.size(); done += step) {
        step = to_page_end(address + done, data.size() - done);
        caller.write(address + done, &data[done], step);
    }
}

// Other threads may run on for a moment after the program's end, and their marks do not count.
void M5ops::mark(const Mark &mark)
{
    const bool last = mark.item == TWZ_WORK_PROGRAM && mark.edge == "end";
    if (last && !ended_)
        regions_.program_ends();
    if (!ended_)
        engine_.mark({mark.edge, mark.item, mark.thread, mark.name, core_});
    set_up_ |= mark.item == TWZ_WORK_SETUP_DONE;
    ended_ |= last;
}

M5ops::Outcome M5ops::own_mark(const char *edge, const Caller &caller)
{
    Mark made{edge, caller.arguments[0], caller.state.thread(caller.fs_base)};
    if (made.item == TWZ_WORK_REGION)
        if (const isa::Refusal fault = read_text(caller, caller.arguments[1], made.name))
            return {0, fault};
    mark(made);
    return {};
}

M5ops::Outcome M5ops::append(const Caller &caller)
{
    std::string data;
    const isa::Refusal fault = read(caller, caller.arguments[0], caller.arguments[1], data);
    if (!fault && !files_.append(caller.arguments[2], data))
        return {0, isa::invalid_opcode};
    return {0, fault};
}

M5ops::Outcome M5ops::exchange(Caller &caller)
{
    const uint64_t answer = caller.arguments[2];
    const uint64_t room = caller.arguments[3];
    std::string sent;
    if (const isa::Refusal fault = read(caller, caller.arguments[0], caller.arguments[1], sent))
        return {0, fault};
    if (const isa::Refusal fault = reach(caller, answer, room, isa::Use::Write))
        return {0, fault};
    const std::optional<std::string> reply = client_.exchange(caller.now, sent, room);
    if (!reply) {
        engine_.stop("crash", "the client has gone");
        return {};
    }
    write(caller, answer, *reply);
    return {reply->size()};
}

M5ops::Outcome M5ops::read_file(const std::filesystem::path &file, Caller &caller)
{
    const uint64_t address = caller.arguments[0];
    const uint64_t offset = caller.arguments[2];
    const uint64_t size = GuestFiles::available(file, offset, caller.arguments[1]);
    if (const isa::Refusal fault = reach(caller, address, size, isa::Use::Write))
        return {0, fault};
    write(caller, address, GuestFiles::read(file, offset, size));
    return {size};
}

M5ops::Outcome M5ops::write_file(const Caller &caller)
{
    std::string name;
    std::string data;
    if (const isa::Refusal fault = read_text(caller, caller.arguments[3], name))
        return {0, fault};
    if (const isa::Refusal fault = read(caller, caller.arguments[0], caller.arguments[1], data))
        return {0, fault};
    if (const auto cause = files_.write(name, caller.arguments[2], data))
        engine_.stop("crash", "m5_write_file cannot write '" + name + "': " + *cause);
    return {data.size()};
}

// Our kernel must still release held output and close its checkpoints, so it gets a fault.
M5ops::Outcome M5ops::end_program(Picoseconds now, const Delayed &how, bool user)
{
    const bool fails = how.function == M5Fail;
    if (!ended_ && linux_grace_)
        after(now, *linux_grace_ / nanosecond, {TWZ_M5_STOP, 0});
    mark({"end", TWZ_WORK_PROGRAM, 0,
          fails ? "m5_fail with code " + std::to_string(how.argument) : "m5_exit"});
    if (user && !linux_grace_)
        return {0, isa::general_protection(fails ? TWZ_GP_M5_FAIL : TWZ_GP_M5_EXIT)};
    if (!linux_grace_)
        engine_.stop("exit", "");
    return {0, std::nullopt, true};
}

void M5ops::after(Picoseconds now, uint64_t nanoseconds, const Delayed &what)
{
    agenda_.emplace(now + std::min(nanoseconds, longest_delay) * nanosecond, what);
    engine_.wake_at(agenda_.begin()->first);
}

void M5ops::perform(Picoseconds now, const Delayed &what)
{
    if (what.function == TWZ_M5_STOP) {
        engine_.stop("exit", "");
    } else if (what.function == M5Exit || what.function == M5Fail) {
        end_program(now, what, false);
    } else if (what.function == M5Checkpoint || what.function == M5SwitchCpu) {
        if (!set_up_)
            mark({"begin", TWZ_WORK_SETUP_DONE});
    } else {
        regions_.statistics(what.function != M5ResetStats, what.function != M5DumpStats);
        if (what.argument != 0)
            after(now, what.argument, what);
    }
}

void M5ops::catch_up(Picoseconds now)
{
    while (!agenda_.empty() && agenda_.begin()->first <= now) {
        const auto due = agenda_.extract(agenda_.begin());
        perform(due.key(), due.mapped());
    }
    if (!agenda_.empty())
        engine_.wake_at(agenda_.begin()->first);
}

void M5ops::hand_over(Handover &to) const
{
    to.set_up = set_up_;
    to.statistics = regions_.last_call;
    for (const auto &[number, passes] : regions_.open)
        to.work_items.push_back({number, passes});
    for (const auto &[due, what] : agenda_)
        to.agenda.push_back({due, what.function, what.argument});
}

void M5ops::take_over(const Handover &from)
{
    set_up_ = from.set_up;
    regions_.last_call = from.statistics;
    for (const auto &[number, passes] : from.work_items)
        regions_.open[number] = passes;
    for (const Handover::Delayed &each : from.agenda)
        agenda_.emplace(each.due, Delayed{each.function, each.argument});
    if (!agenda_.empty())
        engine_.wake_at(agenda_.begin()->first);
}

M5ops::Outcome M5ops::serve_gem5s(unsigned function, Caller &caller)
{
    const uint64_t delay = function == M5SwitchCpu ? 0 : caller.arguments[0];
    const Delayed what{function, caller.arguments[1]};
    switch (function) {
    case M5WorkBegin:
    case M5WorkEnd:
        regions_.work(function == M5WorkBegin, caller.arguments[0],
                      caller.state.thread(caller.fs_base));
        return {};
    case M5Exit:
    case M5Fail:
        if (delay == 0)
            return end_program(caller.now, what, caller.user);
        [[fallthrough]];
    case M5ResetStats:
    case M5DumpStats:
    case M5DumpResetStats:
    case M5Checkpoint:
    case M5SwitchCpu:
        if (delay == 0)
            perform(caller.now, what);
        else
            after(caller.now, delay, what);
        return {};
    case M5Nanoseconds:
        return {caller.now / nanosecond};
    case M5Sum:
        return {std::accumulate(caller.arguments.begin(), caller.arguments.end(), uint64_t{0})};
    case M5ReadFile:
        if (files_.readfile.empty())
            files_.note("m5_read_file read nothing, as there is no --readfile.");
        return read_file(files_.readfile, caller);
    case M5WriteFile:
        return write_file(caller);
    case M5Panic:
        engine_.stop("crash", "it called m5_panic");
        return {};
    case M5Arm: // these serve parts of gem5 that the machine does not have
    case M5InitParam:
    case M5LoadSymbol:
    case M5AddSymbol:
        return {};
    default:
        engine_.stop("unimplemented", name_of_missing(function));
        return {};
    }
}

M5ops::Outcome M5ops::serve(unsigned function, Caller &caller)
{
    core_ = caller.core;
    switch (function) {
    case TWZ_M5_BEGIN:
        return own_mark("begin", caller);
    case TWZ_M5_END:
        return own_mark("end", caller);
    case TWZ_M5_APPEND:
        return append(caller);
    case TWZ_M5_READ: {
        const Outcome outcome = read_file(files_.input, caller);
        if (outcome.result == 0 && !outcome.fault) // an idle shell would take a whole host core
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        return outcome;
    }
    case TWZ_M5_EXCHANGE:
        return exchange(caller);
    case TWZ_M5_DEADLINE:
        caller.sleeps_until(caller.arguments[0]);
        return {};
    case TWZ_M5_STOP:
        engine_.stop("exit", "");
        return {};
    default:
        return serve_gem5s(function, caller);
    }
}

} // namespace twz
