#include "debugger/session.hh"

namespace twz::debug
{
namespace
{

// gdb's numbers
constexpr const char *sigint = "02";
constexpr const char *sigtrap = "05";
constexpr const char *sigabrt = "06";

} // namespace

Session::Session(Target &target, const std::string &folder)
    : target_(target), connection_(folder), files_(folder), control_(target.cores())
{
}

void Session::show(const std::string &text)
{
    connection_.send("O" + to_hex(text));
}

void Session::show_console()
{
    for (std::string text; !(text = files_.more_console(packet_limit / 4)).empty();)
        show(text);
}

void Session::serve(unsigned core, const char *signal, const char *detail)
{
    const Clock::time_point since = Clock::now();
    const bool resumed = !stop_reply_.empty(); // or else gdb will ask
    selected_ = core;
    stop_reply_ = std::string("T") + signal + "thread:" + hex_number(core + 1) + ";" + detail;
    if (resumed) {
        show_console();
        connection_.send(stop_reply_);
    }
    while (const std::optional<std::string> packet = connection_.receive()) {
        const Reply reply = answer(*packet);
        if (!reply)
            break;
        connection_.send(*reply);
    }
    waited_ += Clock::now() - since;
}

void Session::stop(unsigned core)
{
    using Cause = RunControl::Cause;
    const uint64_t pc = target_.registers(core).pc;
    const Cause cause = control_.cause(core, pc);
    control_.requested = false;
    if (cause == Cause::NewModule) {
        control_.announce_module(pc);
        serve(core, sigtrap, "library:;");
    } else if (cause == Cause::Request && !stop_reply_.empty()) {
        serve(core, sigint, "");
    } else {
        serve(core, sigtrap, cause == Cause::Breakpoint ? "swbreak:;" : "");
    }
}

bool Session::poll()
{
    if (!control_.requested) // before the first stop, what has come is gdb's first packet
        control_.requested = connection_.interrupted();
    return connection_.open() && control_.requested;
}

void Session::finish(unsigned core, const std::string &reason)
{
    if (!connection_.open())
        return;
    show_console();
    if (const std::optional<uint8_t> status = files_.exit_status(); status && reason == "exit") {
        connection_.send("W" + to_hex(std::string(1, static_cast<char>(*status))));
    } else {
        show("The run has failed (" + (reason == "exit" ? "the kernel stopped" : reason) +
             "), and cannot go on.\n");
        serve(core, sigabrt, "");
        connection_.send(std::string("X") + sigabrt);
    }
    connection_.close();
}

} // namespace twz::debug
