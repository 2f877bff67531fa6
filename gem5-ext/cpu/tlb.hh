// Stands where the CPU expects a TLB. Long-mode addresses go to the Mmu and the rules in
// isa/paging.hh; the extension's MSRs and FOT cache are served here; the rest is left to gem5.
#pragma once

#include "arch/x86/tlb.hh"
#include "gem5-ext/cpu/isa.hh"
#include "gem5-ext/mmu/mmu.hh"

namespace twz::ext
{

class Tlb : public Part<gem5::X86ISA::TLB>
{
  public:
    using Mode = gem5::BaseMMU::Mode;

    Tlb(const gem5::X86TLBParams &params, const Extras &extras)
        : Part(params), mmu(extras.object<Mmu>("unit"))
    {
    }

    gem5::Fault translateAtomic(const gem5::RequestPtr &request, gem5::ThreadContext *thread,
                                Mode mode) override;
    gem5::Fault translateFunctional(const gem5::RequestPtr &request, gem5::ThreadContext *thread,
                                    Mode mode) override;
    void translateTiming(const gem5::RequestPtr &request, gem5::ThreadContext *thread,
                         gem5::BaseMMU::Translation *translation, Mode mode) override;
    void flushAll() override { mmu.flush(true); }
    void demapPage(gem5::Addr address, uint64_t /*asn*/) override { mmu.invalidate(address); }
    gem5::Port *getTableWalkerPort() override;

    // The fault that a store would take, without its effects
    gem5::Fault try_store(gem5::ThreadContext *thread, const Standing &now, gem5::Addr address,
                          unsigned size, gem5::Request::FlagsType flags) const;

    Mmu &mmu;

  private:
    gem5::Fault fault_for(const isa::Refusal &refusal, const isa::Access &access, bool mapped,
                          gem5::Request::FlagsType flags) const;
    void pair_locked_read(const gem5::RequestPtr &request, bool faults);
    gem5::Fault unpaged(const gem5::RequestPtr &request, gem5::ThreadContext *thread, Mode mode);
    gem5::Fault apply(const gem5::RequestPtr &request, gem5::ThreadContext *thread, Mode mode,
                      const Mmu::Found &page) const;

    gem5::RequestPtr locked_read_; // the last, which may be one half of an instruction's
    bool locked_read_faults_ = false;
};

} // namespace twz::ext
