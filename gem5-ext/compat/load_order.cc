#include "gem5-ext/compat/load_order.hh"

#include "cpu/o3/cpu.hh"
#include "cpu/o3/dyn_inst.hh"

namespace twz::ext::compat
{

namespace o3 = gem5::o3;

namespace
{

// As LSQUnit::read decides
bool has_all_of(o3::LSQUnit::SQEntry &entry, Paced::Span span)
{
    const o3::DynInst &store = *entry.instruction();
    if (entry.size() == 0 || store.strictlyOrdered() || store.isAtomic() ||
        span.address < store.effAddr || span.address + span.size > store.effAddr + entry.size())
        return false;
    const gem5::RequestPtr request = entry.request()->mainReq();
    return request && !request->isCacheMaintenance() && !request->isMasked();
}

} // namespace

template <class Test>
void LoadOrder::release_if(Test test)
{
    const auto released = [&](const Held &held) {
        if (!held.load->isSquashed() && !test(held))
            return false;
        if (!held.load->isSquashed())
            cpu_.iew.instQueue.addReadyMemInst(held.load);
        cpu_.activityThisCycle();
        return true;
    };
    held_.erase(std::remove_if(held_.begin(), held_.end(), released), held_.end());
}

LoadOrder::LoadOrder(o3::CPU &cpu)
    : cpu_(cpu), on_execute_(*cpu.getProbeManager(), "Execute",
                             [this](const Step &step) {
                                 show_hidden();
                                 if (step->isStore())
                                     hide_forwarded(step);
                             }),
      on_write_back_(*cpu.getProbeManager(), "ToCommit", [this](const Step &step) {
          if (step->isStore())
              release_if([&](const Held &held) { return held.store == step; });
      })
{
}

LoadOrder::~LoadOrder() = default;

bool LoadOrder::knows_address(const Step &store) const
{
    const Paced *paced = Paced::of(*store->staticInst);
    if (paced == nullptr || !paced->knows_span)
        return false;
    for (uint64_t rest = paced->address_sources; rest != 0; rest &= rest - 1)
        if (!cpu_.scoreboard.getReg(store->renamedSrcIdx(__builtin_ctzl(rest))))
            return false;
    return true;
}

bool LoadOrder::holds(gem5::ExecContext &context, Paced::Span span)
{
    auto &load = static_cast<o3::DynInst &>(context);
    if (load.translationStarted()) // it has been here, and then missed the TLB or found no port
        return false;
    const gem5::Addr pc = load.pcState().instAddr();
    bool needs_a_store = false;
    for (auto entry = load.sqIt;
         !needs_a_store && entry > cpu_.iew.ldstQueue.thread[0].storeWBIt;) {
        const Step &store = (--entry)->instruction();
        if (store->isExecuted()) {
            needs_a_store =
                store->effAddrValid() && span.overlaps({store->effAddr, store->effSize});
            if (needs_a_store && has_all_of(*entry, span))
                forwarded_.push_back({&load, store});
            continue;
        }
        const bool known = knows_address(store);
        if (known ? span.overlaps(Paced::of(*store->staticInst)->stored_span(*store))
                  : predictor_.waits(pc)) {
            load.clearIssued();
            load.clearCanIssue();
            held_.push_back({&load, store, !known});
            return true;
        }
    }
    predictor_.executed(pc, needs_a_store);
    return false;
}

// A store squashes every younger load of its bytes that has run, even one that rightly got them
// from a store between the two. Stack slots are reused so all the time.
void LoadOrder::hide_forwarded(const Step &store)
{
    const auto over = [](const Forwarded &pair) {
        return pair.store->isCommitted() || pair.load->isSquashed();
    };
    forwarded_.erase(std::remove_if(forwarded_.begin(), forwarded_.end(), over), forwarded_.end());
    for (const Forwarded &pair : forwarded_) {
        if (pair.store->seqNum > store->seqNum && pair.load->effAddrValid()) {
            pair.load->effAddrValid(false);
            hidden_.push_back(pair.load);
        }
    }
}

void LoadOrder::show_hidden()
{
    for (const Step &load : hidden_)
        load->effAddrValid(true);
    hidden_.clear();
}

void LoadOrder::end_cycle()
{
    show_hidden();
    release_if([this](const Held &held) { return held.for_address && knows_address(held.store); });
    const o3::IEWStruct &sent = *cpu_.iewQueue.access(-1);
    if (!sent.squash[0])
        return;
    if (sent.includeSquashInst[0])
        predictor_.went_wrong(sent.pc[0]->instAddr());
    // O3's store sets must stay empty. In 25.1 all threads look in the last one's table, which
    // their own periodic wipe never reaches.
    for (o3::MemDepUnit &unit : cpu_.iew.instQueue.memDepUnit)
        unit.depPred.clear();
}

} // namespace twz::ext::compat
