// Decodes 64-bit mode by the table in isa/x86, and asks gem5 only for the microcode of what that
// table leaves to it. gem5 decodes the other modes, through which a core passes as it starts.
#pragma once

#include <deque>
#include <unordered_map>

#include "arch/x86/decoder.hh"
#include "gem5-ext/cpu/isa.hh"
#include "isa/x86/instruction.hh"

namespace twz::ext
{

class Decoder : public Part<gem5::X86ISA::Decoder>
{
  public:
    Decoder(const gem5::X86DecoderParams &params, const Extras &extras);
    void moreBytes(const gem5::PCStateBase &pc, gem5::Addr fetch_pc) override;
    gem5::StaticInstPtr decode(gem5::PCStateBase &pc) override;
    gem5::StaticInstPtr fetchRomMicroop(gem5::MicroPC place, gem5::StaticInstPtr macro_op) override;
    void reset() override;

  private:
    struct Known {
        isa::x86::Instruction in;
        bool leads_pairs;
        std::array<gem5::StaticInstPtr, 4> by_ring{};
        std::unordered_map<const Known *, gem5::StaticInstPtr> pairs{}; // null if they do not fuse
    };

    Known *recognise(uint64_t pc, const uint8_t *bytes, size_t size);
    gem5::StaticInstPtr fused_pair(uint64_t pc);
    gem5::StaticInstPtr decode_own(gem5::PCStateBase &pc);
    gem5::StaticInstPtr decode_stock(gem5::PCStateBase &pc);
    gem5::X86ISA::ExtMachInst bits_of(const isa::x86::Instruction &in) const;
    const char *label(const isa::x86::Instruction &in,
                      const isa::x86::Instruction *fused = nullptr);
    gem5::StaticInstPtr build(const isa::x86::Instruction &in);
    gem5::StaticInstPtr inherited(const gem5::X86ISA::ExtMachInst &bits);

    Isa &core_;
    std::deque<std::string> labels_;
    std::unordered_map<std::string, Known> known_; // by their bytes
    std::vector<Known *> recent_;                  // by PC: guesses, which the bytes must confirm

    // Of the instruction that is being decoded
    bool own_ = false;
    std::array<uint8_t, isa::x86::longest_instruction + sizeof(MachInst)> bytes_{};
    size_t size_ = 0;
    uint64_t first_chunk_ = 0;
    Known *found_ = nullptr;
};

} // namespace twz::ext
