// The functions that run for each access or branch are flattened, across files. So whatever they
// seldom call is marked noinline, here and in the parts that they use.
#include "quick-engine/timing/pipeline.hh"

#include "models/microcode.hh"
#include "quick-engine/instructions/microcode.hh"

namespace twz::quick
{
namespace
{

// Of gem5's O3 CPU, which no parameter of ours changes
constexpr Cycle fetch_to_rename = 2;
constexpr Cycle queue_to_rename = 3; // for what the calibrated core holds in the fetch queue
constexpr Cycle rename_to_issue = 2;
constexpr Cycle complete_to_retire = 2;
constexpr Cycle rename_to_retire = rename_to_issue + 1 + complete_to_retire;
constexpr Cycle oldest_to_issue = 2;
constexpr Cycle squash_to_fetch = 3;
constexpr Cycle trap_latency = 13;
constexpr uint64_t fetch_queue = 32;
constexpr uint64_t squash_width = 8;

// For gem5's predictors to learn from
constexpr uint64_t branches_kept = (1 << 17) - 1;

// For guesses about a wrong path
constexpr uint64_t jumps_kept = 8;
constexpr uint64_t bytes_per_uop = 2;

// GCC makes a loop of std::max over a list.
template <class... Others>
Cycle latest(Cycle first, Others... others)
{
    ((first = first < others ? others : first), ...);
    return first;
}

[[gnu::always_inline]] inline bool seldom(bool condition)
{
    return __builtin_expect(condition, 0);
}

} // namespace

Pipeline::Pipeline(Caches &caches, Mmu &mmu, CoreAccount &account, const Settings &settings,
                   Counters &counters)
    : caches_(caches), mmu_(mmu), account_(account), memory_(caches, mmu, settings, counters),
      predictor_(settings), calibrated_(calibrated_core(settings)),
      width_(settings.number("cpu.width")), window_(settings.number("cpu.rob_entries")),
      fetch_to_rename_(calibrated_ ? queue_to_rename + calibrated_->front_end_depth
                                   : fetch_to_rename),
      front_end_(calibrated_ ? width_ * settings.number("cpu.branch_penalty")
                             : fetch_queue + 3 * width_),
      history_(std::max(window_, front_end_)), jumps_(jumps_kept),
      issue_queue_(settings.number("cpu.scheduler_entries")), slots_(settings, calibrated_),
      interrupt_(Microcode::interrupt()), followed_(hands_over(settings) || account.progress),
      last_branches_(hands_over(settings) ? branches_kept : 1),
      instructions_(counters.add(CoreAccount::instructions, Unit::Count, "instructions retired")),
      uops_(counters.add("cpu.uops", Unit::Count, "micro-ops retired")),
      branches_(
          counters.add("cpu.branches", Unit::Count, "branches retired, with the microcode's")),
      mispredicts_(counters.add("cpu.mispredicts", Unit::Count, "branches mispredicted"))
{
}

void Pipeline::redirect(Cycle when)
{
    fetch_floor_ = fetched_ = std::max(fetched_ + 1, when);
}

// The wrong path has filled the window meanwhile, and nothing is renamed or retired until that is
// cleared. The calibrated core clears it at once.
[[gnu::noinline]] void Pipeline::squash(Cycle when)
{
    fetch_floor_ = fetched_ = std::max(fetched_, when + squash_to_fetch);
    if (calibrated_)
        return;
    uint64_t older = 0;
    while (older + squash_width <= window_ && history_.ago(older + 1).retired > when)
        older += squash_width;
    // It is taken to jump as often as the right one. A jump ends a cycle's fetch, on average
    // halfway, and then waits for its line.
    const uint64_t uops = history_.count() - jumps_.ago(jumps_kept);
    const uint64_t slots = uops + jumps_kept * width_ * (2 * caches_.l1i.latency() - 3) / 2;
    const uint64_t wrong =
        std::min((when - std::min(when, renamed_)) * width_ * uops / slots, window_ - older);
    const Cycle cleared = when + 1 + (wrong + squash_width - 1) / squash_width;
    renamed_ = std::max(renamed_, cleared + 2);
    retired_ = std::max(retired_, cleared);
}

// It is asked for in the last cycle of the one before.
[[gnu::flatten]] void Pipeline::fetch(uint64_t line)
{
    fetch_line_ = line;
    mmu_.fetches_line();
    fetch_floor_ = fetched_ = std::max(fetch_floor_, caches_.l1i.access(fetched_, line, false) - 1);
}

[[gnu::always_inline]] inline void Pipeline::take_slot(Cycle room)
{
    fetched_ = latest(fetch_floor_, history_.ago(wide_ago_).fetched + 1,
                      history_.ago(front_end_ago_).renamed, fetched_);
    renamed_ =
        latest(std::max(history_.ago(width_ago_).renamed, history_.ago(window_ago_).retired) + 1,
               room, fetched_ + fetch_to_rename_, renamed_);
}

// The next steps of the instruction do not wait for them.
[[gnu::noinline]] void Pipeline::take_further_slots(unsigned count)
{
    const Cycle first = renamed_;
    for (; count != 0; count--) {
        take_slot(0);
        history_.push({fetched_, renamed_, retired_});
    }
    renamed_ = first;
}

[[gnu::always_inline]] inline void Pipeline::enter(const MicroOp &step, Cycle room)
{
    if (!seldom(step.slots == 0))
        take_slot(room);
    renamed_ = issue_queue_.take(std::max(renamed_, room));
}

[[gnu::always_inline]] inline Cycle Pipeline::issue(const MicroOp &step, Cycle floor)
{
    const auto &reads = step.reads;
    return slots_.take(
        step, latest(latest(ready_[reads[2]], ready_[reads[3]], floor, renamed_ + rename_to_issue),
                     latest(ready_[reads[0]], ready_[reads[1]])));
}

[[gnu::always_inline]] inline void Pipeline::retire(const MicroOp &step, Cycle complete, Cause wait,
                                                    Cycle translated)
{
    ready_[step.writes[0]] = ready_[step.writes[1]] = ready_[step.writes[2]] = complete;
    retired_ = std::max(retired_, complete + complete_to_retire);
    const unsigned slots = step.slots;
    if (seldom(slots == 0)) {
        account_.ledger.retire(0, renamed_ + rename_to_retire, translated, retired_, wait);
        history_.newest().retired = retired_;
        return;
    }
    const Times times{fetched_, renamed_, std::max(retired_, history_.ago(wide_ago_).retired + 1)};
    retired_ = times.retired;
    account_.ledger.retire(slots, times.renamed + rename_to_retire, translated, times.retired,
                           wait);
    history_.push(times);
    if (seldom(slots != 1))
        take_further_slots(slots - 1);
}

[[gnu::always_inline]] inline Cycle Pipeline::compute(const MicroOp &step, Cycle floor)
{
    enter(step, 0);
    const Cycle issued = issue(step, floor);
    issue_queue_.give_back(issued);
    retire(step, issued + step.latency);
    return issued + step.latency;
}

[[gnu::always_inline]] inline void Pipeline::delay(const MicroOp &step, Cycle latency)
{
    if (step.slots != 0)
        take_slot(0);
    const auto &reads = step.reads;
    retire(step, latest(ready_[reads[0]], ready_[reads[1]], ready_[reads[2]], ready_[reads[3]],
                        renamed_ + rename_to_issue) +
                     latency);
}

// Behind a fence, gem5 does not ask which store an access depends on.
inline Cycle Pipeline::held_until(Cycle fence, Cycle predicted) const
{
    return fence > renamed_ + rename_to_issue ? fence : predicted;
}

void Pipeline::missed(Miss miss)
{
    if (CoreProfile *profile = account_.profile)
        profile->missed(profile->site(), miss);
}

inline void Pipeline::account_for_access()
{
    if (account_.profile != nullptr && memory_.served.missed)
        account_.profile->accessed(account_.profile->site(), memory_.served);
    memory_.served = {};
}

template <bool Usual>
[[gnu::flatten]] Cycle Pipeline::load(const MicroOp &step, uint64_t pc, Pending &pending,
                                      Cycle floor)
{
    const Work work = Usual ? Work::Load : step.work;
    enter(step, memory_.load_room());
    Cycle issued = issue(step, std::max(floor, held_until(load_floor_, memory_.load_floor(pc)))) +
                   step.latency - 1;
    Cycle complete = issued + (work == Work::Load ? memory_.hit_latency() : 1);
    const Access *access = work != Work::Lookup ? pending.take(true) : nullptr;
    Cycle translated = 0;
    const auto translate = [&] {
        const Cycle ready = memory_.translate(issued, *access);
        translated = ready != issued ? ready + complete_to_retire : translated;
        return ready;
    };
    if (work == Work::Prefetch && access != nullptr) {
        complete = memory_.prefetch(translate(), *access);
        access = nullptr;
    }
    if (!Usual && (step.order & Durable) != 0 && access != nullptr) {
        complete = memory_.locked_load(translate(), *access);
        pending.take_rest(); // its store is charged with a second line
        access = nullptr;
    }
    while (access != nullptr) {
        const auto [ready, too_early] = memory_.load(translate(), retired_, pc, *access);
        if (too_early) { // it is fetched again
            squash(ready);
            account_.ledger.late_for(Cause::Mispredictions);
            fetched_ += caches_.l1i.latency() - 1;
            renamed_ = std::max(renamed_, fetched_ + fetch_to_rename_);
            issued = issue(step, floor) + step.latency - 1;
            continue;
        }
        complete = access->continues ? std::max(complete, ready) : ready;
        access = pending.take_rest();
    }
    issue_queue_.give_back(complete);
    retire(step, complete, work == Work::Lookup ? Cause::Dependences : memory_.served.wait,
           translated);
    account_for_access();
    memory_.load_retired(retired_);
    return complete;
}

[[gnu::flatten]] void Pipeline::store(const MicroOp &step, uint64_t pc, Pending &pending)
{
    enter(step, memory_.store_room());
    if (renamed_ == memory_.store_room())
        account_.ledger.late_for(memory_.store_room_cause());
    const Cycle addressed = latest(ready_[step.reads[0]], ready_[step.reads[1]]);
    const Cycle issued =
        issue(step, held_until(store_floor_, memory_.predicted_store(pc))) + step.latency - 1;
    const Access *access = step.work == Work::Store ? pending.take(false) : nullptr;
    const Cycle complete = (access != nullptr ? memory_.translate(issued, *access) : issued) + 1;
    issue_queue_.give_back(complete);
    retire(step, complete, complete > issued + 1 ? Cause::TlbWalks : Cause::Dependences);
    if (step.work == Work::AwaitDurable)
        memory_.await_durable(retired_);
    else
        memory_.store(addressed, complete, retired_, pc, access);
    // The two lines of one store are written side by side.
    if (const Access *rest = access != nullptr ? pending.take_rest() : nullptr)
        memory_.store_rest(*rest);
    account_for_access();
}

[[gnu::always_inline]] inline Cycle Pipeline::run_step(const MicroOp &step, uint64_t pc,
                                                       Pending &pending, Cycle floor)
{
    switch (step.work) {
    case Work::Load:
    case Work::Prefetch:
    case Work::Lookup:
        return load(step, pc, pending, floor);
    case Work::Store:
    case Work::AwaitDurable:
        store(step, pc, pending);
        return 0;
    case Work::Portless:
        delay(step, step.latency);
        return 0;
    case Work::LongDivision:
        delay(step, pending.take(true) != nullptr ? step.latency : 0);
        return 0;
    default:
        return compute(step, floor);
    }
}

Cycle Pipeline::ordered(const MicroOp &step, uint64_t pc, Pending &pending)
{
    if ((step.order & DrainBefore) != 0)
        renamed_ = std::max(renamed_, drained() + 1);
    Cycle floor = 0;
    if ((step.order & Oldest) != 0) {
        const Cycle dispatched =
            latest(renamed_, std::max(fetched_, fetch_floor_) + fetch_to_rename_) + rename_to_issue;
        floor = latest(retired_ + 1, memory_.stores_done() - (calibrated_ ? 1 : 0), dispatched) +
                oldest_to_issue;
    }
    if ((step.order & Durable) != 0)
        floor = memory_.durable(floor);
    if ((step.order & ReadsSystem) != 0)
        renamed_ = std::max(renamed_, system_floor_);
    const Cycle complete = run_step(step, pc, pending, floor);
    if ((step.order & Settles) != 0)
        renamed_ = std::max(renamed_, retired_ - complete_to_retire + queue_to_rename);
    if ((step.order & WritesSystem) != 0)
        system_floor_ = retired_ + queue_to_rename;
    if ((step.order & HoldsLoads) != 0)
        load_floor_ = complete;
    if ((step.order & HoldsStores) != 0)
        store_floor_ = complete;
    if ((step.order & DrainAfter) != 0)
        renamed_ = drained() + 1;
    if ((step.order & Refetch) != 0) {
        redirect(retired_ + squash_to_fetch);
        fetch_line_ = no_line;
    }
    return complete;
}

[[gnu::flatten]] void Pipeline::steer(const Branch &branch, Cycle complete)
{
    using Verdict = BranchPredictor::Verdict;
    const Verdict verdict = predictor_.judge(branch, fetched_, retired_);
    branches_++;
    if (!calibrated_ && branch.target != branch.next)
        jumps_.push(history_.count());
    if (verdict == Verdict::Wrong) {
        mispredicts_++;
        missed(Miss::Branch);
        account_.ledger.late_for(Cause::Mispredictions);
        wrong_path_.begin(branch, renamed_, complete, ready_);
        // Having gone straight on, fetch may reach the next line in time to ask for it.
        const Cycle at_end =
            fetched_ + (line_size - branch.next % line_size) / (bytes_per_uop * width_);
        if (branch.flow == Flow::Conditional && branch.next != 0 && branch.target != branch.next &&
            at_end <= complete)
            caches_.l1i.access(at_end, fetch_line_ + 1, false);
        squash(complete);
        fetch_line_ = no_line;
    } else if (verdict == Verdict::MendedInDecode) {
        redirect(fetched_ + squash_to_fetch);
    } else if (branch.target != branch.next) {
        fetch_floor_ = std::max(fetch_floor_, fetched_ + 1);
    }
}

[[gnu::always_inline]] inline void Pipeline::run(const Instruction &instruction, Pending &pending,
                                                 uint64_t next_pc)
{
    const uint64_t pc = instruction.pc;
    const MicroOp *const first = instruction.steps.data();
    const MicroOp *const end = first + instruction.steps.size();
    const MicroOp *step = first;
    unsigned trips = 0;
    if (instruction.loop != 0) {
        trips = repeating_ && pending.any() ? 1 : 0;
        step = std::exchange(repeating_, false) ? end - 2 : first;
    }
    for (; step != end; step++) {
        if (step->work <= Work::Vector && step->order == Free) {
            compute(*step);
            continue;
        }
        if (step->work == Work::Repeat && trips == 0 && next_pc == pc) {
            repeating_ = true;
            instructions_--; // it counts when it ends
            return;
        }
        const Cycle complete =
            step->order != Free ? ordered(*step, pc, pending) : run_step(*step, pc, pending, 0);
        if (step->work == Work::Branch) {
            steer({pc, pc + instruction.length, next_pc, instruction.flow}, complete);
        } else if (step->work == Work::Unpredicted) {
            branches_++;
            mispredicts_++;
            missed(Miss::Branch);
            account_.ledger.late_for(Cause::Mispredictions);
            squash(complete);
        } else if (step->work > Work::Branch) {
            // All of an instruction's branches share its address in the predictor.
            const bool taken =
                step->work == Work::Skip || (step->work == Work::Repeat && trips > 0);
            steer({pc, 0, taken ? 1UL + (step - first) : 0, Flow::Conditional}, complete);
            if (taken && step->work == Work::Repeat) {
                trips--;
                step = first + instruction.loop - 1;
            }
        }
    }
}

void Pipeline::end_line(const Instruction &instruction, bool again)
{
    const MicroOp *step = instruction.steps.data();
    for (Access &part : line_) {
        Pending only{&part, &part + 1, part.instruction};
        if (part.size != 0)
            run_step(*++step, instruction.pc, only, 0);
        part.size = 0;
    }
    steer({instruction.pc, 0, again ? 1UL : 0, Flow::Conditional},
          compute(instruction.steps.end()[-2]));
}

// Unicorn moves one element at a time. Those of one line are timed together, as it ends.
void Pipeline::run_string(const Instruction &instruction, Pending &pending, uint64_t next_pc)
{
    auto &[loaded, stored] = line_;
    if (!std::exchange(repeating_, false)) {
        compute(instruction.steps[0]);
        loaded.size = stored.size = 0;
    }
    const Access *from = pending.take(true);
    pending.take_rest();
    const Access *to = pending.take(false);
    pending.take_rest();
    if (to != nullptr) {
        const bool goes_on = stored.size != 0 && to->address == stored.address + stored.size &&
                             to->address % line_size != 0 &&
                             (from == nullptr || (to->address - from->address >= line_size &&
                                                  from->address % isa::page_size != 0));
        if (goes_on) {
            stored.size += to->size;
            loaded.size += from != nullptr ? to->size : 0;
        } else {
            if (stored.size != 0)
                end_line(instruction, true);
            stored = *to;
            loaded = from != nullptr ? *from : Access{};
        }
    }
    repeating_ = next_pc == instruction.pc;
    if (repeating_)
        instructions_--;
    else
        end_line(instruction, false);
}

// A call's last access is its store, and a return's its load.
inline void Pipeline::end_in_profile(const Instruction &instruction, const Access *first,
                                     const Access *end)
{
    if (instruction.role == Role::FotMiss || instruction.leaves_miss)
        missed(Miss::Fot);
    for (; first != end && tlb_misses_ != mmu_.data_misses(); tlb_misses_++)
        missed(Miss::Tlb);
    account_.profile->end(retired_, repeating_ || instruction.role == Role::Trap ? 0 : 1,
                          instruction.role, instruction.flow, first != end ? end[-1].physical : 0);
}

// Accesses such as enter's, of which the microcode knows nothing
[[gnu::noinline]] void Pipeline::run_unplanned(uint64_t pc, Pending &pending)
{
    static constexpr MicroOp extra_load{Work::Load, {reg::unused, reg::unused, reg::unused}};
    static constexpr MicroOp extra_store{Work::Store, extra_load.writes};
    while (pending.any()) {
        if (pending.next->size == 0)
            pending.next++;
        else if (pending.next->transfer == Transfer::Load)
            load(extra_load, pc, pending);
        else
            store(extra_store, pc, pending);
    }
}

template <bool Profiled>
void Pipeline::run_all(const Stretch &stretch)
{
    const uint64_t before = history_.count();
    Pending pending{stretch.first_access, stretch.last_access, stretch.place};
    uint64_t end = stretch.physical;
    if (end / line_size != fetch_line_)
        fetch(end / line_size);
    for (const Instruction *next = stretch.first; next != stretch.last; next++, pending.place++) {
        const Access *const accesses = pending.next;
        if (CoreProfile *profile = account_.profile; Profiled)
            profile->begin(next->site, next->role);
        account_.ledger.begin(next->role, next->flow);
        end += next->length;
        if ((end - 1) / line_size != fetch_line_)
            fetch((end - 1) / line_size);
        wrong_path_.pass(*next, [&] { return pending.any() ? pending.next : nullptr; });
        if (next->fast_string)
            run_string(*next, pending, stretch.next_pc);
        else
            run(*next, pending, stretch.next_pc);
        if (pending.any())
            run_unplanned(next->pc, pending);
        if (Profiled)
            end_in_profile(*next, accesses, pending.next);
    }
    if (stretch.first->leaves_miss)
        account_.ledger.fot_missed();
    instructions_ += stretch.last - stretch.first;
    uops_ += history_.count() - before;
}

template void Pipeline::run_all<false>(const Stretch &stretch);
template void Pipeline::run_all<true>(const Stretch &stretch);

// What run_all does, without the tests that simple instructions never meet
void Pipeline::run_simple(const Stretch &stretch)
{
    const uint64_t before = history_.count();
    instructions_ += stretch.last - stretch.first;
    Pending pending{stretch.first_access, stretch.last_access, stretch.place};
    uint64_t last_byte = stretch.physical - 1;
    if (stretch.physical / line_size != fetch_line_)
        fetch(stretch.physical / line_size);
    const Instruction *const last = stretch.last;
    for (const Instruction *next = stretch.first; next != last; next++, pending.place++) {
        last_byte += next->length;
        if (seldom(last_byte / line_size != fetch_line_))
            fetch(last_byte / line_size);
        wrong_path_.pass(*next, [&] { return pending.any() ? pending.next : nullptr; });
        for (const MicroOp &step : next->steps) {
            if (step.work <= Work::Vector)
                compute(step);
            else if (step.work == Work::Load)
                load<true>(step, next->pc, pending, 0);
            else if (step.work == Work::Branch)
                steer({next->pc, next->pc + next->length, stretch.next_pc, next->flow},
                      compute(step));
            else if (step.work == Work::Store)
                store(step, next->pc, pending);
            else if (step.work == Work::Portless)
                delay(step, step.latency);
            else
                ordered(step, next->pc, pending); // it takes any step
        }
        if (seldom(pending.any()))
            run_unplanned(next->pc, pending);
    }
    uops_ += history_.count() - before;
}

void Pipeline::follow(const Stretch &stretch)
{
    const Instruction &last = stretch.last[-1];
    if (last.flow != Flow::None)
        last_branches_.push({last.fused ? stretch.last[-2].pc : last.pc, stretch.next_pc, last.flow,
                             stretch.next_pc != last.pc + last.length});
    if (!account_.progress || last.role == Role::Trap)
        return;
    uint64_t units = Progress::an_instruction * (stretch.last - stretch.first);
    if (last.fast_string || last.loop != 0) {
        units -= stretch.next_pc == last.pc ? Progress::an_instruction : 0;
        const size_t place = stretch.place + (&last - stretch.first);
        for (const Access *each = stretch.first_access; each != stretch.last_access; each++)
            units +=
                each->instruction == place && each->transfer != Transfer::Load ? each->size : 0;
    }
    account_.progress->retired(retired_, units, last.role);
}

void Pipeline::warm(const Access &access)
{
    const uint64_t line = access.physical / line_size;
    if (access.size == 0)
        return;
    mmu_.data_ready(retired_, access.address);
    if (access.transfer <= Transfer::Store)
        caches_.access_data(retired_, line, access.transfer == Transfer::Store);
    else
        caches_.flush(retired_, line, access.transfer != Transfer::WriteBack);
}

void Pipeline::skip(const Stretch &stretch, Cycle cycles)
{
    const Instruction &last = stretch.last[-1];
    const bool repeats = (last.fast_string || last.loop != 0) && stretch.next_pc == last.pc;
    pass_over(stretch.last - stretch.first - (repeats ? 1 : 0), cycles);
    if (std::exchange(fetch_line_, stretch.physical / line_size) != stretch.physical / line_size)
        caches_.l1i.access(retired_, fetch_line_, false);
    if (last.flow != Flow::None)
        predictor_.judge({last.pc, last.pc + last.length, stretch.next_pc, last.flow}, retired_,
                         retired_);
    if (followed_)
        follow(stretch);
    for (const Access *access = stretch.first_access; access != stretch.last_access; access++)
        warm(*access);
}

void Pipeline::trap(uint64_t pc, unsigned vector)
{
    if (account_.profile != nullptr) {
        account_.profile->trapped(std::max(retired_, fetched_), vector);
        interrupt_.site = account_.profile->site();
    }
    repeating_ = false;
    squash(drained() + trap_latency);
    interrupt_.pc = pc;
    fetch_line_ = 0; // microcode is not fetched
    execute({&interrupt_, &interrupt_ + 1, 0, 0, nullptr, nullptr, 0});
    instructions_--;
}

void Pipeline::idle_until(Cycle cycle)
{
    retired_ = std::max(retired_, cycle);
    redirect(retired_ + squash_to_fetch);
}

} // namespace twz::quick
