#include "isa/x86/host.hh"

#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <system_error>

namespace twz::isa::x86::host
{
namespace
{

constexpr size_t slot_size = 16;
constexpr size_t page = 4096;
constexpr size_t arena_size = 16 << 20; // more than all encodings with all immediates take
constexpr uint8_t opcode_ret = 0xc3;

uint8_t *arena;

void protect(uint8_t *slot, int rights)
{
    if (mprotect(arena + (slot - arena) / page * page, page, rights) != 0)
        throw std::system_error(errno, std::generic_category(), "cannot make code for the host");
}

std::vector<uint8_t> encode(const Instruction &in)
{
    std::vector<uint8_t> code;
    if (in.selector != NoPrefix || (in.is(X87) && in.narrow))
        code.push_back(in.is(X87) ? Narrow : in.selector);
    if ((in.rex & RexW) != 0)
        code.push_back(0x40 | RexW);
    if (in.map != Map::OneByte)
        code.push_back(0x0f);
    if (in.map > Map::Escape)
        code.push_back(in.map == Map::Escape38 ? 0x38 : 0x3a);
    code.push_back(in.opcode);
    const bool names_register =
        std::any_of(in.operands.begin(), in.operands.end(),
                    [](const Operand &each) { return each.field == Operand::Reg; });
    const unsigned reg = (names_register ? 1 : in.reg_field()) << 3;
    if (in.has_modrm)
        code.push_back(in.modrm < 0xc0 ? reg | 7 : in.is(X87) ? in.modrm : 0xc6 | reg);
    if (in.immediate_size != 0)
        code.push_back(in.immediate);
    code.resize(slot_size, opcode_ret);
    return code;
}

const void *make(const Instruction &in)
{
    static std::map<std::vector<uint8_t>, const void *> made;
    if (arena == nullptr)
        arena = static_cast<uint8_t *>(
            mmap(nullptr, arena_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    const auto [entry, is_new] = made.emplace(encode(in), arena + made.size() * slot_size);
    if (is_new) {
        uint8_t *slot = arena + (made.size() - 1) * slot_size;
        protect(slot, PROT_READ | PROT_WRITE);
        std::copy(entry->first.begin(), entry->first.end(), slot);
        protect(slot, PROT_READ | PROT_EXEC);
    }
    return entry->second;
}

void on_exception(int number, siginfo_t * /*info*/, void *context)
{
    greg_t &pc = static_cast<ucontext_t *>(context)->uc_mcontext.gregs[REG_RIP];
    if (pc - reinterpret_cast<uintptr_t>(arena) >= arena_size) {
        std::signal(number, SIG_DFL); // the simulator's own, which now ends it
        return;
    }
    pc += slot_size - 1;
    trapped = true;
}

} // namespace

volatile bool trapped;

const void *code_for(const Instruction &in)
{
    if (in.host_code == nullptr)
        in.host_code = make(in);
    return in.host_code;
}

void catch_exceptions()
{
    [[maybe_unused]] static const int once = [] {
        struct sigaction action{};
        action.sa_sigaction = on_exception;
        action.sa_flags = SA_SIGINFO;
        return sigaction(SIGFPE, &action, nullptr);
    }();
}

} // namespace twz::isa::x86::host
