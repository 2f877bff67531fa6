#include "gem5-ext/cpu/bookkeeper.hh"

#include "arch/x86/regs/ccr.hh"
#include "arch/x86/regs/int.hh"
#include "cpu/o3/cpu.hh"
#include "gem5-ext/compat/paced.hh"
#include "gem5-ext/mmu/mmu.hh"
#include "gem5-ext/requests.hh"
#include "mem/port_proxy.hh"

namespace twz::ext
{
namespace
{

namespace x86 = gem5::X86ISA;

// Of a micro-op that waits for nothing
constexpr uint64_t dispatch_to_retire = 3;
constexpr uint64_t complete_to_retire = 2;
constexpr size_t notes_kept = 16384;
constexpr gem5::MicroPC first_walk_step = 2; // of fotlea

} // namespace

Bookkeeper::Bookkeeper(Isa &core, CoreAccount &account, Waits &waits)
    : core_(core), cpu_(*core.thread().getCpuPtr()), account_(account), waits_(waits),
      mmu_(core.mmu()), translations_(notes_kept), store_sites_(notes_kept),
      retirement_(static_cast<gem5::o3::CPU &>(cpu_), [this](const Step &step) { retired(step); })
{
    if (CoreProfile *profile = account.profile) {
        waits.on_store = [this, profile](gem5::InstSeqNum number, Served served) {
            if (const Note &note = store_sites_[number % notes_kept]; note.number == number)
                profile->accessed(note.value, served);
        };
    }
}

void Bookkeeper::translated(gem5::InstSeqNum number)
{
    translations_[number % notes_kept] = {number, cpu_.curCycle() + 1 + complete_to_retire};
}

void Bookkeeper::halting(uint64_t pc)
{
    kind_ = {Role::Halt};
    if (account_.profile != nullptr)
        account_.profile->begin(site_of(pc), kind_.role);
    account_.ledger.begin(kind_.role, kind_.flow);
    end(cpu_.curCycle());
}

// A page is read whole only if the line at the PC has changed, since that takes long.
uint32_t Bookkeeper::site_of(uint64_t pc)
{
    CodePlaces &places = account_.profile->places;
    if (pc >> CodePages::number_shift != 0)
        return places.site(pc, pc % (1UL << 32));
    const uint64_t offset = pc % isa::page_size;
    CodePage &page = code_[pc - offset];
    const Mmu::Found found = std::exchange(page.flushes, mmu_.flushes()) != mmu_.flushes()
                                 ? mmu_.walk_functional({&core_.thread(), pc, true})
                                 : std::nullopt;
    if (found) {
        const gem5::PortProxy memory(&core_.thread(), line_size);
        const uint64_t frame = found->physical(pc - offset);
        const uint64_t start = offset - offset % line_size;
        std::array<uint8_t, line_size> line{};
        memory.readBlob(frame + start, line.data(), line.size());
        if (std::exchange(page.physical, frame) != frame || page.bytes.empty() ||
            !std::equal(line.begin(), line.end(), &page.bytes[start])) {
            page.bytes.resize(isa::page_size);
            memory.readBlob(frame, page.bytes.data(), page.bytes.size());
            places.found(pc, frame, page.bytes.data());
        }
    }
    return places.site(pc, page.physical + offset);
}

void Bookkeeper::begin(const Step &step)
{
    const auto known = core_.kinds.find(step.instruction);
    kind_ = in_rom_                      ? Isa::Kind{Role::Trap}
            : known != core_.kinds.end() ? known->second
                                         : Isa::Kind{};
    if (CoreProfile *profile = account_.profile) {
        if (in_rom_) // gem5's faults leave their vector there
            profile->trapped(step.dispatched, core_.thread().getReg(x86::intRegMicro(1)));
        profile->begin(in_rom_ ? profile->site() : site_of(step.pc), kind_.role);
    }
    account_.ledger.begin(kind_.role, kind_.flow);
}

// Numbers are missing after a squash. If no branch asked for that, a load ran too early.
void Bookkeeper::explain_lateness(const Step &step)
{
    if (step.number != last_number_ + 1) {
        if (!last_steered_ && !in_rom_)
            account_.ledger.late_for(Cause::Mispredictions);
    } else if (step.stores_were_full && step.step.isStore()) {
        account_.ledger.late_for(waits_.of_stores(last_time_));
    }
}

void Bookkeeper::end(uint64_t now)
{
    const bool looked_up = kind_.role == Role::Fotlea || kind_.role == Role::FotMiss;
    const bool leaves_miss =
        looked_up && (core_.thread().getReg(x86::cc_reg::Cfof) & x86::CFBit) != 0;
    const uint64_t instructions = cpu_.totalInsts() - instructions_;
    instructions_ += instructions;
    if (leaves_miss)
        account_.ledger.fot_missed();
    if (CoreProfile *profile = account_.profile) {
        if (leaves_miss || kind_.role == Role::FotMiss)
            profile->missed(profile->site(), Miss::Fot);
        profile->end(now, instructions, kind_.role, kind_.flow, stack_slot_);
    }
    if (account_.progress && instructions != 0 && kind_.role != Role::Trap)
        account_.progress->retired(now, instructions * Progress::an_instruction, kind_.role);
}

void Bookkeeper::retired(const Step &step)
{
    const uint64_t now = cpu_.curCycle();
    const bool enters_rom = !in_rom_ && gem5::isRomMicroPC(step.place);
    in_rom_ = gem5::isRomMicroPC(step.place);
    if (!begun_ || enters_rom)
        begin(step);
    if (kind_.role == Role::Fotlea && step.place >= first_walk_step)
        account_.ledger.begin(kind_.role = Role::FotMiss, kind_.flow);
    explain_lateness(step);

    const bool accesses = step.physical != 0 && step.physical < fot_space;
    const Served served =
        accesses && step.step.isLoad() ? waits_.of_load(step.number) : Served{Cause::Dependences};
    const Note &translation = translations_[step.number % notes_kept];
    const bool missed_tlb = translation.number == step.number;
    const compat::Paced *paced = core_.pacer ? compat::Paced::of(step.step) : nullptr;
    account_.ledger.retire(paced != nullptr ? paced->slots : 1,
                           step.dispatched + dispatch_to_retire, missed_tlb ? translation.value : 0,
                           now, served.wait);
    branches += step.step.isControl() || step.mispredicted ? 1 : 0;
    mispredicts += step.mispredicted ? 1 : 0;
    if (step.mispredicted)
        account_.ledger.late_for(Cause::Mispredictions);

    if (CoreProfile *profile = account_.profile) {
        profile->accessed(profile->site(), served);
        if (missed_tlb)
            profile->missed(profile->site(), Miss::Tlb);
        if (step.mispredicted)
            profile->missed(profile->site(), Miss::Branch);
        if (step.step.isStore())
            store_sites_[step.number % notes_kept] = {step.number, profile->site()};
        stack_slot_ = accesses ? step.physical : stack_slot_;
    }
    if (account_.progress && kind_.repeats && accesses && step.step.isStore())
        account_.progress->retired(now, step.size, kind_.role);
    last_number_ = step.number;
    last_time_ = gem5::curTick();
    last_steered_ = step.step.isControl() || step.mispredicted || kind_.role != Role::Plain;
    begun_ = step.step.isMicroop() && !step.step.isLastMicroop();
    if (!begun_) {
        end(now);
        in_rom_ = false;
    }
}

} // namespace twz::ext
