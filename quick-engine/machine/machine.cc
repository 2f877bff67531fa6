#include "quick-engine/machine/machine.hh"

#include <algorithm>

#include <twz/m5ops.h>

#include "quick-engine/machine/core.hh"
#include "quick-engine/memory/loader.hh"

namespace twz::quick
{
namespace
{

constexpr Cycle supervision_interval = 100'003; // a prime, so that it does not beat with a loop

} // namespace

Machine::Machine(const Settings &settings)
    : accounts(settings, counters), memory(settings), clock(settings),
      caches(memory, settings, counters), decoder(settings),
      supervisor(settings.text("host.folder"), settings.number("run.timeout")),
      nvm_log(memory, settings), omissions(settings),
      pause_cycles(settings.number("cpu.pause_cycles")), m5ops_(settings, *this),
      quantum_(settings.number("run.quantum")), hang_time_(settings.number("run.hang_time"))
{
    for (unsigned number = 0; number < settings.number("cpu.cores"); number++)
        cores_.push_back(std::make_unique<Core>(*this, number, settings));
    if (settings.has("host.alternate"))
        alternation_.emplace(settings, counters, caches);
    if (alternation_ && !fast_forwarding())
        alternation = &*alternation_;
    if (cores_.size() > 1)
        Cpu::announce_accesses();
}

Machine::~Machine() = default;

void Machine::run(const Settings &settings)
{
    cores_.front()->boot(load_guest(settings, memory));
    if (settings.has("host.cut_time"))
        cut_ = clock.cycle(settings.number("host.cut_time"));
    if (settings.has("host.hand_over"))
        last_item_ = settings.number("host.hand_over");
    if (alternation_ && settings.has("host.cell"))
        windows_.emplace(settings, accounts.progress, *alternation_,
                         [this](const std::string &folder) { return hand_over(folder); });
    if (settings.has("host.budget"))
        budget_ = settings.number("host.budget");
    if (settings.has("host.gdb"))
        debugger = std::make_unique<Debugger>(cores_, settings.text("host.folder"));
    if (settings.has("host.reboots")) {
        reboots.emplace(
            settings, memory, [this] { return instructions(); },
            [this](unsigned core, const Translation &block) { cores_[core]->prepare_code(block); });
        reboots->serve();
    }
    for (;;) {
        Core &core = furthest_behind();
        if (core.ready() != never && core.ready() >= next_supervision_ && !handing_over_)
            supervise(core);
        if (handing_over_)
            stop("handover", "", 0, hand_over(settings.text("host.folder") + "/handover"));
        if (core.ready() == never)
            core.stop("hang", "", core.pc());
        plan_turn(core);
        core.run();
    }
}

Core &Machine::furthest_behind() const
{
    const auto earlier = [](const auto &one, const auto &other) {
        return one->ready() < other->ready();
    };
    return **std::min_element(cores_.begin(), cores_.end(), earlier);
}

void Machine::plan_turn(const Core &running)
{
    next_ready_ = never;
    for (const auto &core : cores_)
        if (core.get() != &running)
            next_ready_ = std::min(next_ready_, core->ready());
    turn_end_ = next_ready_ < next_supervision_
                    ? std::min(next_supervision_, next_ready_ + quantum_)
                    : next_supervision_;
}

void Machine::supervise(Core &next)
{
    const Cycle now = next.ready();
    if (now >= cut_)
        stop("cut", "", next.pc(), cut_);
    m5op_pc_ = next.pc();
    // While every core is halted, `now` may have jumped past what was due.
    while (wake_ <= now) {
        m5op_time_ = std::exchange(wake_, never);
        m5ops_.catch_up(clock.time(m5op_time_));
    }
    const Cycle usual = now + supervision_interval;
    next_supervision_ = std::min({windows_ ? windows_->next(now, usual) : usual, cut_, wake_});
    if (windows_ && !windows_->reach(now))
        stop("sampled", "", 0, now);
    std::vector<CoreSample> samples;
    uint64_t pc = next.pc();
    for (const auto &core : cores_) {
        samples.push_back(core->sample(now));
        samples.back().instructions = core->instructions();
        if (samples.back().activity == CoreSample::Activity::Busy)
            pc = core->pc();
        if (windows_)
            core->show_to(*windows_, samples.back());
    }
    if (watchdog_.hung(clock.time(now), hang_time_, samples))
        stop("hang", "", pc, now);
    if (instructions() > budget_)
        stop("budget", std::to_string(budget_) + " " + nvm_log.program_place(), pc, now);
    if (debugger)
        debugger->session.poll();
    std::chrono::duration<double> waited{};
    if (debugger)
        waited += debugger->session.waited();
    if (reboots)
        waited += reboots->waited();
    if (const char *reason = supervisor.check_in(instructions(), waited.count()))
        stop(reason, "", pc, now);
}

M5ops::Outcome Machine::serve_m5op(unsigned function, M5ops::Caller &caller, uint64_t pc, Cycle now)
{
    m5op_pc_ = pc;
    m5op_time_ = now;
    return m5ops_.serve(function, caller);
}

void Machine::mark(const Mark &mark)
{
    if (mark.item == last_item_) { // gem5 makes this mark, once the instruction has ended
        handing_over_ = true;
        turn_end_ = 0;
        return;
    }
    if (alternation != nullptr)
        alternation->mark();
    supervisor.mark(mark, accounts.mark(mark, read_clock(m5op_time_)));
    if (windows_ && windows_->mark(mark.item, last_read_))
        turn_end_ = next_supervision_ = 0;
    if (mark.item == TWZ_WORK_REGION)
        nvm_log.region_marked(m5op_pc_);
    if (mark.item == TWZ_WORK_SETUP_DONE) {
        caches.memory.fast_forwarding = false;
        alternation = alternation_ ? &*alternation_ : nullptr;
    }
}

void Machine::stop(const std::string &reason, const std::string &detail)
{
    stop(reason.c_str(), detail, m5op_pc_, m5op_time_);
}

void Machine::wake_at(Picoseconds time)
{
    wake_ = clock.cycle(time);
    next_supervision_ = std::min(next_supervision_, wake_);
    turn_end_ = std::min(turn_end_, next_supervision_);
}

void Machine::send(Cycle now, const ApicCommand &command)
{
    Core &sender = *cores_[command.sender];
    for (const auto &core : cores_)
        if (command.reaches(core->number()) && !core->receive(now, command))
            sender.stop("unimplemented", "APIC command " + std::to_string(command.bits),
                        sender.pc());
    plan_turn(sender);
    if (sender.ready() == never)
        turn_end_ = 0;
}

void Machine::forget_stale_code()
{
    for (const uint64_t frame : code.take_stale())
        for (const auto &core : cores_)
            core->forget_code(frame * isa::page_size);
}

uint64_t Machine::instructions() const
{
    uint64_t total = 0;
    for (const auto &core : cores_)
        total += core->instructions();
    return total;
}

void Machine::stop(const char *reason, const std::string &detail, uint64_t pc, Cycle now)
{
    if (debugger)
        debugger->finish(reason, pc);
    const bool cut = std::string_view(reason) == "cut";
    if (windows_)
        windows_->finish();
    if (!handing_over_ && !nvm_log.finish(cut))
        cannot_write("the NVM's pages or trace");
    supervisor.stop(reason, cut ? std::to_string(nvm_log.stores_lost()) : detail, pc,
                    accounts.stop(read_clock(now)));
    std::_Exit(EXIT_SUCCESS); // nothing can unwind Unicorn's frames
}

} // namespace twz::quick
