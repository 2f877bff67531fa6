// jmpp and pret. An engine runs the steps in this order, and changes nothing before the last:
//   jmpp: check_jmpp, load 8 bytes of the target as Use::Entry, check_entry, store the CallFrame
//         at frame_address as a supervisor, then enter_call.
//   pret: check_pret, load the CallFrame at RSP, then leave_call.
#pragma once

#include <cstdint>

#include "isa/paging.hh"
#include "isa/state.hh"

namespace twz::isa
{

struct CallFrame {
    uint64_t return_address;
    uint64_t stack;
};
static_assert(sizeof(CallFrame) == TWZ_CALL_FRAME_SIZE);

// TF, DF, NT and AC: ring 3 could otherwise steer protected code with them.
constexpr uint64_t flags_cleared_by_jmpp = 0x100 | 0x400 | 0x4000 | 0x40000;

inline Refusal check_caller(const State &state, unsigned ring)
{
    if (!state.protected_calls())
        return invalid_opcode;
    // The matching pret would hand the kernel's own return address to ring 3.
    if ((state.depth == 0) != (ring == user_ring))
        return general_protection(TWZ_GP_WRONG_RING);
    return std::nullopt;
}

inline Refusal check_jmpp(const State &state, unsigned ring, uint64_t target,
                          unsigned entries_per_page)
{
    if (const Refusal refusal = check_caller(state, ring))
        return refusal;
    if (target % (page_size / entries_per_page) != 0)
        return general_protection(TWZ_GP_BAD_OFFSET);
    return std::nullopt;
}

// Assemblers pad with 90 and 0F 1F, behind any number of 66 and 2E prefixes.
inline Refusal check_entry(uint64_t first_bytes)
{
    unsigned left = sizeof(first_bytes);
    for (; left > 0 && ((first_bytes & 0xff) == 0x66 || (first_bytes & 0xff) == 0x2e); left--)
        first_bytes >>= 8;
    if (left < 2 || (first_bytes & 0xff) == 0x90 || (first_bytes & 0xffff) == 0x1f0f)
        return general_protection(TWZ_GP_NOP_ENTRY);
    return std::nullopt;
}

// Where a core may go on in ring 0 behind a jmpp that it has not checked yet. `inside` is the state
// after that jmpp.
inline bool is_entry(const State &inside, const std::optional<Page> &page, uint64_t address,
                     uint64_t first_bytes, unsigned entries_per_page)
{
    return !check_jmpp(inside, 0, address, entries_per_page) &&
           !check_access(inside, page, {address, Use::Entry, false}) && !check_entry(first_bytes);
}

inline uint64_t frame_address(const State &state, uint64_t rsp)
{
    const uint64_t top = state.depth == 0 ? state.protected_stack : rsp;
    return (top & ~uint64_t{sizeof(CallFrame) - 1}) - sizeof(CallFrame);
}

inline Refusal check_pret(const State &state, unsigned ring)
{
    if (!state.protected_calls())
        return invalid_opcode;
    if (state.depth == 0 || ring == user_ring)
        return general_protection(TWZ_GP_NOT_IN_CALL);
    return std::nullopt;
}

struct Ring {
    unsigned level;
    uint16_t code_selector;
    uint16_t stack_selector;
};

// The selectors come from STAR, as those of syscall and sysret do.
constexpr Ring supervisor(uint64_t star)
{
    const auto base = static_cast<uint16_t>(star >> 32 & 0xfffc);
    return {0, base, static_cast<uint16_t>(base + 8)};
}

constexpr Ring user(uint64_t star)
{
    const auto base = static_cast<uint16_t>(star >> 48 | user_ring);
    return {user_ring, static_cast<uint16_t>(base + 16), static_cast<uint16_t>(base + 8)};
}

struct Transition {
    uint64_t depth;
    Ring ring;
};

inline Transition enter_call(const State &state, uint64_t star)
{
    return {state.depth + 1, supervisor(star)};
}

inline Transition leave_call(const State &state, uint64_t star)
{
    return {state.depth - 1, state.depth == 1 ? user(star) : supervisor(star)};
}

} // namespace twz::isa
