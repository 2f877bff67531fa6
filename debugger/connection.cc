#include "debugger/connection.hh"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstdio>
#include <fstream>
#include <numeric>
#include <system_error>

#include "models/supervisor.hh"

namespace twz::debug
{
namespace
{

constexpr char ctrl_c = 3;

std::string checksum(std::string_view text)
{
    return to_hex(std::string(1, static_cast<char>(std::accumulate(text.begin(), text.end(), 0))));
}

void require(bool done, const char *what)
{
    if (!done)
        throw std::system_error(errno, std::generic_category(), what);
}

} // namespace

std::string to_hex(std::string_view bytes)
{
    std::string digits;
    for (const unsigned char byte : bytes)
        digits += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
    return digits;
}

std::optional<std::string> from_hex(std::string_view digits)
{
    std::string bytes;
    for (; digits.size() >= 2; digits.remove_prefix(2)) {
        uint8_t byte = 0;
        const char pair[] = {digits[0], digits[1]};
        if (std::from_chars(pair, std::end(pair), byte, 16).ptr != std::end(pair))
            return std::nullopt;
        bytes += static_cast<char>(byte);
    }
    return digits.empty() ? std::optional(bytes) : std::nullopt;
}

std::string hex_number(uint64_t number)
{
    char digits[16];
    return {digits, std::to_chars(digits, std::end(digits), number, 16).ptr};
}

Connection::Connection(const std::string &folder) : folder_(folder)
{
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    auto *generic = reinterpret_cast<sockaddr *>(&address);
    socklen_t size = sizeof address;
    const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    require(listener >= 0 && bind(listener, generic, size) == 0 && listen(listener, 1) == 0 &&
                getsockname(listener, generic, &size) == 0,
            "cannot listen for gdb");
    std::ofstream file(folder + "/gdb.port");
    require((file << ntohs(address.sin_port) << '\n').flush().good(), "cannot write gdb's port");
    if (!await(listener)) {
        ::close(listener);
        return;
    }
    do
        socket_ = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
    while (socket_ < 0 && (errno == EINTR || errno == ECONNABORTED));
    require(socket_ >= 0, "cannot accept gdb");
    ::close(listener);
    const int on = 1;
    setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

void Connection::close()
{
    if (open())
        ::close(socket_);
    socket_ = -1;
}

bool Connection::await(int descriptor) const
{
    constexpr int milliseconds = 100;
    for (pollfd wanted{descriptor, POLLIN, 0}; ::poll(&wanted, 1, milliseconds) <= 0;)
        if (stop_requested(folder_))
            return false;
    return true;
}

bool Connection::fill(bool wait)
{
    while (open() && consumed_ == input_.size()) {
        if (wait && !await(socket_)) {
            close();
            break;
        }
        char bytes[4096];
        const ssize_t count = recv(socket_, bytes, sizeof bytes, wait ? 0 : MSG_DONTWAIT);
        if (count > 0) {
            input_.assign(bytes, count);
            consumed_ = 0;
        } else if (count < 0 && errno == EAGAIN) {
            return false;
        } else if (count == 0 || errno != EINTR) {
            close();
        }
    }
    return open();
}

std::optional<char> Connection::next()
{
    return fill(true) ? std::optional(input_[consumed_++]) : std::nullopt;
}

void Connection::write(std::string_view bytes)
{
    while (open() && !bytes.empty()) {
        const ssize_t count = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
        if (count >= 0)
            bytes.remove_prefix(count);
        else if (errno != EINTR)
            close();
    }
}

std::optional<std::string> Connection::receive()
{
    while (const std::optional<char> first = next()) {
        if (*first == '-')
            write(last_sent_);
        if (*first != '$')
            continue;
        std::string packet;
        for (char each = 0; (each = next().value_or('#')) != '#';)
            if (packet.size() <= packet_limit)
                packet += each;
        const std::string sum{next().value_or(0), next().value_or(0)};
        const bool intact = packet.size() <= packet_limit && sum == checksum(packet);
        if (acknowledging_)
            write(intact ? "+" : "-");
        if (intact)
            return packet;
    }
    return std::nullopt;
}

void Connection::send(std::string_view packet)
{
    std::string escaped;
    for (const char each : packet) {
        if (each == '$' || each == '#' || each == '}' || each == '*')
            escaped += {'}', static_cast<char>(each ^ 0x20)};
        else
            escaped += each;
    }
    last_sent_ = "$" + escaped + "#" + checksum(escaped);
    write(last_sent_);
}

bool Connection::interrupted()
{
    while (fill(false))
        if (input_[consumed_++] == ctrl_c)
            return true;
    return false;
}

} // namespace twz::debug
