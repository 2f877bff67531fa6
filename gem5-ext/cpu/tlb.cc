#include "gem5-ext/cpu/tlb.hh"

#include "arch/x86/insts/microldstop.hh"
#include "arch/x86/types.hh"
#include "cpu/simple/base.hh"
#include "cpu/thread_context.hh"
#include "gem5-ext/cpu/bookkeeper.hh"
#include "gem5-ext/cpu/code_watch.hh"
#include "gem5-ext/cpu/debugger.hh"
#include "gem5-ext/cpu/front_end.hh"
#include "gem5-ext/cpu/pc_platform.hh"
#include "gem5-ext/faults.hh"
#include "gem5-ext/requests.hh"
#include "mem/packet_access.hh"

namespace twz::ext
{
namespace
{

namespace x86 = gem5::X86ISA;
using gem5::BaseMMU;

Isa &isa_of(gem5::ThreadContext *thread)
{
    return *static_cast<Isa *>(thread->getIsaPtr());
}

bool paged(const gem5::Request &request, gem5::ThreadContext *thread)
{
    const x86::HandyM5Reg mode = thread->readMiscRegNoEffect(x86::misc_reg::M5Reg);
    return mode.mode == x86::LongMode && !internal(request);
}

bool write_protects(gem5::ThreadContext *thread)
{
    return x86::CR0(thread->readMiscRegNoEffect(x86::misc_reg::Cr0)).wp != 0;
}

isa::Use use_of(const gem5::Request &request, BaseMMU::Mode mode)
{
    if (mode == BaseMMU::Execute)
        return isa::Use::Fetch;
    if (request.isCacheClean()) // a flush needs only the right to read
        return isa::Use::Read;
    if (mode == BaseMMU::Write || request.isReadModifyWrite())
        return isa::Use::Write;
    return special(request) && !from_walker(request) ? isa::Use::Entry : isa::Use::Read;
}

// The atomic CPU writes one line of a store before it translates the next.
bool goes_on_to_next_page(const gem5::Request &request, gem5::ThreadContext *thread)
{
    if ((request.getVaddr() + request.getSize()) % isa::page_size != 0)
        return false;
    const auto *cpu = dynamic_cast<const gem5::BaseSimpleCPU *>(thread->getCpuPtr());
    const gem5::StaticInst *step = cpu != nullptr ? cpu->curStaticInst.get() : nullptr;
    if (const auto *stock = dynamic_cast<const x86::MemOp *>(step))
        return stock->dataSize > request.getSize();
    return step != nullptr && isa_of(thread).transfer_size > request.getSize();
}

// The answer is the target's slot plus 1, or 0. A load takes one cycle besides this delay.
gem5::Cycles read_fot_cache(gem5::ThreadContext *thread, gem5::PacketPtr packet)
{
    FotCache &cache = isa_of(thread).extension.fot();
    const isa::FotKey key = (packet->req->getVaddr() - fot_space) / 8; // 0 needs no lookup
    const std::optional<isa::Slot> slot = key == 0 ? std::nullopt : cache.lookup(key);
    packet->setLE<uint64_t>(slot ? *slot + 1 : 0);
    return gem5::Cycles(key == 0 ? 0 : cache.hit_cycles() - 1);
}

gem5::Cycles read_zeros(gem5::ThreadContext * /*thread*/, gem5::PacketPtr packet)
{
    std::fill_n(packet->getPtr<uint8_t>(), packet->getSize(), 0);
    return gem5::Cycles(0);
}

gem5::Cycles wait_out_pause(gem5::ThreadContext *thread, gem5::PacketPtr packet)
{
    return read_zeros(thread, packet) + isa_of(thread).pause_cycles;
}

gem5::Cycles access_msr(gem5::ThreadContext *thread, gem5::PacketPtr packet)
{
    const uint32_t msr = (packet->req->getVaddr() - msr_space) / 8;
    if (packet->isRead())
        packet->setLE<uint64_t>(isa_of(thread).extension.read_msr(msr));
    else
        isa_of(thread).extension.write_msr(msr, packet->getLE<uint64_t>());
    return gem5::Cycles(1);
}

gem5::Cycles adjust_tsc(gem5::ThreadContext *thread, gem5::PacketPtr packet)
{
    thread->setMiscReg(x86::misc_reg::Tsc,
                       thread->getCpuPtr()->curCycle() + packet->getLE<uint64_t>());
    return gem5::Cycles(1);
}

// O3 may walk before an older store to the page tables has left the core. x86 does not fault then,
// so the page is looked for again when the fault is due, and the instruction retried if it is
// there.
class AbsentPage : public x86::PageFault
{
  public:
    AbsentPage(const isa::Fault &fault, Mmu &mmu) : PageFault(fault.address, fault.code), mmu_(mmu)
    {
    }

