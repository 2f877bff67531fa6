// Packets of gdb's remote protocol, over one connection to a loopback port.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace twz::debug
{

constexpr size_t packet_limit = 0x4000;

std::string to_hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view digits);
std::string hex_number(uint64_t number);

class Connection
{
  public:
    // Writes the port's number to gdb.port in the run's folder, and waits for gdb.
    explicit Connection(const std::string &folder);
    ~Connection() { close(); }
    Connection(const Connection &) = delete;
    Connection &operator=(const Connection &) = delete;

    bool open() const { return socket_ >= 0; }
    void close();
    // Waits for one. Empty once gdb has gone.
    std::optional<std::string> receive();
    void send(std::string_view packet);
    // Whether Ctrl-C has come. It does not wait.
    bool interrupted();
    void stop_acknowledging() { acknowledging_ = false; }

  private:
    // False if the command asks the run to stop first
    bool await(int descriptor) const;
    bool fill(bool wait);
    std::optional<char> next();
    void write(std::string_view bytes);

    std::string folder_;
    int socket_ = -1;
    bool acknowledging_ = true;
    std::string input_;
    size_t consumed_ = 0;
    std::string last_sent_;
};

} // namespace twz::debug
