// The pipes to a client on the host; scripts/twzsim/run/client.py is their other end. The engine
// waits for each answer, so the client takes no simulated time and a run repeats exactly.
#pragma once

#include <fstream>
#include <optional>
#include <string>

#include "models/settings.hh"

namespace twz
{

class ClientLink
{
  public:
    explicit ClientLink(const std::string &folder) : folder_(folder) {}

    // Gives at most `room` bytes, or nothing if there is no client or it has gone.
    std::optional<std::string> exchange(Picoseconds now, const std::string &sent, uint64_t room)
    {
        if (!from_client_.is_open()) {
            from_client_.open(folder_ + "/from-client", std::ios::binary);
            if (from_client_)
                to_client_.open(folder_ + "/to-client", std::ios::binary);
        }
        const uint64_t head[] = {now, room, sent.size()};
        to_client_.write(reinterpret_cast<const char *>(head), sizeof head) << sent << std::flush;
        uint64_t size = 0;
        if (!from_client_.read(reinterpret_cast<char *>(&size), sizeof size) || size > room)
            return std::nullopt;
        std::string answer(size, '\0');
        from_client_.read(answer.data(), static_cast<std::streamsize>(size));
        return from_client_ ? std::optional(answer) : std::nullopt;
    }

  private:
    std::string folder_;
    std::ofstream to_client_;
    std::ifstream from_client_;
};

} // namespace twz
