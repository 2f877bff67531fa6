// How an engine reports an instruction that it lacks. The command names it from these bytes.
#pragma once

#include <string>

namespace twz::isa::x86
{

inline std::string describe_missing(const std::string &bytes)
{
    constexpr const char *digits = "0123456789abcdef";
    std::string text = "bytes ";
    for (const unsigned char byte : bytes)
        text += {digits[byte >> 4], digits[byte & 15]};
    return text;
}

} // namespace twz::isa::x86
