#include "quick-engine/machine/m5ops.hh"

#include <twz/m5ops.h>

#include "isa/encoding.hh"

namespace twz::quick
{

void M5ops::stop(const char *reason, const std::string &detail)
{
    machine_.stop(reason, detail, cpu_.pc(), now_);
}

void M5ops::answer(uint64_t address, const std::string &bytes)
{
    for (const char byte : bytes) {
        const std::optional<uint64_t> physical = memory_.physical(address + cpu_.reg(isa::Rax)++);
        if (!physical)
            stop("crash", "an m5op needs a resident buffer");
        *machine_.memory.at(*physical) = byte;
        machine_.code.written(*physical);
        if (machine_.memory.in_nvm(*physical))
            machine_.nvm_log.written_by_host(*physical);
    }
}

void M5ops::serve(unsigned function, Cycle now, const isa::State &state)
{
    now_ = now;
    const uint64_t first = cpu_.reg(isa::Rdi);
    const uint64_t second = cpu_.reg(isa::Rsi);
    cpu_.reg(isa::Rax) = 0;
    switch (function) {
    case TWZ_M5_EXIT:
        stop("exit", "");
    case TWZ_M5_DEADLINE:
        deadline_ = std::max(deadline_, first);
        return;
    case TWZ_M5_WORK_BEGIN:
    case TWZ_M5_WORK_END:
        machine_.supervisor.mark(function == TWZ_M5_WORK_BEGIN ? "begin" : "end", first,
                                 state.thread(cpu_.segment_base(false)), machine_.moment(now));
        if (first == TWZ_WORK_REGION)
            machine_.nvm_log.region_marked(cpu_.pc());
        if (first == TWZ_WORK_SETUP_DONE)
            machine_.caches.memory.fast_forwarding = false;
        return;
    case TWZ_M5_WRITE_FILE: {
        std::string name = memory_.read(cpu_.reg(isa::Rcx), 256);
        name.resize(std::min(name.size(), name.find('\0')));
        const std::string data = memory_.read(first, second);
        if (data.size() != second || name.empty() || name.find('/') != std::string::npos)
            stop("crash", "m5 write_file needs resident data and a plain file name");
        machine_.files.write(name, cpu_.reg(isa::Rdx), data);
        cpu_.reg(isa::Rax) = second;
        return;
    }
    case TWZ_M5_READ_FILE:
        answer(first, machine_.files.read_input(cpu_.reg(isa::Rdx), second));
        return;
    case TWZ_M5_EXCHANGE:
        if (const auto reply =
                machine_.client.exchange(machine_.clock.time(machine_.read_clock(now)),
                                         memory_.read(first, second), cpu_.reg(isa::Rcx)))
            answer(cpu_.reg(isa::Rdx), *reply);
        else
            stop("crash", "the client has gone");
        return;
    default:
        stop("unimplemented", "m5op " + std::to_string(function));
    }
}

} // namespace twz::quick
