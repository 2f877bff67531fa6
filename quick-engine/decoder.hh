// Describes x86 instructions for the timing estimate, with Capstone.
#pragma once

#include <cstddef>
#include <string>
#include <unordered_map>

#include "quick-engine/instruction.hh"

namespace twz::quick
{

// A cache flush, which traps so that its address can be worked out
struct FlushInstruction {
    std::string bytes;
    Instruction instruction;
    Transfer transfer;
    int base;  // a register's number, or -1
    int index; // likewise
    unsigned scale;
    uint64_t displacement;
    bool fs;
    bool gs;
};

class Decoder
{
  public:
    Decoder();
    Decoder(const Decoder &) = delete;
    Decoder &operator=(const Decoder &) = delete;
    ~Decoder();

    // `bits` is 64, except while a core starts.
    std::vector<Instruction> block(uint64_t pc, const uint8_t *bytes, size_t size,
                                   unsigned bits) const;
    // Null if it is none
    const FlushInstruction *flush(uint64_t pc, const std::string &bytes);
    // Empty if it is no x86 instruction
    std::string mnemonic(const uint8_t *bytes, size_t size) const;

  private:
    size_t capstone_ = 0;
    std::unordered_map<uint64_t, FlushInstruction> flushes_; // by PC
};

} // namespace twz::quick