    void invoke(gem5::ThreadContext *thread, const gem5::StaticInstPtr &instruction) override
    {
        if (mmu_.walk_functional({thread, addr, false}))
            thread->pcState(thread->pcState());
        else
            PageFault::invoke(thread, instruction);
    }

  private:
    Mmu &mmu_;
};

} // namespace

gem5::Port *Tlb::getTableWalkerPort()
{
    // The two TLBs share the walker, and a CPU switch must move its port only once.
    return type() == gem5::TypeTLB::data ? &mmu.getPort("port", gem5::InvalidPortID) : nullptr;
}

gem5::Fault Tlb::unpaged(const gem5::RequestPtr &request, gem5::ThreadContext *thread, Mode mode)
{
    const gem5::Addr address = request->getVaddr();
    const gem5::Addr msr = (address - msr_space) / 8;
    if (internal(*request) && special(*request)) {
        request->setPaddr(address);
        if (address != fence_address)
            request->setLocalAccessor(address == pause_address ? wait_out_pause : read_fot_cache);
    } else if (internal(*request) && msr <= UINT32_MAX && Extension::owns_msr(msr)) {
        request->setPaddr(address);
        request->setLocalAccessor(access_msr);
    } else if (internal(*request) && msr == TWZ_MSR_TSC_ADJUST && mode == BaseMMU::Write) {
        request->setPaddr(address);
        request->setLocalAccessor(adjust_tsc);
    } else if (!serve_platform(*request)) {
        return TLB::translateAtomic(request, thread, mode);
    }
    return gem5::NoFault;
}

gem5::Fault Tlb::fault_for(const isa::Refusal &refusal, const isa::Access &access, bool mapped,
                           gem5::Request::FlagsType flags) const
{
    if (!isa::canonical(access.address) && access.use != isa::Use::Fetch &&
        (flags & x86::SegmentFlagMask) == x86::segment_idx::Ss)
        return to_gem5(isa::Fault{isa::Vector::StackFault});
    if (refusal && !mapped && refusal->vector == isa::Vector::PageFault)
        return std::make_shared<AbsentPage>(*refusal, mmu);
    return to_gem5(refusal);
}

gem5::Fault Tlb::try_store(gem5::ThreadContext *thread, const Standing &now, gem5::Addr address,
                           unsigned size, gem5::Request::FlagsType flags) const
{
    const gem5::Addr last_page = (address + size - 1) & ~(isa::page_size - 1);
    for (const gem5::Addr each : {address, std::max(address, last_page)}) {
        const isa::Access access{each, isa::Use::Write, now.ring == isa::user_ring,
                                 write_protects(thread)};
        const Mmu::Found page = mmu.peek({thread, each, false});
        if (const isa::Refusal refusal = isa::check_access(now.state, page, access))
            return fault_for(refusal, access, page.has_value(), flags);
    }
    return gem5::NoFault;
}

gem5::Fault Tlb::apply(const gem5::RequestPtr &request, gem5::ThreadContext *thread, Mode mode,
                       const Mmu::Found &page) const
{
    Isa &core = isa_of(thread);
    const Standing now = core.front_end ? core.front_end->standing(*request) : core.retired();
    const isa::Access access{request->getVaddr(), use_of(*request, mode),
                             now.ring == isa::user_ring &&
                                 (request->getFlags() & x86::CPL0FlagBit) == 0,
                             write_protects(thread)};
    const isa::Refusal refusal = isa::check_access(now.state, page, access);
    if (refusal && mode == BaseMMU::Execute && Debugger::traps(core, request->getPC()))
        return Debugger::fault();
    if (refusal && from_walker(*request)) {
        request->setPaddr(fot_space);
        request->setLocalAccessor(read_zeros);
        return gem5::NoFault;
    }
    if (refusal || !page)
        return fault_for(refusal, access, page.has_value(), request->getFlags());
    if (core.code_watch && access.use == isa::Use::Fetch)
        core.code_watch->fetched(page->physical(access.address));
    if (core.code_watch && access.use == isa::Use::Write)
        if (gem5::Fault fault = core.code_watch->storing(page->physical(access.address)))
            return fault;
    if (access.use == isa::Use::Write && !page->dirty)
        mmu.set_dirty({thread, access.address, false}, *page);
    core.user_stores += access.user && access.use == isa::Use::Write ? 1 : 0;
    request->setPaddr(page->physical(access.address));
    if (page->uncacheable)
        request->setFlags(gem5::Request::UNCACHEABLE | gem5::Request::STRICT_ORDER);
    return finalizePhysical(request, thread, mode);
}

gem5::Fault Tlb::translateAtomic(const gem5::RequestPtr &request, gem5::ThreadContext *thread,
                                 Mode mode)
{
    if (!paged(*request, thread))
        return unpaged(request, thread, mode);
    const Mmu::Lookup lookup{thread, request->getVaddr(), mode == BaseMMU::Execute};
    const Mmu::Found page = mmu.first_level(lookup);
    gem5::Fault fault = apply(request, thread, mode, page ? page : mmu.miss_atomic(lookup));
    if (fault != gem5::NoFault || mode != BaseMMU::Write || !goes_on_to_next_page(*request, thread))
        return fault;
    const uint64_t next = request->getVaddr() + request->getSize();
    const auto rest =
        std::make_shared<gem5::Request>(next, 1, request->getFlags(), request->requestorId(),
                                        request->getPC(), request->contextId());
    return apply(rest, thread, mode, mmu.peek({thread, next, false}));
}

gem5::Fault Tlb::translateFunctional(const gem5::RequestPtr &request, gem5::ThreadContext *thread,
                                     Mode /*mode*/)
{
    const Mmu::Found page = mmu.walk_functional({thread, request->getVaddr(), false});
    if (!page)
        return to_gem5(isa::Fault{isa::Vector::PageFault, 0, request->getVaddr()});
    request->setPaddr(page->physical(request->getVaddr()));
    return gem5::NoFault;
}

// O3 reads the first line of a split access even if the second faults. If that read locked its
// line, no write would ever come to unlock it.
void Tlb::pair_locked_read(const gem5::RequestPtr &request, bool faults)
{
    const bool pair =
        locked_read_ && locked_read_->getReqInstSeqNum() == request->getReqInstSeqNum();
    if (pair && (faults || locked_read_faults_))
        for (const gem5::RequestPtr &half : {locked_read_, request})
            half->clearFlags(gem5::Request::LOCKED_RMW);
    locked_read_ = request;
    locked_read_faults_ = faults;
}

// The CPU gets back the mode that it gave, which the stock TLB changes for a flush.
void Tlb::translateTiming(const gem5::RequestPtr &request, gem5::ThreadContext *thread,
                          BaseMMU::Translation *translation, Mode mode)
{
    if (!paged(*request, thread)) {
        translation->finish(unpaged(request, thread, mode), request, thread, mode);
        return;
    }
    const Mmu::Lookup lookup{thread, request->getVaddr(), mode == BaseMMU::Execute};
    const auto finish = [=](const Mmu::Found &page) {
        const gem5::Fault fault = apply(request, thread, mode, page);
        if (request->isLockedRMW() && mode == BaseMMU::Read && request->hasInstSeqNum())
            pair_locked_read(request, fault != gem5::NoFault);
        translation->finish(fault, request, thread, mode);
    };
    if (const Mmu::Found page = mmu.first_level(lookup); page || !isa::canonical(lookup.address)) {
        finish(page);
        return;
    }
    translation->markDelayed();
    const auto finish_late = [=](const Mmu::Found &page) {
        if (const auto &keeper = isa_of(thread).bookkeeper; keeper && request->hasInstSeqNum())
            keeper->translated(request->getReqInstSeqNum());
        finish(page);
    };
    mmu.miss_timing(lookup, [translation] { return translation->squashed(); }, finish_late);
}

} // namespace twz::ext
