// Lets gem5 decode, and then swaps in the plug-in's instructions. They stay out of the decode cache
// that all cores share, and go into the core's own by address, which gem5 24.0 checks but never
// fills.
#pragma once

#include "arch/x86/decoder.hh"
#include "gem5-ext/isa.hh"

namespace twz::ext
{

class Decoder : public Part<gem5::X86ISA::Decoder>
{
  public:
    Decoder(const gem5::X86DecoderParams &params, const Extras &extras);
    gem5::StaticInstPtr decode(gem5::PCStateBase &pc) override;
    void reset() override;

  private:
    gem5::StaticInstPtr replacement(const gem5::StaticInstPtr &stock);
    gem5::StaticInstPtr extension_instruction();
    gem5::StaticInstPtr system_instruction(const gem5::StaticInstPtr &stock);

    Isa &core_;
};

} // namespace twz::ext
